#include <fcntl.h>

#include "base/fileio.h"
#include "host/cgroup/rivals.h"
#include "tests/unit/test.h"

#define POD "/kubepods.slice/kubepods-pod1.slice"
#define WEB "/system.slice/web.service"
#define STATIC "/cpu_manager_state\t{ \"checksum\": 18446744073709551615, \"policyName\": \"static\" }"
#define KUBELET "proc/9/comm\tkubelet\n|proc/9/cmdline\tkubelet"
#define K3S "proc/9/comm\tk3s-server\n|proc/9/cmdline\tk3s server"
#define CPU_POLICY "kubelet's static CPU policy"

/* `files` is "PATH\tTEXT|...". In a cmdline, spaces separate the arguments. */
static void put_files(const char *root, const char *files) {
    _cleanup_free_ char *copy = xstrdup(files);

    for (char *rest = copy; rest;) {
        char *text = strsep(&rest, "|"), *file = strsep(&text, "\t");
        _cleanup_free_ char *path = xasprintf("%s/%s", root, file);
        _cleanup_(fclosep) FILE *f = NULL;

        scratch_put(root, file, text);
        if (!endswith(file, "/cmdline"))
            continue;
        f = fopen(path, "we");
        assert_non_null(f);
        for (size_t i = 0; i <= strlen(text); i++)
            fputc(text[i] == ' ' ? '\0' : text[i], f);
    }
}

static void expect(char *clause, const char *words) {
    if (words)
        assert_contains(clause ? clause : "(none)", words);
    else
        assert_string_equal(clause ? clause : "(none)", "(none)");
    free(clause);
}

static void test_cases(_unused_ void **state) {
    static const struct {
        const char *cgroup, *files, *words;
    } cases[] = {
        { WEB, "run/numad.pid\t77\n|proc/77/comm\tnumad\n", "numad is running" },
        { WEB, "run/numad.pid\t77\n|proc/77/comm\tbash\n", NULL },
        { POD, "var/lib/kubelet" STATIC, CPU_POLICY },
        { WEB, "var/lib/kubelet" STATIC, NULL },
        { "/kubelet.slice/kubelet-kubepods.slice", "var/lib/kubelet" STATIC, CPU_POLICY },
        { POD, "var/lib/k0s/kubelet" STATIC, "/var/lib/k0s/kubelet/cpu_manager_state" },
        { POD, "var/snap/microk8s/common/var/lib/kubelet" STATIC, CPU_POLICY },
        { POD, "var/lib/kubelet/memory_manager_state\t{\"policyName\":\"Static\"}", "static memory policy" },
        { POD, "var/lib/kubelet/cpu_manager_state\t{\"policyName\":\"none\",\"x\":{\"policyName\":\"static\"}}", NULL },
        { POD, "var/lib/kubelet/cpu_manager_state\t{\"policyN", NULL },
        { POD, "data/k" STATIC, NULL },
        { POD, KUBELET " --root-dir=/data/k|data/k" STATIC, CPU_POLICY },
        { POD, KUBELET " --root-dir /data/k -v|data/k" STATIC, CPU_POLICY },
        { POD, KUBELET " --root-dir k|proc/9/cwd/k" STATIC, CPU_POLICY },
        { POD, KUBELET " --root-dir|data/k" STATIC, NULL },
        { POD, KUBELET "|proc/9/root/var/lib/kubelet" STATIC, CPU_POLICY },
        { POD, K3S " --kubelet-arg=root-dir=/data/k|data/k" STATIC, CPU_POLICY },
        { POD, K3S " --kubelet-arg --root-dir=/data/k|proc/9/root/data/k" STATIC, CPU_POLICY },
        { POD,
          K3S
          "|data/k" STATIC "|proc/9/mounts\tx /volumes/kubernetes.io~ x\n"
          "tmpfs /data/k/pods/0b7c3c1e-7a55-4d0e-9c1b-2f6f0c8f1a11/volumes/kubernetes.io~projected/a tmpfs rw 0 0\n",
          CPU_POLICY },
        { POD, "proc/9/comm\tnri-resource-po\n", "NRI resource policy" },
        { WEB, "proc/9/comm\tnri-resource-po\n", NULL },
    };
    /* Every tree stays until the end, so that none gets the inode number of an earlier one. */
    _cleanup_(scratch_removep) char *top = scratch_new();

    ARRAY_FOREACH(c, cases) {
        _cleanup_free_ char *root = xasprintf("%s/%td", top, c - cases);
        _cleanup_close_ int root_fd = -1;

        put_files(root, c->files);
        root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
        expect(rival_find(root_fd, c->cgroup, &(RivalCache){ 0 }), c->words);
    }
}

static void test_scan_serves_until_kubelet_ends(_unused_ void **state) {
    _cleanup_(scratch_removep) char *root = scratch_new();
    _cleanup_close_ int root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);

    put_files(root, KUBELET " --root-dir=/a|b" STATIC);
    expect(rival_find_any(root_fd), NULL);

    /* Only a new scan could notice the other directory. */
    put_files(root, KUBELET " --root-dir=/b");
    expect(rival_find(root_fd, POD, &(RivalCache){ 0 }), NULL);

    put_files(root, "proc/9/comm\tbash\n|proc/10/comm\tkubelet\n|proc/10/cmdline\tkubelet --root-dir=/b");
    expect(rival_find(root_fd, POD, &(RivalCache){ 0 }), "/b/cpu_manager_state");

    /* The pods keep their CPUs while kubelet restarts. */
    put_files(root, "proc/10/comm\tbash\n");
    expect(rival_find(root_fd, POD, &(RivalCache){ 0 }), "/b/cpu_manager_state");

    put_files(root, "b/cpu_manager_state\t{\"policyName\":\"none\"}");
    expect(rival_find(root_fd, POD, &(RivalCache){ 0 }), NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_cases),
        cmocka_unit_test(test_scan_serves_until_kubelet_ends),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
