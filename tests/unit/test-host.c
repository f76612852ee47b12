/* The real host on scratch trees, without systemd. */
#include <math.h>
#include <pthread.h>
#include <sys/inotify.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/fileio.h"
#include "base/unit-name.h"
#include "engine/engine.h"
#include "host/cgroup/cgroup-name.h"
#include "host/discovery/discovery.h"
#include "host/linux.h"
#include "tests/unit/fixture-host.h"

#define EVERY_APP "[Group apps]\nMatch=/apps/*\nPolicy=auto\n"

typedef struct Rig {
    char *root;
    sd_event *event;
    Config *config;
    Host *host;
    uint64_t now_usec;
    unsigned n_wakes;
} Rig;

static atomic_bool watches_exhausted;

/* Whoever adds a watch must wait for this, so a test can hold up a walk. */
static pthread_mutex_t watch_lock = PTHREAD_MUTEX_INITIALIZER;

/* In place of libc's, since the real limit is the whole machine's. */
int inotify_add_watch(int fd, const char *name, uint32_t mask) {
    pthread_mutex_lock(&watch_lock);
    pthread_mutex_unlock(&watch_lock);
    errno = ENOSPC;
    return watches_exhausted ? -1 : (int) syscall(SYS_inotify_add_watch, fd, name, mask);
}

static int setup(void **state) {
    Rig *r = *state = xcalloc(1, sizeof(*r));

    r->root = fixture_machine();
    watches_exhausted = false;
    return MIN(sd_event_new(&r->event), 0);
}

static int teardown(void **state) {
    _cleanup_free_ Rig *r = *state;

    /* A test that failed may have left it locked. */
    (void) pthread_mutex_trylock(&watch_lock);
    pthread_mutex_unlock(&watch_lock);

    linux_host_free(r->host);
    config_freep(&r->config);
    sd_event_unref(r->event);
    scratch_removep(&r->root);
    return 0;
}

static void drain_events(const Rig *r) {
    while (sd_event_run(r->event, 0) > 0)
        continue;
}

static void await_workers(const Rig *r) {
    drain_events(r);
    while (linux_host_is_busy(r->host))
        assert_true(sd_event_run(r->event, UINT64_MAX) >= 0);
}

/* One interval, in which the workers have all the time that they need. */
static void step(Rig *r) {
    await_workers(r);
    r->now_usec += USEC_PER_SEC;
    r->host->calls->refresh(r->host, r->now_usec);
}

/* The first refresh notices the change, and the second takes in the new topology. */
static void step_twice(Rig *r) {
    step(r);
    step(r);
}

static void on_reconfigured(_unused_ void *userdata, Config *config, const char *error) {
    assert_null(error);
    assert_non_null(config);
}

static void begin_configure(Rig *r, const char *text) {
    char *error = NULL;

    config_freep(&r->config);
    assert_int_equal(config_parse("test.conf", text, strlen(text), &r->config, &error), 0);
    if (r->host)
        linux_host_reconfigure(r->host, r->config, on_reconfigured, r);
    else
        assert_int_equal(linux_host_new(r->event, r->root, r->config, &r->host, &error), 0);
}

static void configure(Rig *r, const char *text) {
    begin_configure(r, text);
    step(r);
}

static Member *member(const Rig *r, const char *name) {
    VECTOR_FOREACH(m, r->host->members)
        if (streq((*m)->name, name))
            return *m;
    return NULL;
}

static void assert_discovery_problem(const Rig *r, const char *part) {
    _cleanup_json_ json_t *keys = r->host->calls->describe(r->host, NULL, false);
    const char *problem = json_string_value(json_object_get(keys, "discovery_problem"));

    if (part)
        assert_contains(problem, part);
    else
        assert_null(problem);
}

static void test_unit_names(_unused_ void **state) {
    static const struct {
        const char *directory, *unit, *stable;
    } cases[] = {
        { "app.service", "app.service", "app.service" },
        { "_cpu.slice", "cpu.slice", "cpu.slice" },
        { "__a.scope", "_a.scope", "_a.scope" },
        { "pg@15-main.service", "pg@15-main.service", "pg@15-main.service" },
        { "machine-qemu\\x2d12\\x2ddb\\x2d1.scope", "machine-qemu\\x2d12\\x2ddb\\x2d1.scope",
          "machine-qemu\\x2ddb\\x2d1.scope" },
        { "machine-qemu\\x2d12.scope", "machine-qemu\\x2d12.scope", "machine-qemu\\x2d12.scope" },
        { "pg@.service", NULL, NULL },
        { "a b.service", NULL, NULL },
        { "a.timer", NULL, NULL },
        { ".slice", NULL, NULL },
        { "docker", NULL, NULL },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_free_ char *stable = c->unit ? unit_stable_name(c->unit) : NULL;

        assert_true(streq_ptr(slice_child_unit(c->directory), c->unit));
        assert_true(streq_ptr(stable, c->stable));
    }
}

static void test_no_cgroup_v2(void **state) {
    Rig *r = *state;

    fixture_cgroup(r->root, "/apps/a", 0);
    fixture_cgroup_remove(r->root, "/cgroup.controllers");
    configure(r, EVERY_APP);
    assert_contains(r->host->problem, "no cgroup v2");
    assert_int_equal(r->host->members.n, 0);
}

static void test_no_cpuset(void **state) {
    Rig *r = *state;

    fixture_cgroup_put(r->root, "", "cgroup.controllers", "cpu memory\n");
    configure(r, EVERY_APP);
    assert_contains(r->host->problem, "no cpuset controller");
}

static void test_topology_follows_the_machine(void **state) {
    Rig *r = *state;
    uint64_t revision;

    fixture_cgroup(r->root, "/apps/a", 0);
    configure(r, EVERY_APP);
    assert_null(r->host->problem);
    assert_bitmap(r->host->topology->mems, "4,7");
    revision = r->host->topology_revision;
    step(r);
    assert_int_equal(r->host->topology_revision, revision);

    scratch_put(r->root, "sys/devices/system/cpu/isolated", "3\n");
    step(r);
    assert_int_equal(r->host->topology_revision, revision);
    step(r);
    assert_bitmap(r->host->topology->cpus, "0-2");
    assert_true(r->host->topology_revision > revision);

    scratch_put(r->root, "sys/devices/system/cpu/online", "0-1\n");
    step_twice(r);
    assert_contains(r->host->problem, "single domain");
    assert_non_null(member(r, "/apps/a"));

    scratch_put(r->root, "sys/devices/system/cpu/online", "0-3\n");
    step_twice(r);
    assert_null(r->host->problem);
}

static void test_memory_hotplug(void **state) {
    static const struct {
        const char *total, *has_memory, *second_socket;
    } steps[] = { { "8388608", "4,7", "7" }, { "0", "4", "" }, { "4194304", "4,7", "7" } };
    Rig *r = *state;

    fixture_cgroup(r->root, "/apps/a", 0);
    configure(r, EVERY_APP);
    ARRAY_FOREACH(s, steps) {
        _cleanup_free_ char *meminfo = xasprintf("Node 7 MemTotal: %s kB\n", s->total);

        scratch_put(r->root, "sys/devices/system/node/node7/meminfo", meminfo);
        scratch_put(r->root, "sys/devices/system/node/has_memory", s->has_memory);
        step_twice(r);
        assert_bitmap(r->host->topology->mems, s->has_memory);
        VECTOR_FOREACH(d, r->host->topology->domains)
            if (!hwloc_bitmap_isset(d->cpus, 0))
                assert_bitmap(d->mems, s->second_socket);
    }
}

static void test_memory(void **state) {
    HostMemory memory = { 0 };
    Rig *r = *state;

    scratch_put(r->root, "sys/devices/system/node/node7/hugepages/hugepages-2048kB/nr_hugepages", "512\n");
    scratch_put(r->root, "sys/devices/system/node/node7/hugepages/hugepages-1048576kB/nr_hugepages", "2\n");
    configure(r, "");

    for (int i = 0; i < 2; i++)
        assert_int_equal(r->host->calls->read_memory(r->host, &memory), 0);
    assert_int_equal(memory.n, 2);
    assert_int_equal(memory.items[0].node, 4);
    assert_int_equal(memory.items[0].total_bytes, 8 * GIB);
    assert_int_equal(memory.items[0].available_bytes, 5 * MIB);
    assert_int_equal(memory.items[1].node, 7);
    assert_int_equal(memory.items[1].huge_bytes, 3 * GIB);
    assert_int_equal(memory.items[1].total_bytes, 5 * GIB);

    scratch_put(r->root, "sys/devices/system/node/node7/meminfo", "Node 7 MemTotal: 1 kB\n");
    assert_int_equal(r->host->calls->read_memory(r->host, &memory), -ENODATA);
    assert_int_equal(memory.n, 0);
    free(memory.items);
}

static void test_members_come_and_go(void **state) {
    Rig *r = *state;
    uint64_t revision, id;

    fixture_cgroup(r->root, "/apps/a", 0);
    fixture_cgroup(r->root, "/other/a", 0);
    configure(r, EVERY_APP);
    assert_int_equal(r->host->members.n, 1);
    assert_null(member(r, "/apps/a")->target.unit);
    assert_null(member(r, "/apps/a")->problem);
    id = member(r, "/apps/a")->target.id;

    revision = r->host->members_revision;
    fixture_cgroup(r->root, "/unrelated", 0);
    step(r);
    assert_int_equal(r->host->members_revision, revision);

    fixture_cgroup_remove(r->root, "/apps/a");
    fixture_cgroup(r->root, "/apps/a", 0);
    step(r);
    assert_int_not_equal(member(r, "/apps/a")->target.id, id);
    assert_true(r->host->members_revision > revision);

    fixture_cgroup_remove(r->root, "/apps/a");
    step(r);
    assert_int_equal(r->host->members.n, 0);
}

static void test_odd_names(void **state) {
    static const char *const paths[] = { "/apps/a b", "/apps/\"q'", "/apps/new\nline", "/apps/\xff\\", "/apps/.dot" };
    Rig *r = *state;

    ARRAY_FOREACH(path, paths)
        fixture_cgroup(r->root, *path, 0);
    configure(r, "[Group apps]\nMatch=/apps\nPolicy=auto\nGroupBy=children\n");
    assert_int_equal(r->host->members.n, ELEMENTSOF(paths));
    ARRAY_FOREACH(path, paths)
        assert_true(r->host->calls->sample(r->host, member(r, *path), (SampleRequest){ 0 }, r->now_usec).populated);
}

static void test_names_that_print_alike(void **state) {
    static const struct {
        const char *cgroup, *name;
    } cases[] = {
        { "/apps/a\\x1b", "/apps/a\\x1b" },
        { "/apps/a\033", "//apps/a%1b" },
        { "/apps/a%1b", "/apps/a%1b" },
        { "/apps/%\033\\x1b", "//apps/%25%1b\\x1b" },
        { "/apps/%\\x1b\033", "//apps/%25\\x1b%1b" },
        { "/apps/alone\033", "/apps/alone\033" },
    };
    Rig *r = *state;

    ARRAY_FOREACH(c, cases)
        fixture_cgroup(r->root, c->cgroup, 0);
    configure(r, EVERY_APP);
    assert_int_equal(r->host->members.n, ELEMENTSOF(cases));
    ARRAY_FOREACH(c, cases) {
        assert_non_null(member(r, c->name));
        assert_string_equal(member(r, c->name)->target.cgroup, c->cgroup);
    }
}

/* A walk on this thread would never get the lock. */
static void test_a_stuck_walk_holds_up_nothing(void **state) {
    Rig *r = *state;

    fixture_cgroup(r->root, "/apps/a", 0);
    configure(r, EVERY_APP);

    pthread_mutex_lock(&watch_lock);
    fixture_cgroup(r->root, "/apps/b", 0);
    for (int i = 0; i < 3; i++) {
        drain_events(r);
        assert_true(linux_host_is_busy(r->host));
        r->host->calls->refresh(r->host, r->now_usec += USEC_PER_SEC);
        assert_int_equal(r->host->members.n, 1);
    }

    /* What the stuck walk finds under the old configuration must never show. */
    begin_configure(r, EVERY_APP "Exclude=/apps/b\nDwellSec=7\n");
    while (linux_host_discovered(r->host))
        assert_true(sd_event_run(r->event, UINT64_MAX) >= 0);
    pthread_mutex_unlock(&watch_lock);

    while (!linux_host_discovered(r->host)) {
        assert_true(sd_event_run(r->event, USEC_PER_MSEC) >= 0);
        r->host->calls->refresh(r->host, r->now_usec += USEC_PER_SEC);
        assert_null(member(r, "/apps/b"));
    }
    assert_int_equal(member(r, "/apps/a")->settings.dwell_usec, 7 * USEC_PER_SEC);
}

static void test_reload(void **state) {
    _cleanup_json_ json_t *keys = NULL;
    const char *origin = NULL;
    uint64_t listed, revision;
    Rig *r = *state;

    fixture_cgroup(r->root, "/apps/a", 0);
    configure(r, EVERY_APP);
    listed = r->host->members_revision;
    (void) r->host->calls->sample(r->host, member(r, "/apps/a"), (SampleRequest){ .confined = true }, r->now_usec);
    revision = member(r, "/apps/a")->leaves.items[0].revision;

    configure(r, EVERY_APP);
    assert_int_equal(r->host->members_revision, listed);
    assert_true(member(r, "/apps/a")->leaves.items[0].revision > revision);

    configure(r, EVERY_APP "DwellSec=7\n");
    assert_true(r->host->members_revision > listed);
    assert_int_equal(member(r, "/apps/a")->settings.dwell_usec, 7 * USEC_PER_SEC);
    keys = r->host->calls->describe(r->host, member(r, "/apps/a"), true);
    assert_int_equal(json_unpack(keys, "{s{s{ss}}}", "settings", "DwellSec", "origin", &origin), 0);
    assert_string_equal(origin, "test.conf:4");

    configure(r, "");
    assert_int_equal(r->host->members.n, 0);
}

static void count_wake(void *userdata) {
    ((Rig *) userdata)->n_wakes++;
}

static void sample_as(const Rig *r, Member *m, bool confined) {
    (void) r->host->calls->sample(r->host, m, (SampleRequest){ .confined = confined }, r->now_usec);
}

static void test_a_new_cgroup_ends_the_sleep(void **state) {
    Rig *r = *state;

    configure(r, EVERY_APP);
    r->host->wake = count_wake;
    r->host->userdata = r;
    assert_true(linux_host_sleep(r->host));

    fixture_cgroup(r->root, "/apps/a", 0);
    await_workers(r);
    assert_int_not_equal(r->n_wakes, 0);
    step(r);
    assert_non_null(member(r, "/apps/a"));
    assert_false(linux_host_sleep(r->host));
}

static const char *const cpuset_files[] = { "cpuset.cpus", "cpuset.mems", "cpuset.cpus.effective",
                                            "cpuset.mems.effective" };

static Member *confine_app(Rig *r) {
    Member *m;

    fixture_cgroup(r->root, "/apps/a", 0);
    ARRAY_FOREACH(file, cpuset_files)
        fixture_cgroup_put(r->root, "/apps/a", *file, "0\n");
    configure(r, EVERY_APP);
    r->host->wake = count_wake;
    r->host->userdata = r;

    m = member(r, "/apps/a");
    assert_int_equal(m->leaves.n, 1);
    assert_int_equal(m->leaves.items[0].target.id, m->target.id);
    assert_int_equal(m->leaves.items[0].state, LEAF_ACTIVE);
    sample_as(r, m, true);
    return m;
}

static void test_a_written_cpuset_wakes(void **state) {
    Rig *r = *state;
    Member *m = confine_app(r);
    const Leaf *leaf = &m->leaves.items[0];
    uint64_t revision;

    for (unsigned i = 0; i < 2; i++) {
        revision = leaf->revision;
        r->n_wakes = 0;
        fixture_cgroup_put(r->root, "/apps/a", cpuset_files[i], "0\n");
        drain_events(r);
        assert_true(leaf->revision > revision);
        assert_int_not_equal(r->n_wakes, 0);
    }

    sample_as(r, m, false);
    revision = leaf->revision;
    r->n_wakes = 0;
    fixture_cgroup_put(r->root, "/apps/a", "cpuset.cpus", "1\n");
    drain_events(r);
    assert_int_equal(leaf->revision, revision);
    assert_int_equal(r->n_wakes, 0);
}

static void assert_polled(Rig *r, Member *m, const char *file) {
    uint64_t revision = m->leaves.items[0].revision;

    sample_as(r, m, true);
    assert_int_equal(m->leaves.items[0].revision, revision);
    fixture_cgroup_put(r->root, "/apps/a", file, "1\n");
    sample_as(r, m, true);
    assert_true(m->leaves.items[0].revision > revision);
}

static void test_effective_sets_are_polled(void **state) {
    Member *m = confine_app(*state);

    assert_polled(*state, m, "cpuset.cpus.effective");
    assert_polled(*state, m, "cpuset.mems.effective");
}

static void test_unwatched_cpusets_are_polled(void **state) {
    Member *m;

    watches_exhausted = true;
    m = confine_app(*state);
    ARRAY_FOREACH(file, cpuset_files)
        assert_polled(*state, m, *file);
}

static void test_a_replaced_cpuset_file_is_watched(void **state) {
    Rig *r = *state;
    Member *m = confine_app(r);
    uint64_t revision;

    fixture_cgroup_remove(r->root, "/apps/a/cpuset.cpus");
    fixture_cgroup_put(r->root, "/apps/a", "cpuset.cpus", "\n");
    assert_polled(r, m, "cpuset.cpus.effective");
    drain_events(r);

    revision = m->leaves.items[0].revision;
    fixture_cgroup_put(r->root, "/apps/a", "cpuset.cpus", "1\n");
    drain_events(r);
    assert_true(m->leaves.items[0].revision > revision);
}

static void test_stays_out_of_users_trees(void **state) {
    Rig *r = *state;
    _cleanup_free_ char *path = fixture_cgroup_path(r->root, "/apps/user");

    fixture_cgroup(r->root, "/apps/user/inner", 0);
    assert_int_equal(geteuid() == 0 ? chown(path, 1000, 1000) : chmod(path, 0777), 0);
    configure(r, "[Group a]\nMatch=/**/inner\nPolicy=auto\n");
    assert_int_equal(r->host->members.n, 0);

    configure(r, EVERY_APP);
    assert_null(member(r, "/apps/user")->problem);

    configure(r, EVERY_APP "GroupBy=children\n");
    assert_int_equal(r->host->members.n, 1);
    assert_contains(member(r, "/apps/user")->problem, "other than root");
}

static void test_never_ourselves_or_the_root(void **state) {
    _cleanup_free_ char *pid = xasprintf("%ld\n", (long) getpid());
    Rig *r = *state;

    scratch_put(r->root, "proc/self/cgroup", "1:name=old:/\n0::/apps/us\n");
    fixture_cgroup_put(r->root, "/apps/us", "cgroup.procs", pid);
    fixture_cgroup(r->root, "/init.scope", 0);
    configure(r, EVERY_APP "Match=/\nMatch=/init.scope\n");
    assert_contains(member(r, "/")->problem, "root cgroup");
    assert_contains(member(r, "/init.scope")->problem, "service manager");
    assert_contains(member(r, "/apps/us")->problem, "only Huddle");
}

static void test_depth_limit(void **state) {
    _cleanup_free_ char *path = xstrdup("");
    Rig *r = *state;

    for (unsigned i = 0; i < DISCOVERY_DEPTH_LIMIT; i++)
        string_replace(&path, xasprintf("%s/d", path));
    fixture_cgroup(r->root, path, 0);
    configure(r, "[Group a]\nMatch=/**/deep\nPolicy=auto\n");
    assert_discovery_problem(r, NULL);

    string_replace(&path, xasprintf("%s/deep", path));
    fixture_cgroup(r->root, path, 0);
    step(r);
    assert_int_equal(r->host->members.n, 0);
    assert_discovery_problem(r, "32 levels");
}

static void test_watches_exhausted(void **state) {
    Rig *r = *state;

    watches_exhausted = true;
    fixture_cgroup(r->root, "/apps/a", 0);
    configure(r, EVERY_APP);
    assert_discovery_problem(r, "max_user_watches");

    fixture_cgroup(r->root, "/apps/b", 0);
    for (int i = 0; i < 6; i++)
        step(r);
    assert_non_null(member(r, "/apps/b"));

    watches_exhausted = false;
    for (int i = 0; i < 6; i++)
        step(r);
    assert_discovery_problem(r, NULL);
}

static void test_stores(void **state) {
    _cleanup_(strings_clear) Strings names = { 0 };
    _cleanup_free_ char *text = NULL, *error = NULL;
    Rig *r = *state;
    const HostCalls *calls;

    assert_int_equal(linux_host_new_light(r->event, r->root, &r->host, &error), 0);
    calls = r->host->calls;
    assert_int_equal(calls->list(r->host, STORE_RUNTIME, &names), 0);
    assert_int_equal(calls->load(r->host, STORE_RUNTIME, "a", &text), -ENOENT);
    assert_int_equal(calls->save(r->host, STORE_RUNTIME, "a", NULL), 0);
    assert_int_equal(calls->save(r->host, STORE_RUNTIME, "../a", "x"), -EINVAL);

    assert_int_equal(linux_host_lock(r->host, &error), 0);
    assert_int_equal(calls->save(r->host, STORE_RUNTIME, "a", "one"), 0);
    assert_int_equal(calls->save(r->host, STORE_PERSISTENT, "a", "two"), 0);
    scratch_put(r->root, "run/huddle/.b.new", "half");
    assert_int_equal(calls->list(r->host, STORE_RUNTIME, &names), 0);
    assert_int_equal(names.n, 1);
    assert_string_equal(names.items[0], "a");

    assert_int_equal(calls->save(r->host, STORE_RUNTIME, "a", NULL), 0);
    assert_int_equal(calls->load(r->host, STORE_RUNTIME, "a", &text), -ENOENT);
    assert_int_equal(calls->load(r->host, STORE_PERSISTENT, "a", &text), 0);
    assert_string_equal(text, "two");
}

static void test_one_writer(void **state) {
    _cleanup_free_ char *error = NULL, *process = xasprintf("process %ld", (long) getpid());
    Rig *r = *state;
    Host *first = NULL;

    assert_int_equal(linux_host_new_light(r->event, r->root, &first, &error), 0);
    assert_int_equal(linux_host_new_light(r->event, r->root, &r->host, &error), 0);
    assert_int_equal(linux_host_lock(first, &error), 0);
    assert_int_equal(linux_host_lock(r->host, &error), -EBUSY);
    assert_contains(error, process);
    linux_host_free(first);
    assert_int_equal(linux_host_lock(r->host, &error), 0);
}

static void add_apps(const Rig *r, unsigned n, bool with_files) {
    for (unsigned i = 0; i < n; i++) {
        _cleanup_free_ char *path = xasprintf("/apps/%u", i);

        if (with_files)
            fixture_cgroup(r->root, path, 0);
        else
            fixture_cgroup_put(r->root, path, "", NULL);
    }
}

static void test_ten_thousand_groups(void **state) {
    Rig *r = *state;

    add_apps(r, 10000, false);
    configure(r, EVERY_APP);
    assert_int_equal(r->host->members.n, 10000);
    assert_discovery_problem(r, NULL);
}

/* Last, since a hard limit cannot be raised again. */
static void test_few_descriptors(void **state) {
    Rig *r = *state;

    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 1024, 1024 }), 0);
    add_apps(r, 1000, true);
    configure(r, EVERY_APP);
    assert_int_equal(r->host->members.n, 1000);

    for (int round = 0; round < 2; round++) {
        step(r);
        VECTOR_FOREACH(m, r->host->members)
            assert_true(
                r->host->calls->sample(r->host, *m, (SampleRequest){ .confined = true }, r->now_usec).populated);
    }
    assert_int_equal(r->host->calls->save(r->host, STORE_RUNTIME, "record", "x"), 0);
}

#define RIGGED(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

/* AddressSanitizer's, which sees what libraries allocate too. */
int __sanitizer_install_malloc_and_free_hooks(void (*on_malloc)(const volatile void *, size_t),
                                              void (*on_free)(const volatile void *)) __attribute__((weak));

static _Thread_local unsigned n_allocations;

static void count_allocation(_unused_ const volatile void *block, _unused_ size_t size) {
    n_allocations++;
}

static void ignore_free(_unused_ const volatile void *block) {
}

static void ignore_change(_unused_ void *userdata, _unused_ const Change *change) {
}

static void test_steady_interval_allocates_nothing(void **state) {
    Rig *r = *state;
    Engine *engine;

    if (!__sanitizer_install_malloc_and_free_hooks) {
        skip();
        return;
    }
    assert_int_not_equal(__sanitizer_install_malloc_and_free_hooks(count_allocation, ignore_free), 0);

    fixture_cgroup(r->root, "/apps/idle", 0);
    fixture_cgroup(r->root, "/apps/busy", 0);
    configure(r, EVERY_APP);
    engine = engine_new(r->host, &r->config->limits, ignore_change, NULL);

    for (unsigned second = 1; second <= 40; second++) {
        r->now_usec += USEC_PER_SEC;
        fixture_cgroup(r->root, "/apps/busy", r->now_usec);
        n_allocations = 0;
        engine_step(engine, r->now_usec);
        if (second == 1)
            assert_int_not_equal(n_allocations, 0);
        else if (second > 5)
            assert_int_equal(n_allocations, 0);
    }
    engine_free(engine);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_unit_names),
        RIGGED(test_no_cgroup_v2),
        RIGGED(test_no_cpuset),
        RIGGED(test_topology_follows_the_machine),
        RIGGED(test_memory),
        RIGGED(test_memory_hotplug),
        RIGGED(test_members_come_and_go),
        RIGGED(test_odd_names),
        RIGGED(test_names_that_print_alike),
        RIGGED(test_a_stuck_walk_holds_up_nothing),
        RIGGED(test_a_new_cgroup_ends_the_sleep),
        RIGGED(test_reload),
        RIGGED(test_a_written_cpuset_wakes),
        RIGGED(test_effective_sets_are_polled),
        RIGGED(test_unwatched_cpusets_are_polled),
        RIGGED(test_a_replaced_cpuset_file_is_watched),
        RIGGED(test_stays_out_of_users_trees),
        RIGGED(test_never_ourselves_or_the_root),
        RIGGED(test_depth_limit),
        RIGGED(test_watches_exhausted),
        RIGGED(test_stores),
        RIGGED(test_one_writer),
        RIGGED(test_ten_thousand_groups),
        RIGGED(test_few_descriptors),
        RIGGED(test_steady_interval_allocates_nothing),
    };

    /* No counters, whatever machine the test runs on. */
    (void) setenv("HUDDLE_EVENT_TABLE", "/nonexistent", 1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
