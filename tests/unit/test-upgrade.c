#include <fcntl.h>

#include "base/fileio.h"
#include "host/systemd/upgrade.h"
#include "tests/unit/mock-systemd.h"
#include "tests/unit/test.h"

#define CGROUP "sys/fs/cgroup/system.slice/app.service"
#define DROP_INS "run/systemd/system.control/app.service.d"
#define CPUS_DROP_IN DROP_INS "/50-AllowedCPUs.conf"
#define RECORD "run/huddle/undo-b4ace0c249415107.json"
#define STAMP "# Written by huddled, which will remove it again.\n"
#define OURS STAMP "[Service]\nAllowedCPUs=\nAllowedCPUs=0-3\n"
#define UNSTAMPED(list) "[Service]\nAllowedCPUs=" list "\n"
#define RECORD_WITH(cpus) \
    "{\"version\":1,\"cgroup\":\"/system.slice/app.service\",\"unit\":\"app.service\",\"id\":1,\"cpus\":{" cpus "}}"
#define PLACED RECORD_WITH("\"original\":\"\",\"value\":\"0-3\"")
#define PENDING RECORD_WITH("\"original\":\"\",\"pending\":\"0-3\"")
#define SAVED RECORD_WITH("\"original\":\"0-5\",\"value\":\"0-3\",\"override\":\"[Service]%0AAllowedCPUs=0-5%0A\"")

typedef struct OldHost {
    char *root;
    int root_fd;
    MockSystemd *mock;
    Systemd *systemd;
} OldHost;

/* app.service is on CPUs 0-3 of 8, and on node 0 of 2. */
static OldHost host_new(void) {
    OldHost h = { .root = scratch_new(), .systemd = systemd_new() };

    h.root_fd = open(h.root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    h.mock = mock_systemd_new(h.root);
    mock_systemd_add(h.mock, "app.service ControlGroup s /system.slice/app.service");
    scratch_put(h.root, "sys/devices/system/cpu/possible", "0-7\n");
    scratch_put(h.root, "sys/devices/system/node/possible", "0-1\n");
    scratch_put(h.root, CGROUP "/cpuset.cpus", "0-3\n");
    scratch_put(h.root, CGROUP "/cpuset.mems", "0\n");
    return h;
}

static void host_clear(OldHost *h) {
    systemd_free(h->systemd);
    mock_systemd_free(h->mock);
    closep(&h->root_fd);
    scratch_removep(&h->root);
}

/* With NULL for `expected`, there must be no such file or directory. */
static void assert_file(const OldHost *h, const char *path, const char *expected) {
    _cleanup_free_ char *text = NULL;

    assert_int_equal(read_file_at(h->root_fd, path, MIB, &text, NULL), expected ? 0 : -ENOENT);
    if (expected)
        assert_string_equal(text, expected);
}

static int undo(const OldHost *h) {
    _cleanup_free_ char *error = NULL;
    int r = upgrade_undo_properties(h->root_fd, h->systemd, &error);

    assert_int_equal(r < 0, error != NULL);
    return r;
}

static void test_released_record(_unused_ void **state) {
    _cleanup_(host_clear) OldHost h = host_new();
    _cleanup_free_ char *sample = xasprintf("%s/tests/formats/1/undo-b4ace0c249415107.json", getenv("top_srcdir"));
    _cleanup_free_ char *record = NULL;

    assert_int_equal(read_file_at(AT_FDCWD, sample, MIB, &record, NULL), 0);
    scratch_put(h.root, RECORD, record);
    scratch_put(h.root, CPUS_DROP_IN, OURS);
    scratch_put(h.root, DROP_INS "/50-AllowedMemoryNodes.conf", STAMP "[Service]\nAllowedMemoryNodes=0\n");

    assert_int_equal(undo(&h), 2);
    assert_file(&h, CGROUP "/cpuset.cpus", "0-7\n");
    assert_file(&h, CGROUP "/cpuset.mems", "0-1\n");
    assert_file(&h, DROP_INS, NULL);
    assert_file(&h, RECORD, NULL);
    assert_int_equal(h.mock->history.n, 1);
    assert_string_equal(h.mock->history.items[0], "Reload");
}

static void test_nothing_to_undo(_unused_ void **state) {
    static const char *const others[] = { "{\"version\":1,\"cgroup\":\"/a\",\"unit\":null,\"cpus\":{}}",
                                          "{\"version\":2,\"unit\":\"app.service\",\"cpus\":{}}", "{\"version\":1," };
    _cleanup_(host_clear) OldHost h = host_new();

    scratch_put(h.root, CPUS_DROP_IN, UNSTAMPED("0-3"));
    ARRAY_FOREACH(record, others) {
        scratch_put(h.root, RECORD, *record);
        assert_int_equal(undo(&h), 0);
        assert_file(&h, RECORD, *record);
    }
    assert_file(&h, CPUS_DROP_IN, UNSTAMPED("0-3"));
    assert_int_equal(h.mock->calls, 0);
}

/* Each case runs once straight through, and once with a first attempt that ends at the reload. */
static void test_cases(_unused_ void **state) {
    static const struct {
        const char *record, *drop_in, *file; /* before */
        const char *property;                /* AllowedCPUs= after the reload */
        const char *drop_in_after, *file_after;
    } cases[] = {
        { PLACED, OURS, "0-3\n", "", NULL, "0-7\n" },
        { NULL, OURS, "0-3\n", "", NULL, "0-7\n" },
        { PENDING, UNSTAMPED("0-3"), "0-3\n", "", NULL, "0-7\n" },
        { SAVED, OURS, "0-3\n", "0-5", UNSTAMPED("0-5"), "0-5\n" },
        /* The administrator has since reverted the unit, set the property, or written the file. */
        { SAVED, NULL, "0-3\n", "", NULL, "0-7\n" },
        { SAVED, UNSTAMPED("0-3"), "0-3\n", "0-3", UNSTAMPED("0-3"), "0-3\n" },
        { PENDING, UNSTAMPED("6"), "6\n", "6", UNSTAMPED("6"), "6\n" },
        { PLACED, OURS, "5\n", "", NULL, "5\n" },
    };

    ARRAY_FOREACH(c, cases)
        for (int interrupted = 0; interrupted <= 1; interrupted++) {
            _cleanup_(host_clear) OldHost h = host_new();
            _cleanup_free_ char *property = xasprintf("app.service AllowedCPUs ay %s", c->property);

            mock_systemd_add(h.mock, property);
            scratch_put(h.root, CGROUP "/cpuset.cpus", c->file);
            if (c->record)
                scratch_put(h.root, RECORD, c->record);
            if (c->drop_in)
                scratch_put(h.root, CPUS_DROP_IN, c->drop_in);

            if (interrupted) {
                mock_systemd_add(h.mock, "systemd Denied b yes");
                assert_true(undo(&h) < 0);
                free(h.mock->properties.items[--h.mock->properties.n]);
                scratch_put(h.root, CGROUP "/cpuset.cpus", c->file);
            }

            assert_int_equal(undo(&h), 1);
            assert_file(&h, CPUS_DROP_IN, c->drop_in_after);
            assert_file(&h, CGROUP "/cpuset.cpus", c->file_after);
            assert_file(&h, CGROUP "/cpuset.mems", "0\n");
            assert_int_equal(undo(&h), 0);
            assert_int_equal(h.mock->history.n, 1 + interrupted);
        }
}

static void test_frees_although_systemd_refuses(_unused_ void **state) {
    _cleanup_(host_clear) OldHost h = host_new();

    mock_systemd_add(h.mock, "systemd Denied b yes");
    scratch_put(h.root, RECORD, PLACED);
    scratch_put(h.root, "run/systemd/transient/app.service.d/50-AllowedCPUs.conf", OURS);

    assert_true(undo(&h) < 0);
    assert_file(&h, CGROUP "/cpuset.cpus", "0-7\n");
    assert_file(&h, "run/systemd/transient/app.service.d", NULL);
    assert_file(&h, RECORD, PLACED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_released_record),
        cmocka_unit_test(test_nothing_to_undo),
        cmocka_unit_test(test_cases),
        cmocka_unit_test(test_frees_although_systemd_refuses),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
