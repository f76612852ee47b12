#include <fcntl.h>
#include <hwloc.h>

#include "base/fileio.h"
#include "host/topology/machine.h"

DEFINE_CLEANUP(hwloc_topology_t, hwloc_topology_destroy)

/* NOLINTBEGIN(bugprone-macro-parentheses): declares a variable. */
#define OBJECT_FOREACH(obj, machine, type)                                       \
    for (hwloc_obj_t obj = hwloc_get_next_obj_by_type(machine, type, NULL); obj; \
         obj = hwloc_get_next_obj_by_type(machine, type, obj))
/* NOLINTEND(bugprone-macro-parentheses) */

/* hwloc gives a node without CPUs those of a neighbour, or of the whole machine. Without sysfs, such a node is
 * recognised by its subtype, or because another node is closer to the same CPUs, or as close and has a lower id. */
static bool looks_cpuless(hwloc_topology_t machine, hwloc_obj_t node) {
    if (hwloc_bitmap_iszero(node->cpuset) || (node->subtype && !streq(node->subtype, "DRAM")))
        return true;

    OBJECT_FOREACH(other, machine, HWLOC_OBJ_NUMANODE)
        if (!hwloc_bitmap_iszero(other->cpuset) && hwloc_bitmap_isincluded(other->cpuset, node->cpuset) &&
            (other->os_index < node->os_index || !hwloc_bitmap_isequal(other->cpuset, node->cpuset)))
            return true;
    return false;
}

static void add_domain(Topology *t, hwloc_topology_t machine, DomainKind kind, hwloc_const_bitmap_t cpus) {
    _cleanup_bitmap_ hwloc_bitmap_t mems = bitmap_new();

    hwloc_cpuset_to_nodeset(machine, cpus, mems);
    topology_add_domain(t, kind, cpus, mems);
}

/* The mean distance between the nodes of two sockets; 0 if the firmware gives none. */
static double socket_distance(const struct hwloc_distances_s *matrix, hwloc_obj_t a, hwloc_obj_t b) {
    double sum = 0, n = 0;

    for (unsigned i = 0; matrix && i < matrix->nbobjs; i++)
        for (unsigned j = 0; j < matrix->nbobjs; j++)
            if (hwloc_bitmap_intersects(matrix->objs[i]->cpuset, a->cpuset) &&
                hwloc_bitmap_intersects(matrix->objs[j]->cpuset, b->cpuset)) {
                sum += (double) matrix->values[i * matrix->nbobjs + j];
                n++;
            }
    return n > 0 ? sum / n : 0;
}

/* With three sockets or more, each socket is paired with its nearest neighbours. The limit of three partners keeps the
 * pairs few. */
static void add_socket_pairs(Topology *t, hwloc_topology_t machine) {
    _cleanup_bitmap_ hwloc_bitmap_t cpus = bitmap_new();
    unsigned n = (unsigned) MAX(hwloc_get_nbobjs_by_type(machine, HWLOC_OBJ_PACKAGE), 0), n_matrices = 1;
    _cleanup_free_ double *distances = xcalloc(n, sizeof(*distances));
    struct hwloc_distances_s *matrix = NULL;

    if (n < 3)
        return;
    (void) hwloc_distances_get_by_type(machine, HWLOC_OBJ_NUMANODE, &n_matrices, &matrix,
                                       HWLOC_DISTANCES_KIND_MEANS_LATENCY, 0);

    OBJECT_FOREACH(a, machine, HWLOC_OBJ_PACKAGE) {
        double nearest = (double) UINT64_MAX;
        unsigned partners = 0;

        OBJECT_FOREACH(b, machine, HWLOC_OBJ_PACKAGE) {
            distances[b->logical_index] = socket_distance(matrix, a, b);
            if (b != a)
                nearest = MIN(nearest, distances[b->logical_index]);
        }
        for (unsigned step = 1; step < n && partners < 3; step++) {
            hwloc_obj_t b = hwloc_get_obj_by_type(machine, HWLOC_OBJ_PACKAGE, (a->logical_index + step) % n);

            if (distances[b->logical_index] > nearest || !hwloc_bitmap_intersects(a->cpuset, t->cpus) ||
                !hwloc_bitmap_intersects(b->cpuset, t->cpus))
                continue;
            hwloc_bitmap_or(cpus, a->cpuset, b->cpuset);
            add_domain(t, machine, DOMAIN_SOCKET_PAIR, cpus);
            partners++;
        }
    }

    if (matrix)
        hwloc_distances_release(machine, matrix);
}

/* `isolated` and `has_cpu` are sysfs's lists, or NULL. */
static Topology *convert(hwloc_topology_t machine, hwloc_const_bitmap_t isolated, hwloc_const_bitmap_t has_cpu) {
    Topology *t = topology_new();
    bool sized = hwloc_get_root_obj(machine)->total_memory > 0;

    hwloc_bitmap_copy(t->cpus, hwloc_topology_get_topology_cpuset(machine));
    if (isolated)
        hwloc_bitmap_andnot(t->cpus, t->cpus, isolated);

    OBJECT_FOREACH(node, machine, HWLOC_OBJ_NUMANODE) {
        if (sized && node->attr->numanode.local_memory == 0)
            continue;
        hwloc_bitmap_set(t->mems, node->os_index);
        if (has_cpu ? !hwloc_bitmap_isset(has_cpu, node->os_index) : looks_cpuless(machine, node))
            hwloc_bitmap_set(t->cpuless_mems, node->os_index);
    }

    OBJECT_FOREACH(core, machine, hwloc_get_nbobjs_by_type(machine, HWLOC_OBJ_CORE) > 0 ? HWLOC_OBJ_CORE : HWLOC_OBJ_PU)
        topology_add_core(t, core->cpuset);

    OBJECT_FOREACH(socket, machine, HWLOC_OBJ_PACKAGE)
        add_domain(t, machine, DOMAIN_SOCKET, socket->cpuset);
    OBJECT_FOREACH(node, machine, HWLOC_OBJ_NUMANODE)
        if (!hwloc_bitmap_isset(t->cpuless_mems, node->os_index))
            add_domain(t, machine, DOMAIN_NODE, node->cpuset);
    OBJECT_FOREACH(cache, machine, HWLOC_OBJ_L3CACHE)
        add_domain(t, machine, DOMAIN_L3, cache->cpuset);
    add_socket_pairs(t, machine);
    return t;
}

static hwloc_topology_t machine_new(void) {
    hwloc_topology_t machine = NULL;

    (void) hwloc_topology_init(&machine);
    (void) hwloc_topology_set_flags(allocated(machine), HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    return machine;
}

int machine_load(const char *root, Topology **ret, char **ret_error) {
    _cleanup_close_ int root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    _cleanup_bitmap_ hwloc_bitmap_t isolated = NULL, has_cpu = NULL;
    _cleanup_(hwloc_topology_destroyp) hwloc_topology_t machine = machine_new();

    /* hwloc takes another root only from the environment, which is safe to change only before workers use it. */
    if (!streq(root, "/") && !streq_ptr(getenv("HWLOC_FSROOT"), root))
        (void) setenv("HWLOC_FSROOT", root, 1);
    /* The x86 back end would run on every CPU in turn, isolated ones too, to learn what sysfs already says. */
    (void) hwloc_topology_set_components(machine, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    if (hwloc_topology_load(machine) < 0)
        return error_set(ret_error, -EIO, "hwloc cannot read this machine's topology");

    (void) read_bitmap_at(root_fd, "sys/devices/system/cpu/isolated", &isolated);
    (void) read_bitmap_at(root_fd, "sys/devices/system/node/has_cpu", &has_cpu);
    *ret = convert(machine, isolated, has_cpu);
    return 0;
}

int machine_load_input(const char *input, Topology **ret, char **ret_error) {
    _cleanup_(hwloc_topology_destroyp) hwloc_topology_t machine = machine_new();

    if (access(input, F_OK) == 0 || strchr(input, '/') || endswith(input, ".xml")) {
        if (access(input, R_OK) < 0)
            return error_set(ret_error, -errno, "cannot read %s: %m", input);
        if (hwloc_topology_set_xml(machine, input) < 0 || hwloc_topology_load(machine) < 0)
            return error_set(ret_error, -EINVAL,
                             "%s is not a topology that hwloc " HWLOC_VERSION " can read; write one with "
                             "'lstopo FILE.xml', adding '--export-xml-flags v2' under hwloc 3",
                             input);
    } else if (hwloc_topology_set_synthetic(machine, input) < 0 || hwloc_topology_load(machine) < 0)
        return error_set(ret_error, -EINVAL,
                         "'%s' is neither a file nor a synthetic topology such as 'pack:2 [numa] l3:1 core:8 pu:2'",
                         input);

    *ret = convert(machine, NULL, NULL);
    return 0;
}
