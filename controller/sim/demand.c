#include "sim/demand.h"

#define SLOW_DRIFT_USEC (10 * USEC_PER_MINUTE)
#define FAST_DRIFT_USEC USEC_PER_MINUTE
#define SPEED_DRIFT_USEC (3 * USEC_PER_MINUTE)

/* Streams come in banks of this many, so that adding one changes the numbers of no other. */
#define BANK_STREAMS 8U

static inline uint64_t draw(const Scenario *s, size_t workload, Stream stream, uint64_t index) {
    uint64_t place = (index * SCENARIO_WORKLOADS_LIMIT + workload) * BANK_STREAMS + stream % BANK_STREAMS;
    uint64_t seed = s->seed + ((uint64_t) (stream / BANK_STREAMS) << 48);

    return random_mix(seed * UINT64_C(0xd1342543de82ef95) + (place + 1) * UINT64_C(0x9e3779b97f4a7c15));
}

static inline double uniform(uint64_t bits) {
    return (double) (int64_t) (bits >> 11) * 0x1p-53;
}

static double normal(uint64_t bits) {
    uint64_t sum = (bits & 0xffff) + (bits >> 16 & 0xffff) + (bits >> 32 & 0xffff) + (bits >> 48);

    /* The sum of four uniform numbers has a mean of 2 and a variance of 1/3, hence the factor of sqrt(3). */
    return ((double) (int64_t) sum * (1.0 / 65535) - 2) * 1.7320508;
}

double demand_noise(const Scenario *s, size_t workload, Stream stream, uint64_t time_usec) {
    return normal(draw(s, workload, stream, time_usec / TICK_USEC));
}

uint64_t demand_offset_usec(const Scenario *s, size_t workload, uint64_t period_usec) {
    return draw(s, workload, STREAM_OFFSET, 0) % period_usec;
}

static double lasting_factor(const Scenario *s, size_t workload, uint64_t time_usec) {
    uint64_t index = (time_usec + demand_offset_usec(s, workload, s->lasting_usec)) / s->lasting_usec;

    return MAX(1 + s->lasting_noise * normal(draw(s, workload, STREAM_LASTING, index)), 0.1);
}

static bool dipping(const Scenario *s, size_t workload, const Phase *phase, uint64_t time_usec) {
    return (phase->speed_dip > 0 || phase->load_dip > 0) &&
           (time_usec + demand_offset_usec(s, workload, phase->cycle_usec)) % phase->cycle_usec >=
               phase->cycle_usec / 2;
}

/* A value between -1 and 1 that runs in straight lines between random points. The points of each workload are offset in
 * time. */
static inline double wander(const Scenario *s, size_t workload, Stream stream, uint64_t period_usec,
                            uint64_t time_usec) {
    uint64_t shifted = time_usec + workload * 37 * USEC_PER_SEC, knot = shifted / period_usec;
    double from = uniform(draw(s, workload, stream, knot)), to = uniform(draw(s, workload, stream, knot + 1));

    return 2 * (from + (to - from) * (double) (int64_t) (shifted % period_usec) / (double) period_usec) - 1;
}

/* One burst falls at a random place in each period. */
static bool bursting(const Scenario *s, size_t workload, const Phase *phase, uint64_t time_usec) {
    uint64_t period = phase->burst_every_usec, start;

    if (phase->burst_usec >= period)
        return true;
    start = draw(s, workload, STREAM_BURST, time_usec / period) % (period - phase->burst_usec);
    return time_usec % period >= start && time_usec % period < start + phase->burst_usec;
}

uint64_t demand_run(const Workload *w, uint64_t time_usec) {
    uint64_t age = time_usec - w->start_usec;

    if (time_usec < w->start_usec)
        return 0;
    if (w->every_usec > 0)
        return age % w->every_usec < w->run_usec ? 1 + age / w->every_usec : 0;
    return w->run_usec == 0 || age < w->run_usec;
}

static double noise_factor(const Scenario *s, size_t workload, Stream stream, uint64_t time_usec) {
    double factor = 1 + s->noise * demand_noise(s, workload, stream, time_usec);

    return MAX(factor, 0.1);
}

Demand demand_at(const Scenario *s, size_t workload, uint64_t time_usec) {
    const Workload *w = &s->workloads.items[workload];
    Demand d = { .phase = &w->phases.items[w->phases.n - 1], .speed = 1, .sharing = 1 };
    double level = 1;

    while (d.phase->at_usec > time_usec)
        d.phase--;
    if (demand_run(w, time_usec) == 0 || d.phase->frozen)
        return d;

    if (s->drift > 0) {
        level += s->drift * (0.7 * wander(s, workload, STREAM_SLOW_DRIFT, SLOW_DRIFT_USEC, time_usec) +
                             0.3 * wander(s, workload, STREAM_FAST_DRIFT, FAST_DRIFT_USEC, time_usec));
        d.speed += s->drift / 4 * wander(s, workload, STREAM_SPEED_DRIFT, SPEED_DRIFT_USEC, time_usec);
    }
    if (d.phase->burst != 1 && bursting(s, workload, d.phase, time_usec))
        level *= d.phase->burst;
    if (dipping(s, workload, d.phase, time_usec)) {
        level *= 1 - d.phase->load_dip;
        d.speed *= 1 - d.phase->speed_dip;
    }
    if (s->lasting_noise > 0)
        d.speed *= lasting_factor(s, workload, time_usec);
    d.speed *= noise_factor(s, workload, STREAM_SPEED, time_usec);
    d.sharing = noise_factor(s, workload, STREAM_SHARING, time_usec);

    d.threads = (double) d.phase->threads;
    if (workload_has_fixed_rate(w))
        d.load = d.phase->load * level * noise_factor(s, workload, STREAM_LOAD, time_usec);
    else if (w->kind != WORKLOAD_SPINNING)
        d.threads *= level;
    return d;
}
