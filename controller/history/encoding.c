#include <math.h>

#include "base/text.h"
#include "history/encoding.h"

/* A figure is stored as its logarithm in 16 bits, which keeps it to within 0.07% from 2^-64 to 2^64. */
#define STEPS_PER_DOUBLING 512
#define CODE_OF_ONE 32768

const TierTraits tier_traits[N_TIERS] = {
    [TIER_FINE] = { ".fine", 10 * USEC_PER_SEC, 2 * USEC_PER_DAY },
    [TIER_COARSE] = { ".coarse", USEC_PER_MINUTE, 7 * USEC_PER_DAY },
};

double *figure_in(Observation *seen, Figure f) {
    Sample *s = &seen->sample;

    switch (f) {
    case FIGURE_CPUS:
        return &s->cpus;
    case FIGURE_PRESSURE:
        return &s->pressure;
    case FIGURE_INSTRUCTIONS:
        return &s->events[EVENT_INSTRUCTIONS];
    case FIGURE_CYCLES:
        return &s->events[EVENT_CYCLES];
    case FIGURE_REMOTE_RFO:
        return &s->events[EVENT_REMOTE_RFO];
    case FIGURE_REMOTE_READ:
        return &s->events[EVENT_REMOTE_READ];
    case FIGURE_LOCAL:
        return &s->events[EVENT_LOCAL];
    case FIGURE_PROGRESS:
        return &s->progress;
    case FIGURE_THROTTLED:
        return &s->throttled;
    case FIGURE_CPU_LIMIT:
        return &s->cpu_limit;
    case FIGURE_SPILLED:
        return &seen->spilled;
    default:
        return NULL;
    }
}

double figure_default(Figure f) {
    return f <= FIGURE_PROGRESS ? (double) NAN : f == FIGURE_CPU_LIMIT ? (double) INFINITY : 0;
}

void bytes_put(Bytes *b, const void *data, size_t size) {
    memcpy(VECTOR_RESERVE(*b, b->n + size) + b->n, data ?: "", size);
    b->n += size;
}

void bytes_put_number(Bytes *b, uint64_t n) {
    for (; n >= 0x80; n >>= 7)
        VECTOR_PUSH(*b, (uint8_t) (n | 0x80));
    VECTOR_PUSH(*b, (uint8_t) n);
}

void bytes_put_text(Bytes *b, const char *text) {
    size_t size = text ? strlen(text) : 0;

    bytes_put_number(b, size);
    bytes_put(b, text, size);
}

static uint16_t figure_encode(double value) {
    return value > 0 ? (uint16_t) fmin(fmax(round(log2(value) * STEPS_PER_DOUBLING) + CODE_OF_ONE, 1), UINT16_MAX) : 0;
}

static double figure_decode(unsigned code) {
    return code > 0 ? exp2(((double) code - CODE_OF_ONE) / STEPS_PER_DOUBLING) : 0;
}

void bytes_put_figures(Bytes *b, const double figures[N_FIGURES]) {
    uint64_t mask = 0;

    for (Figure f = 0; f < N_FIGURES; f++)
        if (isfinite(figures[f]) && figures[f] != figure_default(f))
            mask |= UINT64_C(1) << f;

    bytes_put_number(b, mask);
    for (Figure f = 0; f < N_FIGURES; f++)
        if (mask & (UINT64_C(1) << f)) {
            uint16_t code = htole16(figure_encode(figures[f]));

            bytes_put(b, &code, sizeof(code));
        }
}

void bytes_put_record(Bytes *b, RecordTag tag, const Bytes *body) {
    bytes_put_number(b, tag);
    bytes_put_number(b, body->n);
    bytes_put(b, body->items, body->n);
}

static uint32_t checksum(const uint8_t *records, size_t size) {
    uint64_t hash = hash_bytes(HASH_SEED, records, size);

    return (uint32_t) (hash ^ (hash >> 32));
}

void bytes_seal_block(Bytes *b, size_t offset) {
    size_t size = b->n - offset - HISTORY_BLOCK_HEAD;
    uint32_t head[] = { htole32((uint32_t) size), htole32(checksum(b->items + offset + HISTORY_BLOCK_HEAD, size)) };

    memcpy(b->items + offset, head, sizeof(head));
}

static uint32_t read_le32(const uint8_t *p) {
    uint32_t n;

    memcpy(&n, p, sizeof(n));
    return le32toh(n);
}

size_t block_size(const uint8_t head[HISTORY_BLOCK_HEAD]) {
    return read_le32(head);
}

bool block_is_intact(const uint8_t head[HISTORY_BLOCK_HEAD], const uint8_t *records) {
    return read_le32(head + sizeof(uint32_t)) == checksum(records, block_size(head));
}

static unsigned cursor_byte(Cursor *c) {
    if (c->left == 0) {
        c->failed = true;
        return 0;
    }
    c->left--;
    return *c->next++;
}

uint64_t cursor_number(Cursor *c) {
    uint64_t n = 0;

    for (unsigned shift = 0; shift < 64; shift += 7) {
        unsigned byte = cursor_byte(c);

        n |= (uint64_t) (byte & 0x7f) << shift;
        if (byte < 0x80)
            return n;
    }
    c->failed = true;
    return 0;
}

Cursor cursor_part(Cursor *c) {
    uint64_t size = cursor_number(c);
    Cursor part = { c->next, (size_t) MIN(size, c->left), c->failed || size > c->left };

    c->next += part.left;
    c->left -= part.left;
    c->failed = part.failed;
    return part;
}

char *cursor_text(Cursor *c) {
    Cursor part = cursor_part(c);

    return allocated(strndup((const char *) part.next, part.left));
}

void cursor_figures(Cursor *c, double figures[N_FIGURES]) {
    uint64_t mask = cursor_number(c);

    for (unsigned f = 0; f < N_FIGURES || mask != 0; f++, mask >>= 1) {
        unsigned low = mask & 1 ? cursor_byte(c) : 0, high = mask & 1 ? cursor_byte(c) : 0;

        if (f < N_FIGURES)
            figures[f] = mask & 1 ? figure_decode(low | high << 8) : figure_default(f);
    }
}
