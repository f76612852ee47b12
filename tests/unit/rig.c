#include <fcntl.h>
#include <sys/stat.h>

#include "base/fileio.h"
#include "base/unit-name.h"
#include "host/systemd/systemd.h"
#include "rig.h"
#include "test.h"

static void on_done(void *userdata, Operation *op) {
    assert_true(op->done);
    ((ExecutorRig *) userdata)->n_done++;
}

ExecutorRig *rig_new(void) {
    ExecutorRig *rig = xcalloc(1, sizeof(*rig));

    rig->root = scratch_new();
    rig_put(rig, "sys/devices/system/cpu/online=0-7|sys/devices/system/cpu/possible=0-15|"
                 "sys/devices/system/node/has_memory=0-1|sys/devices/system/node/possible=0-3|"
                 "sys/fs/cgroup/cpuset.cpus.effective=0-7|sys/fs/cgroup/cpuset.mems.effective=0-1|"
                 "sys/fs/cgroup/cgroup.subtree_control=memory pids|" RIG_SERVICE "cgroup.type=domain");
    rig->systemd = mock_systemd_new(rig->root);
    assert_true(sd_event_new(&rig->event) >= 0);
    assert_int_equal(executor_new(rig->event, rig->root, on_done, rig, &rig->executor), 0);
    return rig;
}

void rig_free(ExecutorRig *rig) {
    executor_free(rig->executor);
    sd_event_unref(rig->event);
    mock_systemd_free(rig->systemd);
    scratch_removep(&rig->root);
    free(rig);
}

void rig_put(const ExecutorRig *rig, const char *files) {
    _cleanup_free_ char *copy = xstrdup(files);

    for (char *rest = copy; rest;) {
        char *text = strsep(&rest, "|"), *path = strsep(&text, "=");

        scratch_put(rig->root, path, text);
    }
}

void rig_assert_file(const ExecutorRig *rig, const char *path, const char *text) {
    _cleanup_free_ char *full = xasprintf("%s/%s", rig->root, path), *found = NULL;

    assert_int_equal(read_file_at(AT_FDCWD, full, MIB, &found, NULL), text ? 0 : -ENOENT);
    if (text)
        assert_string_equal(found, text);
}

Operation *rig_operation(const ExecutorRig *rig, OperationKind kind, const char *cgroup) {
    _cleanup_free_ char *full = xasprintf("%s/sys/fs/cgroup%s", rig->root, cgroup), *path = xstrdup(cgroup);
    struct stat st;
    Target target = { path, unit_section(basename(path)) ? basename(path) : NULL, stat(full, &st) < 0 ? 1 : st.st_ino };

    return operation_new(kind, &target);
}

void rig_wait(const ExecutorRig *rig, const Operation *op) {
    while (!op->done)
        assert_true(sd_event_run(rig->event, USEC_PER_MINUTE) > 0);
}

int rig_run(const ExecutorRig *rig, Operation *op) {
    executor_submit(rig->executor, op);
    assert_false(op->done);
    rig_wait(rig, op);
    assert_true((op->result < 0) == (op->error != NULL));
    return op->result;
}
