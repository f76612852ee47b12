/* QEMU plugin: a direct-mapped cache for each L3, over the guest's user-space accesses. It counts coherence events per
 * vCPU and stalls the vCPU for each, so placement changes speed. There are two sockets, with node N on socket N.
 * Arguments: page=PATH (shared with the guest), cpu=skylake|epyc, cores=N (per L3), node_mb=N. */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <x86intrin.h>

#include "counters.h"

/* Debian 12 ships no qemu-plugin.h; these are the calls of plugin API version 1 that we use. */
typedef void (*TranslateFn)(uint64_t id, void *block);
typedef void (*ExecFn)(unsigned cpu, void *data);
typedef void (*MemFn)(unsigned cpu, uint32_t access, uint64_t vaddr, void *data);
void qemu_plugin_reset(uint64_t id, void (*done)(uint64_t id));
void qemu_plugin_register_vcpu_resume_cb(uint64_t id, void (*fn)(uint64_t id, unsigned cpu));
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, TranslateFn fn);
void qemu_plugin_register_vcpu_tb_exec_cb(void *block, ExecFn fn, int flags, void *data);
void qemu_plugin_register_vcpu_mem_cb(void *insn, MemFn fn, int flags, int rw, void *data);
size_t qemu_plugin_tb_n_insns(const void *block);
uint64_t qemu_plugin_tb_vaddr(const void *block);
void *qemu_plugin_tb_get_insn(const void *block, size_t index);
bool qemu_plugin_mem_is_store(uint32_t access);
void *qemu_plugin_get_hwaddr(uint32_t access, uint64_t vaddr);
bool qemu_plugin_hwaddr_is_io(const void *hwaddr);
uint64_t qemu_plugin_hwaddr_phys_addr(const void *hwaddr);
int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv);
int qemu_plugin_version = 1;

#define CACHE_LINES (1U << 18) /* 16 MiB */
#define EPYC_CCXS 4            /* two per socket */
#define READS_AND_WRITES 3
#define USER_SPACE_END (1ULL << 47)

/* Stalls, in cycles at 2.5 GHz. */
enum {
    STALL_DRAM_LOCAL = 200,
    STALL_DRAM_REMOTE = 350,
    /* Intel's figures for a modified line on Skylake-SP: 47.5 ns and 110 ns. */
    STALL_SKYLAKE_LOCAL = 119,
    STALL_SKYLAKE_REMOTE = 275,
    /* Published core-to-core latencies of an EPYC 7R13: 23 ns, 108 ns and 197 ns. The last holds whenever the socket
     * link is crossed, be it only to reach the line's home node. */
    STALL_EPYC_CCX = 58,
    STALL_EPYC_SOCKET = 270,
    STALL_EPYC_REMOTE = 493,
};

typedef struct {
    uint32_t line;
    uint8_t writer; /* vCPU + 1 while the line is modified, else 0 */
} Slot;

typedef struct {
    uint32_t line;
    unsigned index, home;
    bool store;
} Access;

/* A line's slots lie together, so that the real cores pay the same for this table wherever the guest's threads run.
 * Unlocked: a lost race miscounts one event. */
static _Alignas(64) Slot cache[CACHE_LINES][EPYC_CCXS];
static struct model *model;
static unsigned cores = 4, node_mb = 1024;
static MemFn on_access;

static void charge(unsigned cpu, enum counter event, unsigned cycles) {
    model->cpu[cpu].value[event]++;
    model->cpu[cpu].value[CYCLES] += cycles;
    for (uint64_t end = __rdtsc() + (uint64_t) model->ticks * cycles; __rdtsc() < end;)
        ;
}

static void charge_dram(unsigned cpu, bool local) {
    charge(cpu, local ? DRAM_LOCAL : DRAM_REMOTE, local ? STALL_DRAM_LOCAL : STALL_DRAM_REMOTE);
}

static inline bool access_resolve(uint32_t access, uint64_t vaddr, Access *ret) {
    void *hw = model->running ? qemu_plugin_get_hwaddr(access, vaddr) : NULL;
    if (!hw || qemu_plugin_hwaddr_is_io(hw))
        return false;

    uint64_t address = qemu_plugin_hwaddr_phys_addr(hw);
    uint32_t line = (uint32_t) (address >> 6);
    *ret = (Access){
        .line = line,
        .index = (line * 2654435761U) >> 14,
        .home = address >> 20 >= node_mb,
        .store = qemu_plugin_mem_is_store(access),
    };
    return true;
}

static void on_skylake_access(unsigned cpu, uint32_t access, uint64_t vaddr, void *data) {
    Access a;

    (void) data;
    if (!access_resolve(access, vaddr, &a))
        return;

    unsigned socket = cpu / cores;
    Slot *near = &cache[a.index][socket], *far = &cache[a.index][!socket];

    if (near->line != a.line) {
        *near = (Slot){ .line = a.line };
        if (far->line == a.line && far->writer) {
            far->writer = 0;
            charge(cpu, a.store ? RFO_REMOTE_HITM : LOAD_REMOTE_HITM, STALL_SKYLAKE_REMOTE);
        } else
            charge_dram(cpu, a.home == socket);
    } else if (near->writer && near->writer != cpu + 1) {
        near->writer = 0;
        charge(cpu, a.store ? RFO_LOCAL_HITM : LOAD_LOCAL_HITM, STALL_SKYLAKE_LOCAL);
    }

    if (a.store && near->writer != cpu + 1) {
        near->writer = (uint8_t) (cpu + 1);
        if (far->line == a.line)
            *far = (Slot){ 0 };
    }
}

/* AMD counts fills by their source, and cannot tell loads from stores, nor clean lines from modified ones. */
static void epyc_fill(unsigned cpu, const Access *a) {
    unsigned ccx = cpu / cores;
    bool near = a->home == ccx / 2;

    for (unsigned distance = 1; distance < EPYC_CCXS; distance++) { /* 1 is the other CCX of this socket */
        Slot *other = &cache[a->index][ccx ^ distance];

        if (other->line == a->line) {
            other->writer = 0;
            charge(cpu, near ? FILL_OTHER_CCX_NEAR : FILL_OTHER_CCX_FAR,
                   near && distance == 1 ? STALL_EPYC_SOCKET : STALL_EPYC_REMOTE);
            return;
        }
    }
    charge_dram(cpu, near);
}

static void on_epyc_access(unsigned cpu, uint32_t access, uint64_t vaddr, void *data) {
    Access a;

    (void) data;
    if (!access_resolve(access, vaddr, &a))
        return;

    unsigned ccx = cpu / cores;
    Slot *own = &cache[a.index][ccx];

    if (own->line != a.line) {
        *own = (Slot){ .line = a.line };
        epyc_fill(cpu, &a);
    } else if (own->writer && own->writer != cpu + 1) {
        own->writer = 0;
        charge(cpu, FILL_OWN_CCX, STALL_EPYC_CCX);
    }

    if (a.store && own->writer != cpu + 1) {
        own->writer = (uint8_t) (cpu + 1);
        for (unsigned distance = 1; distance < EPYC_CCXS; distance++)
            if (cache[a.index][ccx ^ distance].line == a.line)
                cache[a.index][ccx ^ distance] = (Slot){ 0 };
    }
}

static void on_block(unsigned cpu, void *n_insns) {
    model->cpu[cpu].value[INSTRUCTIONS] += (uintptr_t) n_insns;
    model->cpu[cpu].value[CYCLES] += (uintptr_t) n_insns;
}

static void on_translate(uint64_t id, void *block) {
    size_t n = qemu_plugin_tb_n_insns(block);

    (void) id;
    qemu_plugin_register_vcpu_tb_exec_cb(block, on_block, 0, (void *) n); /* NOLINT(performance-no-int-to-ptr) */
    if (qemu_plugin_tb_vaddr(block) < USER_SPACE_END)
        for (size_t i = 0; i < n; i++)
            qemu_plugin_register_vcpu_mem_cb(qemu_plugin_tb_get_insn(block, i), on_access, 0, READS_AND_WRITES, NULL);
}

static void attach(uint64_t id) {
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translate);
    model->attached = 1;
}

/* The guest boots uninstrumented, at full speed. A reset discards the code translated so far. */
static void on_resume(uint64_t id, unsigned cpu) {
    static atomic_flag requested = ATOMIC_FLAG_INIT;

    (void) cpu;
    if (model->running && !atomic_flag_test_and_set(&requested))
        qemu_plugin_reset(id, attach);
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv) {
    char path[4096] = "", cpu[16] = "";

    (void) info;
    for (int i = 0; i < argc; i++)
        if (sscanf(argv[i], "page=%4095[^\n]", path) != 1 && sscanf(argv[i], "cpu=%15s", cpu) != 1 &&
            /* NOLINTNEXTLINE(cert-err34-c): the numbers come from our own launcher */
            sscanf(argv[i], "cores=%u", &cores) != 1 && sscanf(argv[i], "node_mb=%u", &node_mb) != 1)
            return -1;
    on_access = strcmp(cpu, "epyc") == 0 ? on_epyc_access : on_skylake_access;

    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return -1;
    model = mmap(NULL, sizeof *model, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    (void) close(fd);
    if (model == MAP_FAILED)
        return -1;

    qemu_plugin_register_vcpu_resume_cb(id, on_resume);
    return 0;
}
