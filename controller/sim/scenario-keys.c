#include "sim/scenario-keys.h"

static int parse_set(_unused_ const Option *option, const char *text, void *field, char **ret_error) {
    _cleanup_bitmap_ hwloc_bitmap_t set = NULL;

    if (bitmap_parse(text, &set) < 0)
        return error_set(ret_error, -EINVAL, "'%s' is not a list such as 0-3,8", text);
    bitmap_assign(field, set);
    return 0;
}

static char *format_set(_unused_ const Option *option, const void *field) {
    return bitmap_format(*(const hwloc_bitmap_t *) field);
}

static void clear_set(void *field) {
    bitmap_assign(field, NULL);
}

static const OptionType type_set = {
    .size = sizeof(hwloc_bitmap_t), .parse = parse_set, .format = format_set, .clear = clear_set
};

static const char *const processor_names[N_PROCESSORS] = {
    [PROCESSOR_INTEL] = "intel",
    [PROCESSOR_EPYC] = "epyc",
    [PROCESSOR_ZEN2] = "zen2",
    [PROCESSOR_NEOVERSE] = "neoverse",
};

static const char *const kind_names[N_WORKLOAD_KINDS] = {
    [WORKLOAD_CLOSED_LOOP] = "closed-loop",
    [WORKLOAD_FIXED_RATE] = "fixed-rate",
    [WORKLOAD_SPINNING] = "spinning",
    [WORKLOAD_IDLE_POLLING] = "idle-polling",
    [WORKLOAD_BANDWIDTH_BOUND] = "bandwidth-bound",
};

const char *const action_names[N_ACTIONS] = {
    [ACTION_SET_RUNTIME] = "set-runtime",
    [ACTION_SET_PERSISTENT] = "set-persistent",
    [ACTION_EDIT_UNIT] = "edit-unit",
    [ACTION_ADD_DROPIN] = "add-drop-in",
    [ACTION_WRITE_CPUSET] = "write-cpuset",
    [ACTION_RESTART_UNIT] = "restart-unit",
    [ACTION_RELOAD] = "daemon-reload",
    [ACTION_OFFLINE] = "offline",
    [ACTION_ONLINE] = "online",
    [ACTION_RESTART_DAEMON] = "restart-huddled",
    [ACTION_KILL_DAEMON] = "kill-huddled",
    [ACTION_CHANGE_KERNEL] = "change-kernel",
    [ACTION_RELEASE] = "release",
    [ACTION_RESUME] = "resume",
};

#define RANGE(value, low, high) .fallback = (value), .min = (low), .max = (high)
#define TIME(value) RANGE(value, "0", "7d")

static const Option host_options[] = {
    { "Host", "Topology", &type_string, OPTION_FIELD(Scenario, topology_input),
      .fallback = "pack:2 [numa] l3:1 core:8 pu:2" },
    { "Host", "Processor", &type_enum, OPTION_FIELD(Scenario, processor), OPTION_NAMES(processor_names) },
    { "Host", "Counters", &type_boolean, OPTION_FIELD(Scenario, counters), .fallback = "yes" },
    { "Host", "EmptiesCpusets", &type_boolean, OPTION_FIELD(Scenario, empties_cpusets) },
    { "Host", "NodeMemory", &type_size, OPTION_FIELD(Scenario, node_bytes), RANGE("64G", "1M", "64T") },
    { "Host", "Bandwidth", &type_size, OPTION_FIELD(Scenario, bandwidth_bytes), RANGE("80G", "1G", "64T") },
    { "Host", "PageMoveRate", &type_size, OPTION_FIELD(Scenario, page_move_bytes), RANGE("512M", "1M", "1T") },
    { "Host", "SMTYield", &type_percent, OPTION_FIELD(Scenario, smt_yield), RANGE("25%", "0", "100%") },
    { "Host", "Noise", &type_percent, OPTION_FIELD(Scenario, noise), RANGE("10%", "0", "30%") },
    { "Host", "LastingNoise", &type_percent, OPTION_FIELD(Scenario, lasting_noise), RANGE("0", "0", "30%") },
    { "Host", "LastingSec", &type_duration, OPTION_FIELD(Scenario, lasting_usec), RANGE("10s", "1s", "7d") },
    { "Host", "Drift", &type_percent, OPTION_FIELD(Scenario, drift), RANGE("0", "0", "90%") },
    { "Host", "SpreadSec", &type_duration, OPTION_FIELD(Scenario, spread_usec), TIME("3s") },
    { "Host", "WarmUpSec", &type_duration, OPTION_FIELD(Scenario, warm_up_usec), TIME("1s") },
    { "Host", "LatencySec", &type_duration, OPTION_FIELD(Scenario, latency_usec), RANGE("20ms", "0", "1min") },
    { "Host", "DurationSec", &type_duration, OPTION_FIELD(Scenario, duration_usec), RANGE("10min", "1s", "7d") },
    { "Host", "Seed", &type_count, OPTION_FIELD(Scenario, seed), .fallback = "1" },
    { "Host", "ParentCPUs", &type_set, OPTION_FIELD(Scenario, parent_cpus) },
    { "Host", "ParentMemoryNodes", &type_set, OPTION_FIELD(Scenario, parent_mems) },
    { "Host", "IsolatedCPUs", &type_set, OPTION_FIELD(Scenario, isolated_cpus) },
    { "Host", "PartitionCPUs", &type_set, OPTION_FIELD(Scenario, partition_cpus) },
};

static const Option workload_options[] = {
    { "Workload", "Kind", &type_enum, OPTION_FIELD(Workload, kind), OPTION_NAMES(kind_names) },
    { "Workload", "StartSec", &type_duration, OPTION_FIELD(Workload, start_usec), TIME("0") },
    { "Workload", "RunSec", &type_duration, OPTION_FIELD(Workload, run_usec), TIME("0") },
    { "Workload", "EverySec", &type_duration, OPTION_FIELD(Workload, every_usec), TIME("0") },
    { "Workload", "TurnoverSec", &type_duration, OPTION_FIELD(Workload, turnover_usec), TIME("30min") },
    { "Workload", "ProgressSec", &type_duration, OPTION_FIELD(Workload, progress_usec), TIME("0") },
    { "Workload", "HugePages", &type_size, OPTION_FIELD(Workload, huge_bytes), RANGE("0", "0", "64T") },
    { "Workload", "Partners", &type_name, OPTION_FIELD(Workload, partners) },
    { "Workload", "Obstacle", &type_string, OPTION_FIELD(Workload, obstacle) },
    { "Workload", "CPUAffinity", &type_set, OPTION_FIELD(Workload, affinity) },
    { "Workload", "AllowedCPUs", &type_set, OPTION_FIELD(Workload, allowed_cpus) },
    { "Workload", "AllowedMemoryNodes", &type_set, OPTION_FIELD(Workload, allowed_mems) },
    { "Workload", "StartingNodes", &type_set, OPTION_FIELD(Workload, starting_nodes) },
};

static const Option phase_options[] = {
    { "Phase", "AtSec", &type_duration, OPTION_FIELD(Phase, at_usec), TIME("0") },
    { "Phase", "Threads", &type_count, OPTION_FIELD(Phase, threads), RANGE("4", "0", "100000") },
    { "Phase", "Load", &type_decimal, OPTION_FIELD(Phase, load), RANGE("2", "0", "100000") },
    { "Phase", "Sharing", &type_decimal, OPTION_FIELD(Phase, sharing), RANGE("0", "0", "100") },
    { "Phase", "PartnerSharing", &type_decimal, OPTION_FIELD(Phase, partner_sharing), RANGE("0", "0", "100") },
    { "Phase", "ReadShare", &type_percent, OPTION_FIELD(Phase, read_share), RANGE("40%", "0", "100%") },
    { "Phase", "Stall", &type_percent, OPTION_FIELD(Phase, stall), RANGE("100%", "0", "100%") },
    { "Phase", "Misses", &type_decimal, OPTION_FIELD(Phase, misses), RANGE("0.5", "0", "100") },
    { "Phase", "CrowdedMisses", &type_decimal, OPTION_FIELD(Phase, crowded_misses), RANGE("0", "0", "100") },
    { "Phase", "CrowdedLatency", &type_percent, OPTION_FIELD(Phase, crowded_latency), RANGE("0", "0", "10000%") },
    { "Phase", "EvictedMisses", &type_decimal, OPTION_FIELD(Phase, evicted_misses), RANGE("0", "0", "100") },
    { "Phase", "PrivateShare", &type_percent, OPTION_FIELD(Phase, private_share), RANGE("70%", "0", "100%") },
    { "Phase", "Memory", &type_size, OPTION_FIELD(Phase, memory_bytes), RANGE("1G", "1M", "64T") },
    { "Phase", "GrowthRate", &type_size, OPTION_FIELD(Phase, growth_bytes), RANGE("1G", "1K", "1T") },
    { "Phase", "CPUQuota", &type_percent, OPTION_FIELD(Phase, cpu_quota), RANGE("0", "0", "1000000%") },
    { "Phase", "Counted", &type_percent, OPTION_FIELD(Phase, counted), RANGE("100%", "0", "100%") },
    { "Phase", "Frozen", &type_boolean, OPTION_FIELD(Phase, frozen) },
    { "Phase", "Burst", &type_decimal, OPTION_FIELD(Phase, burst), RANGE("1", "0", "100") },
    { "Phase", "BurstSec", &type_duration, OPTION_FIELD(Phase, burst_usec), TIME("10s") },
    { "Phase", "BurstEverySec", &type_duration, OPTION_FIELD(Phase, burst_every_usec), RANGE("2min", "1s", "7d") },
    { "Phase", "CycleSec", &type_duration, OPTION_FIELD(Phase, cycle_usec), RANGE("15s", "2s", "7d") },
    { "Phase", "SpeedDip", &type_percent, OPTION_FIELD(Phase, speed_dip), RANGE("0", "0", "90%") },
    { "Phase", "LoadDip", &type_percent, OPTION_FIELD(Phase, load_dip), RANGE("0", "0", "90%") },
};

static const Option incident_options[] = {
    { "Event", "AtSec", &type_duration, OPTION_FIELD(Incident, at_usec), TIME("0") },
    { "Event", "EverySec", &type_duration, OPTION_FIELD(Incident, every_usec), TIME("0") },
    { "Event", "ForSec", &type_duration, OPTION_FIELD(Incident, for_usec), TIME("0") },
    { "Event", "Do", &type_enum, OPTION_FIELD(Incident, action), OPTION_NAMES(action_names) },
    { "Event", "CPUs", &type_set, OPTION_FIELD(Incident, cpus) },
    { "Event", "MemoryNodes", &type_set, OPTION_FIELD(Incident, mems) },
};

const OptionTable scenario_host_table = { host_options, ELEMENTSOF(host_options) };
const OptionTable workload_table = { workload_options, ELEMENTSOF(workload_options) };
const OptionTable phase_table = { phase_options, ELEMENTSOF(phase_options) };
const OptionTable incident_table = { incident_options, ELEMENTSOF(incident_options) };
