/* The real host under a mock systemd: annotations, delegation and the signals that keep them current. */
#include <stdio.h>

#include "base/clock.h"
#include "host/cgroup/cgroup-name.h"
#include "host/linux.h"
#include "tests/unit/fixture-host.h"
#include "tests/unit/mock-systemd.h"

#define SYSTEMD "org.freedesktop.systemd1"
#define AUTO "[X-Huddle]\nPolicy=auto\n"
#define PATIENCE_USEC (60 * USEC_PER_SEC)

typedef struct Rig {
    char *root;
    MockSystemd *systemd;
    sd_event *event;
    Config *config;
    Host *host;
    uint64_t now_usec;
    unsigned n_wakes;
} Rig;

/* Runs the loop until the condition holds, with or without refreshing the host. */
#define AWAIT(r, refreshing, condition)                                                      \
    for (uint64_t until_usec = clock_usec(CLOCK_MONOTONIC) + PATIENCE_USEC; !(condition);) { \
        assert_true(clock_usec(CLOCK_MONOTONIC) < until_usec);                               \
        turn(r, refreshing);                                                                 \
    }

static void turn(Rig *r, bool refreshing) {
    assert_true(sd_event_run(r->event, 5 * USEC_PER_MSEC) >= 0);
    if (refreshing)
        r->host->calls->refresh(r->host, r->now_usec += USEC_PER_SEC);
}

static int setup(void **state) {
    Rig *r = *state = xcalloc(1, sizeof(*r));

    r->root = fixture_machine();
    r->systemd = mock_systemd_new(r->root);
    return MIN(sd_event_new(&r->event), 0);
}

static int teardown(void **state) {
    _cleanup_free_ Rig *r = *state;

    linux_host_free(r->host);
    mock_systemd_freep(&r->systemd);
    config_freep(&r->config);
    sd_event_unref(r->event);
    scratch_removep(&r->root);
    return 0;
}

static void on_wake(void *userdata) {
    ((Rig *) userdata)->n_wakes++;
}

static void start(Rig *r, const char *config) {
    char *error = NULL;

    assert_int_equal(config_parse("test.conf", config, strlen(config), &r->config, &error), 0);
    assert_int_equal(linux_host_new(r->event, r->root, r->config, &r->host, &error), 0);
    r->host->wake = on_wake;
    r->host->userdata = r;
}

static void start_and_discover(Rig *r, const char *config) {
    start(r, config);
    AWAIT(r, true, linux_host_discovered(r->host));
}

static Member *member(const Rig *r, const char *name) {
    VECTOR_FOREACH(m, r->host->members)
        if (streq((*m)->name, name))
            return *m;
    return NULL;
}

static void add_properties(MockSystemd *m, const void *lines) {
    mock_systemd_add(m, lines);
}

static void tell(const Rig *r, const char *lines) {
    mock_systemd_act(r->systemd, add_properties, lines);
}

/* A running unit whose fragment is /units/NAME. */
static void add_unit(const Rig *r, const char *cgroup, const char *text) {
    const char *name = basename(cgroup) + (basename(cgroup)[0] == '_');
    _cleanup_free_ char *file = xasprintf("units/%s", name);
    _cleanup_free_ char *lines = xasprintf("%s FragmentPath s /%s\n%s ActiveState s active", name, file, name);

    scratch_put(r->root, file, text);
    tell(r, lines);
    fixture_cgroup(r->root, cgroup, 0);
}

/* "Reloading", "NameOwnerChanged", or else a change of app.service to that ActiveState. */
typedef struct Emission {
    const char *what, *sub_state, *destination;
} Emission;

static void send_signal(MockSystemd *m, const void *argument) {
    const Emission *e = argument;

    VECTOR_FOREACH(bus, m->peers) {
        _cleanup_(sd_bus_message_unrefp) sd_bus_message *s = NULL;
        const char *sender = SYSTEMD;

        if (streq(e->what, "Reloading")) {
            (void) sd_bus_message_new_signal(*bus, &s, "/org/freedesktop/systemd1", SYSTEMD ".Manager", e->what);
            (void) sd_bus_message_append(s, "b", false);
        } else if (streq(e->what, "NameOwnerChanged")) {
            sender = "org.freedesktop.DBus";
            (void) sd_bus_message_new_signal(*bus, &s, "/org/freedesktop/DBus", sender, e->what);
            (void) sd_bus_message_append(s, "sss", SYSTEMD, "", ":1.9");
        } else {
            (void) sd_bus_message_new_signal(*bus, &s, "/org/freedesktop/systemd1/unit/app_2eservice",
                                             "org.freedesktop.DBus.Properties", "PropertiesChanged");
            (void) sd_bus_message_append(s, "sa{sv}as", SYSTEMD ".Unit", 3, "Job", "(uo)", 0, "/", "ActiveState", "s",
                                         e->what, "SubState", "s", e->sub_state, 0);
        }
        (void) sd_bus_message_set_sender(s, sender);
        if (e->destination)
            (void) sd_bus_message_set_destination(s, e->destination);
        (void) sd_bus_send(*bus, s, NULL);
    }
}

static void emit(const Rig *r, Emission e) {
    mock_systemd_act(r->systemd, send_signal, &e);
}

static bool has_discovery_problem(const Rig *r) {
    _cleanup_json_ json_t *keys = r->host->calls->describe(r->host, NULL, false);

    return json_is_string(json_object_get(keys, "discovery_problem"));
}

static void test_annotations(void **state) {
    Rig *r = *state;

    add_unit(r, "/_cpu.slice", AUTO);
    add_unit(r, "/_cpu.slice/inner.service", AUTO);
    add_unit(r, "/system.slice/plain.service", "[Service]\n");
    add_unit(r, "/system.slice/plain.service/nested.service", AUTO);
    add_unit(r, "/system.slice/bad.service", "[X-Huddle]\nPolicy=sometimes\n");
    add_unit(r, "/system.slice/pg@1.service", AUTO);
    add_unit(r, "/system.slice/huddled.service", AUTO);
    scratch_put(r->root, "units/pg@.service.d/10.conf", "[X-Huddle]\nPolicy=advise\n");
    tell(r, "pg@1.service DropInPaths as /units/pg@.service.d/10.conf");
    start_and_discover(r, "");

    assert_int_equal(r->host->members.n, 5);
    assert_string_equal(member(r, "cpu.slice")->target.cgroup, "/_cpu.slice");
    assert_null(member(r, "cpu.slice")->problem);
    assert_contains(member(r, "inner.service")->problem, "part of the group");
    assert_contains(member(r, "bad.service")->problem, "bad.service:2");
    assert_contains(member(r, "huddled.service")->problem, "only Huddle");
    assert_int_equal(member(r, "pg@1.service")->settings.policy, POLICY_ADVISE);

    add_unit(r, "/system.slice/late.service", AUTO);
    AWAIT(r, true, member(r, "late.service"));
}

static void test_opt_out_is_never_missed(void **state) {
    Rig *r = *state;

    add_unit(r, "/system.slice/off.service", "[X-Huddle]\nPolicy=off\n");
    add_unit(r, "/system.slice/on.service", "");
    start(r, "[Group all]\nMatch=/system.slice/*\nPolicy=auto\n");
    AWAIT(r, true, (assert_null(member(r, "off.service")), member(r, "on.service")));
}

static void test_delegation(void **state) {
    Rig *r = *state;

    add_unit(r, "/system.slice/yes.service", AUTO "GroupBy=children\n");
    add_unit(r, "/system.slice/no.service", AUTO "GroupBy=children\n");
    tell(r, "yes.service Delegate b yes");
    fixture_cgroup(r->root, "/system.slice/yes.service/a.service", 0);
    fixture_cgroup(r->root, "/system.slice/no.service/a", 0);
    fixture_cgroup(r->root, "/stray", 0);
    start_and_discover(r, "[Group stray]\nMatch=/stray\nPolicy=auto\n");

    assert_null(member(r, "/system.slice/yes.service/a.service")->problem);
    assert_null(member(r, "/system.slice/yes.service/a.service")->target.unit);
    assert_contains(member(r, "/system.slice/no.service/a")->problem, "Delegate=yes");
    assert_contains(member(r, "/stray")->problem, "systemd owns it");
}

static void test_guests_keep_their_names(void **state) {
    const char *name = "machine-qemu\\x2ddb.scope";
    Rig *r = *state;

    add_unit(r, "/machine.slice", AUTO "GroupBy=children\n");
    add_unit(r, "/machine.slice/machine-qemu\\x2d1\\x2ddb.scope", "");
    add_unit(r, "/machine.slice/machine-qemu\\x2d2\\x2ddb.scope", "");
    start_and_discover(r, "[Thresholds]\nDwellSec=9\n");
    assert_int_equal(r->host->members.n, 2);
    assert_int_equal(member(r, name)->annotated, 1U << SETTING_POLICY);
    assert_string_not_equal(r->host->members.items[0]->name, r->host->members.items[1]->name);

    fixture_cgroup_remove(r->root, member(r, name)->target.cgroup);
    AWAIT(r, true, r->host->members.n == 1);
    assert_non_null(member(r, name));
}

static void test_reload_and_reexec(void **state) {
    Rig *r = *state;
    uint64_t revision;

    add_unit(r, "/system.slice/app.service", AUTO);
    start_and_discover(r, "");
    (void) r->host->calls->sample(r->host, member(r, "app.service"), (SampleRequest){ .confined = true }, r->now_usec);
    revision = member(r, "app.service")->leaves.items[0].revision;

    scratch_put(r->root, "units/app.service", "[X-Huddle]\nPolicy=always\n");
    emit(r, (Emission){ .what = "Reloading" });
    AWAIT(r, true, member(r, "app.service")->settings.policy == POLICY_ALWAYS);
    assert_true(member(r, "app.service")->leaves.items[0].revision > revision);

    scratch_put(r->root, "units/app.service", "");
    emit(r, (Emission){ .what = "NameOwnerChanged" });
    AWAIT(r, true, r->host->members.n == 0);
}

static void test_stop_and_restart(void **state) {
    Rig *r = *state;
    const Member *m;

    add_unit(r, "/system.slice/app.service", AUTO);
    start_and_discover(r, "");
    m = member(r, "app.service");

    /* Any user can send the first of these. */
    emit(r, (Emission){ "deactivating", "stop", ":1.1" });
    emit(r, (Emission){ "active", "running", NULL });
    emit(r, (Emission){ "activating", "auto-restart", NULL });
    AWAIT(r, false, m->leaves.items[0].state == LEAF_STOPPING);
    emit(r, (Emission){ "activating", "start", NULL });
    AWAIT(r, false, r->n_wakes > 0 && m->leaves.items[0].state == LEAF_STARTING);
    emit(r, (Emission){ "inactive", "dead", NULL });
    AWAIT(r, true, r->host->members.n == 0);
    assert_int_equal(r->n_wakes, 2);

    emit(r, (Emission){ "active", "running", NULL });
    AWAIT(r, true, member(r, "app.service") && member(r, "app.service")->leaves.items[0].state == LEAF_ACTIVE);
}

static void test_leaves_of_a_slice(void **state) {
    static const char *const others[] = { "/a.slice/huddled.service", "/a.slice/x.mount",
                                          "/a.slice/z.service/inner.service", "/a.slice/failed.service",
                                          ("/a.slice/a-" ANCHOR_UNIT "/in.service") };
    static const struct {
        const char *cgroup;
        LeafState state;
    } leaves[] = {
        { "/a.slice/a-b.slice/deep.scope", LEAF_ACTIVE },
        { "/a.slice/early.service", LEAF_STARTING },
        { "/a.slice/reloading.service", LEAF_ACTIVE },
        { "/a.slice/z.service", LEAF_ACTIVE },
    };
    Rig *r = *state;
    const Member *m;
    uint64_t revision;

    ARRAY_FOREACH(cgroup, others)
        add_unit(r, *cgroup, "");
    ARRAY_FOREACH(leaf, leaves)
        add_unit(r, leaf->cgroup, "");
    tell(r, "early.service ActiveState s activating\nreloading.service ActiveState s reloading\n"
            "failed.service ActiveState s failed");
    start_and_discover(r, "[Group a]\nMatch=/a.slice\nPolicy=auto\n");

    m = member(r, "a.slice");
    assert_int_equal(m->leaves.n, ELEMENTSOF(leaves));
    for (size_t i = 0; i < m->leaves.n; i++) {
        assert_string_equal(m->leaves.items[i].target.cgroup, leaves[i].cgroup);
        assert_int_equal(m->leaves.items[i].state, leaves[i].state);
    }

    /* Asking about this unit fails, so its state stays unknown. */
    revision = r->host->members_revision;
    tell(r, "0.service ActiveState b yes");
    fixture_cgroup(r->root, "/a.slice/0.service", 0);
    AWAIT(r, true, m->leaves.n > ELEMENTSOF(leaves) && has_discovery_problem(r));
    assert_true(r->host->members_revision > revision);
    assert_int_equal(m->leaves.items[0].state, LEAF_STARTING);
    assert_int_equal(m->leaves.items[1].state, LEAF_ACTIVE);
}

static void test_anchors_are_passed_over(void **state) {
    Rig *r = *state;

    add_unit(r, "/a.slice/app.service", "");
    fixture_cgroup(r->root, "/" ANCHOR_UNIT, 0);
    fixture_cgroup(r->root, "/a.slice/a-" ANCHOR_UNIT "/below", 0);
    /* Asking about either would fail, and discovery would never be complete. */
    tell(r, ANCHOR_UNIT " ActiveState b yes\na-" ANCHOR_UNIT " ActiveState b yes");
    start_and_discover(r, "[Group a]\nMatch=/a.slice\nPolicy=auto\nGroupBy=children\n"
                          "[Group b]\nMatch=/**/*huddled*\nMatch=/**/below\nPolicy=auto\n");
    assert_int_equal(r->host->members.n, 1);
    assert_non_null(member(r, "app.service"));
}

static void test_a_quick_restart_is_seen(void **state) {
    Rig *r = *state;
    const Leaf *leaf;
    uint64_t revision;

    add_unit(r, "/a.slice", AUTO);
    add_unit(r, "/a.slice/app.service", "");
    start_and_discover(r, "");
    leaf = &member(r, "a.slice")->leaves.items[0];
    assert_int_equal(leaf->state, LEAF_ACTIVE);
    (void) r->host->calls->sample(r->host, member(r, "a.slice"), (SampleRequest){ .confined = true }, r->now_usec);
    revision = leaf->revision;

    emit(r, (Emission){ "deactivating", "stop", NULL });
    AWAIT(r, false, leaf->state == LEAF_STOPPING);
    assert_int_equal(r->n_wakes, 1);

    /* Signals arrive in order, so the effect of the last one shows that the unit is known to be active. */
    emit(r, (Emission){ "active", "running", NULL });
    emit(r, (Emission){ .what = "Reloading" });
    AWAIT(r, false, leaf->revision > revision);
    assert_int_equal(r->n_wakes, 2);
    r->host->calls->refresh(r->host, r->now_usec);
    assert_int_equal(leaf->state, LEAF_STARTING);
    r->host->calls->refresh(r->host, r->now_usec);
    assert_int_equal(leaf->state, LEAF_ACTIVE);
}

static void test_a_restart_without_signals_is_seen(void **state) {
    Rig *r = *state;
    const Leaf *leaf;

    add_unit(r, "/system.slice/app.service", AUTO);
    tell(r, "app.service ActiveEnterTimestampMonotonic t 5");
    start_and_discover(r, "");
    leaf = &member(r, "app.service")->leaves.items[0];

    scratch_put(r->root, "units/app.service", "[X-Huddle]\nPolicy=always\n");
    emit(r, (Emission){ .what = "NameOwnerChanged" });
    AWAIT(r, true, member(r, "app.service")->settings.policy == POLICY_ALWAYS);
    assert_int_equal(r->n_wakes, 0);
    assert_int_equal(leaf->state, LEAF_ACTIVE);

    tell(r, "app.service ActiveEnterTimestampMonotonic t 6");
    emit(r, (Emission){ .what = "NameOwnerChanged" });
    AWAIT(r, false, leaf->state == LEAF_STARTING);
    assert_int_equal(r->n_wakes, 1);
    AWAIT(r, true, leaf->state == LEAF_ACTIVE);
}

static void test_bus_restart(void **state) {
    Rig *r = *state;
    _cleanup_free_ char *socket = xasprintf("%s/bus", r->root), *aside = xasprintf("%s/bus.old", r->root);

    add_unit(r, "/system.slice/app.service", AUTO);
    start_and_discover(r, "");

    mock_systemd_free(TAKE_PTR(r->systemd));
    assert_int_equal(rename(socket, aside), 0);
    fixture_cgroup(r->root, "/system.slice/new.service", 0);
    AWAIT(r, true, has_discovery_problem(r));
    assert_non_null(member(r, "app.service"));

    r->systemd = mock_systemd_new(r->root);
    add_unit(r, "/system.slice/app.service", "[X-Huddle]\nPolicy=always\n");
    AWAIT(r, true, member(r, "app.service")->settings.policy == POLICY_ALWAYS);
    assert_false(has_discovery_problem(r));
}

static void test_one_bad_unit_holds_up_no_other(void **state) {
    Rig *r = *state;

    add_unit(r, "/system.slice/a.service", AUTO);
    add_unit(r, "/system.slice/b.service", AUTO);
    tell(r, "a.service ActiveState b yes");
    start(r, "");
    AWAIT(r, true, member(r, "b.service") && has_discovery_problem(r));
    assert_null(member(r, "a.service"));

    tell(r, "a.service ActiveState s active");
    AWAIT(r, true, member(r, "a.service") && !has_discovery_problem(r));
}

#define RIGGED(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(test_annotations),
        RIGGED(test_opt_out_is_never_missed),
        RIGGED(test_delegation),
        RIGGED(test_guests_keep_their_names),
        RIGGED(test_reload_and_reexec),
        RIGGED(test_stop_and_restart),
        RIGGED(test_leaves_of_a_slice),
        RIGGED(test_anchors_are_passed_over),
        RIGGED(test_a_quick_restart_is_seen),
        RIGGED(test_a_restart_without_signals_is_seen),
        RIGGED(test_bus_restart),
        RIGGED(test_one_bad_unit_holds_up_no_other),
    };

    (void) setenv("HUDDLE_EVENT_TABLE", "/nonexistent", 1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
