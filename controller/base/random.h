/* Random numbers that are a pure function of their input, so that simulations and replays repeat exactly. */
#pragma once

#include <stdint.h>

/* splitmix64's finaliser. */
static inline uint64_t random_mix(uint64_t x) {
    x = (x ^ (x >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ (x >> 27)) * UINT64_C(0x94d049bb133111eb);
    return x ^ (x >> 31);
}
