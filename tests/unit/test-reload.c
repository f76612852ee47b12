/* The daemon while a reload or a counter probe hangs, as either does on a dead file system. */
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/clock.h"
#include "daemon/manager.h"
#include "host/counters/pmu.h"
#include "tests/unit/fixture-host.h"

#define PATIENCE_SEC 60U

typedef enum Call {
    CALL_NONE,
    CALL_CONFIG_LOAD,
    CALL_PMU_OPEN,
} Call;

static _Atomic Call call_to_hang; /* its next use hangs until `resumed` is posted */
static atomic_bool hanging, counters_busy;
static atomic_uint n_loads;
static sem_t resumed;

static void hang_if_asked(Call call) {
    if (!atomic_compare_exchange_strong(&call_to_hang, &call, CALL_NONE))
        return;

    hanging = true;
    (void) sem_wait(&resumed);
    hanging = false;
}

/* See --wrap in ld(1). */
typeof(config_load) __real_config_load, __wrap_config_load;
typeof(pmu_open) __real_pmu_open, __wrap_pmu_open;

int __wrap_config_load(const char *root, const char *file, Config **ret, char **ret_error) {
    int r = __real_config_load(root, file, ret, ret_error);

    n_loads++;
    hang_if_asked(CALL_CONFIG_LOAD);
    return r;
}

Pmu *__wrap_pmu_open(const PmuOptions *options) {
    Pmu *pmu = __real_pmu_open(options);

    if (counters_busy) {
        pmu->error = -EBUSY;
        string_replace(&pmu->reason, xstrdup("busy"));
    }
    hang_if_asked(CALL_PMU_OPEN);
    return pmu;
}

typedef struct Rig {
    char *root;
    Manager *manager;
} Rig;

/* A loop that is held up never comes back, and the alarm then ends the test. */
#define AWAIT(r, condition) \
    while (!(condition))    \
    assert_true(sd_event_run((r)->manager->event, USEC_PER_MSEC) >= 0)

static void write_config(const Rig *r, unsigned max_trials) {
    _cleanup_free_ char *text =
        xasprintf("[Controller]\nIntervalSec=100ms\nMaxTrials=%u\n[Group]\nMatch=/apps/*\nPolicy=advise\n", max_trials);

    scratch_put(r->root, "etc/huddle/huddle.conf", text);
}

static void start(Rig *r) {
    ManagerOptions options = { .root = r->root, .dry_run = true };

    write_config(r, 1);
    assert_int_equal(manager_new(&options, &r->manager), 0);
}

static int setup(void **state) {
    Rig *r = *state = xcalloc(1, sizeof(*r));

    r->root = fixture_machine();
    counters_busy = false;
    (void) alarm(PATIENCE_SEC);
    return 0;
}

static int teardown(void **state) {
    _cleanup_free_ Rig *r = *state;

    manager_free(r->manager);
    scratch_removep(&r->root);
    return 0;
}

static uint64_t max_trials(const Rig *r) {
    return r->manager->config->limits.max_trials;
}

static void reload(const Rig *r, unsigned trials) {
    write_config(r, trials);
    assert_int_equal(kill(getpid(), SIGHUP), 0);
}

static size_t count_groups(const Rig *r) {
    _cleanup_json_ json_t *status = manager_status(r->manager, NULL);

    return json_array_size(json_object_get(status, "groups"));
}

/* Leaves the daemon stepping under MaxTrials=2, with a reload to 3 that hangs. */
static void hang_a_reload(Rig *r, Call call) {
    start(r);
    reload(r, 2);
    AWAIT(r, max_trials(r) == 2);

    call_to_hang = call;
    reload(r, 3);
    AWAIT(r, hanging);

    fixture_cgroup(r->root, "/apps/a", 0);
    AWAIT(r, count_groups(r) == 1);
    assert_int_equal(max_trials(r), 2);
}

static void test_requests_during_a_reload_share_the_next(void **state) {
    Rig *r = *state;
    uint64_t serial;

    hang_a_reload(r, CALL_CONFIG_LOAD);
    write_config(r, 4);
    n_loads = 0;
    serial = reloader_request(r->manager->reloader);
    assert_int_equal(serial, 3);
    assert_int_equal(reloader_request(r->manager->reloader), serial);

    assert_int_equal(sem_post(&resumed), 0);
    AWAIT(r, max_trials(r) == 4);
    assert_int_equal(n_loads, 1);
}

static bool counters_are_busy(const Rig *r) {
    _cleanup_json_ json_t *keys = r->manager->host->calls->describe(r->manager->host, NULL, false);

    return streq(json_string_value(json_object_get(json_object_get(keys, "counters"), "reason")), "busy");
}

static void test_busy_counters_are_probed_again(void **state) {
    Rig *r = *state;

    counters_busy = true;
    start(r);
    counters_busy = false;

    call_to_hang = CALL_PMU_OPEN;
    r->manager->host->calls->refresh(r->manager->host, clock_usec(CLOCK_MONOTONIC) + USEC_PER_HOUR);
    AWAIT(r, hanging);
    assert_true(counters_are_busy(r));

    assert_int_equal(sem_post(&resumed), 0);
    AWAIT(r, !counters_are_busy(r));
}

/* The thread hangs until the process ends. */
static void stop_while_hanging(Rig *r, Call call) {
    hang_a_reload(r, call);
    assert_int_equal(kill(getpid(), SIGTERM), 0);
    assert_int_equal(sd_event_loop(r->manager->event), 0);
    manager_free(TAKE_PTR(r->manager));
    assert_true(atomic_exchange(&hanging, false));
}

static void test_stop_while_the_files_hang(void **state) {
    stop_while_hanging(*state, CALL_CONFIG_LOAD);
}

static void test_stop_while_the_probe_hangs(void **state) {
    stop_while_hanging(*state, CALL_PMU_OPEN);
}

#define RIGGED(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(test_requests_during_a_reload_share_the_next),
        RIGGED(test_busy_counters_are_probed_again),
        /* These come last, since the threads that they leave behind would take a post of `resumed`. */
        RIGGED(test_stop_while_the_files_hang),
        RIGGED(test_stop_while_the_probe_hangs),
    };

    /* Without a table no set of counters works, so every reload probes. */
    (void) setenv("HUDDLE_EVENT_TABLE", "/nonexistent", 1);
    (void) sem_init(&resumed, 0, 0);
    manager_block_signals();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
