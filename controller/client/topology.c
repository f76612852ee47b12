#include "client/topology.h"
#include "client/term/table.h"
#include "client/verb.h"
#include "host/topology/machine.h"

static size_t count_cores(const Topology *t, hwloc_const_bitmap_t cpus) {
    size_t n = 0;

    VECTOR_FOREACH(core, t->cores)
        n += hwloc_bitmap_intersects(*core, cpus) != 0;
    return n;
}

json_t *topology_document(const Topology *t) {
    json_t *domains = json_array();

    for (DomainKind kind = DOMAIN_SOCKET; kind < N_DOMAIN_KINDS; kind++)
        VECTOR_FOREACH(d, t->domains)
            if (d->kind == kind)
                (void) json_array_append_new(domains,
                                             json_pack("{ss so so sI sf}", "kind", domain_kind_names[kind], "cpus",
                                                       json_bitmap(d->cpus), "mems", json_bitmap(d->mems), "cores",
                                                       (json_int_t) count_cores(t, d->cpus), "capacity", d->capacity));

    return json_pack("{so so so so sb}", "domains", domains, "cpus", json_bitmap(t->cpus), "mems", json_bitmap(t->mems),
                     "cpuless_mems", json_bitmap(t->cpuless_mems), "placeable", topology_has_choice(t));
}

void topology_render(const Output *out, const json_t *document) {
    static const Column columns[] = {
        { "DOMAIN", FIT_KEEP, false }, { "CORES", FIT_KEEP, true }, { "CAPACITY", FIT_OPTIONAL, true },
        { "NODES", FIT_NAME, false },  { "CPUS", FIT_WRAP, false },
    };
    _cleanup_(table_freep) Table *t = table_new(columns, ELEMENTSOF(columns));
    const char *cpuless = field_text(document, "cpuless_mems");
    const json_t *domain;
    size_t i;

    json_array_foreach(json_object_get(document, "domains"), i, domain) {
        const char *mems = field_text(domain, "mems");

        table_add(t, COLOR_NONE, "%s", field_text(domain, "kind"));
        table_add(t, COLOR_NONE, "%g", field_figure(domain, "cores"));
        table_add(t, COLOR_NONE, "%.2f", field_figure(domain, "capacity"));
        table_add(t, COLOR_NONE, "%s", mems[0] != '\0' ? mems : "-");
        table_add(t, COLOR_NONE, "%s", field_text(domain, "cpus"));
    }
    table_print(t, out);

    fputc('\n', out->file);
    output_paragraph(out, 0,
                     "CAPACITY is how many busy threads a domain has room for: 1 for each core, and %g for each "
                     "further SMT thread of a core.",
                     SMT_SIBLING_WORTH);
    if (cpuless[0] != '\0')
        output_paragraph(out, 0, "Memory nodes without CPUs, whose pages are never moved: %s.", cpuless);
    if (!json_is_true(json_object_get(document, "placeable")))
        output_paragraph(out, 0, "This machine is a single domain, so Huddle has nothing to place.");
}

static int run(const Invocation *call) {
    const char *input = invocation_option(call, "input");
    _cleanup_(topology_freep) Topology *t = NULL;
    _cleanup_json_ json_t *document = NULL;
    _cleanup_free_ char *error = NULL;
    int r;

    r = input ? machine_load_input(input, &t, &error) : machine_load("/", &t, &error);
    if (r < 0)
        return log_error_errno(r, "Cannot load the topology: %s.", error);

    document = topology_document(t);
    invocation_print(call, document, topology_render);
    return 0;
}

const Verb verb_topology = {
    .name = "topology",
    .summary = "Show the domains that a group can be placed in",
    .description = "Show the sockets, NUMA nodes and L3 caches of this machine or another, and, with three sockets or more, the pairs of neighbouring sockets. Offline and isolated CPUs are left out. Needs no daemon.",
    .options = {
        { "input", "MACHINE", "Show another machine: an hwloc XML file or a synthetic description" },
    },
    .examples = {
        { "topology --input db1.xml", "Show a machine on which 'lstopo db1.xml' was run" },
        { "topology --input 'pack:2 [numa] l3:4 core:8 pu:2'", "Show two sockets with four L3 caches each" },
    },
    .run = run,
};
