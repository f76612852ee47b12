// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Guest driver: offers the plugin's counts as the core PMU of a Skylake-SP or, on an AMD CPU, of a Zen 3, so that
 * unmodified programs reach them through perf_event_open(). An encoding that the vendor does not define as one of the
 * modelled events opens and counts nothing, as a wrong encoding would on hardware. */
#include <linux/module.h>
#include <linux/pci.h>
#include <linux/perf_event.h>

#include "counters.h"

static struct model *model;
static bool amd;
static DEFINE_PER_CPU(int, in_use);

static unsigned long offcore_sources(u64 rsp) {
    bool load = rsp & BIT(0), rfo = rsp & BIT(1);
    unsigned long set = 0;

    if (!(rsp & BIT_ULL(36))) /* snoop found a modified line */
        return 0;
    if (rsp & GENMASK_ULL(29, 27)) /* supplied by another socket */
        set |= (rfo ? BIT(RFO_REMOTE_HITM) : 0) | (load ? BIT(LOAD_REMOTE_HITM) : 0);
    if (rsp & GENMASK_ULL(21, 18)) /* supplied by this L3 */
        set |= (rfo ? BIT(RFO_LOCAL_HITM) : 0) | (load ? BIT(LOAD_LOCAL_HITM) : 0);
    return set;
}

static unsigned long skylake_sources(const struct perf_event_attr *attr) {
    switch (attr->config & 0xffff) {
    case 0x00c0:
        return BIT(INSTRUCTIONS);
    case 0x003c:
        return BIT(CYCLES);
    case 0x01b7:
    case 0x01bb:
        return offcore_sources(attr->config1);
    case 0x04d3:
        return BIT(LOAD_REMOTE_HITM);
    case 0x04d2:
        return BIT(LOAD_LOCAL_HITM);
    case 0x01d3:
        return BIT(DRAM_LOCAL);
    case 0x02d3:
        return BIT(DRAM_REMOTE);
    }
    return 0;
}

static unsigned long zen3_sources(const struct perf_event_attr *attr) {
    unsigned umask = (attr->config >> 8) & 0xff;

    switch (attr->config & (GENMASK_ULL(35, 32) | 0xff)) {
    case 0xc0:
        return BIT(INSTRUCTIONS);
    case 0x76:
        return BIT(CYCLES);
    case 0x43: /* demand fills of the L1 data cache, by source */
        return (umask & 0x02 ? BIT(FILL_OWN_CCX) : 0) | (umask & 0x04 ? BIT(FILL_OTHER_CCX_NEAR) : 0) |
               (umask & 0x08 ? BIT(DRAM_LOCAL) : 0) | (umask & 0x10 ? BIT(FILL_OTHER_CCX_FAR) : 0) |
               (umask & 0x40 ? BIT(DRAM_REMOTE) : 0);
    }
    return 0;
}

/* The set of modelled counters whose sum an event reports. */
static unsigned long sources(const struct perf_event_attr *attr) {
    if (attr->type == PERF_TYPE_RAW)
        return amd ? zen3_sources(attr) : skylake_sources(attr);
    if ((u32) attr->config == PERF_COUNT_HW_INSTRUCTIONS)
        return BIT(INSTRUCTIONS);
    return (u32) attr->config == PERF_COUNT_HW_CPU_CYCLES ? BIT(CYCLES) : 0;
}

/* Skylake has four general counters, and fixed ones for instructions and cycles. Zen has six general ones. */
static bool is_fixed(const struct perf_event *event) {
    return !amd && event->hw.config & (BIT(INSTRUCTIONS) | BIT(CYCLES));
}

static int general_counters(void) {
    return amd ? 6 : 4;
}

static u64 current_count(const struct perf_event *event) {
    unsigned long set = event->hw.config;
    u64 sum = 0;

    for (int i = 0; i < N_COUNTERS; i++)
        if (set & BIT(i))
            sum += READ_ONCE(model->cpu[smp_processor_id()].value[i]);
    return sum;
}

static void emu_read(struct perf_event *event) {
    u64 now = current_count(event);

    if (!(event->hw.state & PERF_HES_STOPPED))
        local64_add(now - local64_xchg(&event->hw.prev_count, now), &event->count);
}

static void emu_start(struct perf_event *event, int flags) {
    local64_set(&event->hw.prev_count, current_count(event));
    event->hw.state = 0;
}

static void emu_stop(struct perf_event *event, int flags) {
    emu_read(event);
    event->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
}

static int emu_add(struct perf_event *event, int flags) {
    if (!is_fixed(event)) {
        if (this_cpu_read(in_use) == general_counters())
            return -EAGAIN; /* the perf core then multiplexes */
        this_cpu_inc(in_use);
    }
    event->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
    if (flags & PERF_EF_START)
        emu_start(event, 0);
    return 0;
}

static void emu_del(struct perf_event *event, int flags) {
    emu_stop(event, 0);
    if (!is_fixed(event))
        this_cpu_dec(in_use);
}

static int emu_event_init(struct perf_event *event) {
    if (event->attr.type != PERF_TYPE_RAW && event->attr.type != PERF_TYPE_HARDWARE)
        return -ENOENT;
    event->hw.config = sources(&event->attr);
    return event->attr.type == PERF_TYPE_HARDWARE && !event->hw.config ? -ENOENT : 0;
}

static ssize_t event_show(struct device *dev, struct device_attribute *attr, char *page) {
    return sysfs_emit(page, amd ? "config:0-7,32-35\n" : "config:0-7\n");
}

static DEVICE_ATTR_RO(event);
PMU_FORMAT_ATTR(umask, "config:8-15");
PMU_FORMAT_ATTR(offcore_rsp, "config1:0-63");
static struct attribute *formats[4] = { &dev_attr_event.attr, &format_attr_umask.attr };
static const struct attribute_group format_group = { .name = "format", .attrs = formats };
static const struct attribute_group *groups[] = { &format_group, NULL };

static struct pmu emu_pmu = {
    .module = THIS_MODULE,
    .task_ctx_nr = perf_hw_context,
    .capabilities = PERF_PMU_CAP_NO_INTERRUPT,
    .attr_groups = groups,
    .event_init = emu_event_init,
    .add = emu_add,
    .del = emu_del,
    .start = emu_start,
    .stop = emu_stop,
    .read = emu_read,
};

/* The model's controls are files in /sys/module/emupmu/parameters. Each one's argument is its offset. */
static int control_set(const char *text, const struct kernel_param *param) {
    return model ? kstrtouint(text, 10, (void *) model + (size_t) param->arg) : -ENODEV;
}

static int control_get(char *page, const struct kernel_param *param) {
    return model ? sysfs_emit(page, "%u\n", *(unsigned *) ((void *) model + (size_t) param->arg)) : -ENODEV;
}

static const struct kernel_param_ops control_ops = { .set = control_set, .get = control_get };
module_param_cb(running, &control_ops, (void *) offsetof(struct model, running), 0644);
module_param_cb(ticks, &control_ops, (void *) offsetof(struct model, ticks), 0644);
module_param_cb(attached, &control_ops, (void *) offsetof(struct model, attached), 0444);

static int __init emu_init(void) {
    struct pci_dev *ivshmem = pci_get_device(0x1af4, 0x1110, NULL);

    if (!ivshmem || pci_enable_device(ivshmem))
        return -ENODEV;
    amd = boot_cpu_data.x86_vendor == X86_VENDOR_AMD;
    if (!amd)
        formats[2] = &format_attr_offcore_rsp.attr;
    model = memremap(pci_resource_start(ivshmem, 2), sizeof(*model), MEMREMAP_WB);
    return model ? perf_pmu_register(&emu_pmu, "cpu", PERF_TYPE_RAW) : -ENOMEM;
}
module_init(emu_init);
MODULE_DESCRIPTION("Core PMU backed by the coherence plugin");
MODULE_LICENSE("Dual MIT/GPL");
