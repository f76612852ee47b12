/* Any file is either refused with its name and line, or gives a configuration that resolves a tree consistently. */
#include "config/resolve.h"
#include "fuzz.h"

static const char *const chain[] = { "/", "/a.slice", "/a.slice/b.slice", "/a.slice/b.slice/c.service" };

static void descend(const Config *config, size_t depth, const Resolution *parent) {
    _cleanup_(resolution_clear) Resolution r = resolve_cgroup(config, chain[depth], NULL, parent);
    _cleanup_json_ json_t *settings = layer_to_json(&r.layer);

    assert(json_object_size(settings) == N_SETTINGS);
    assert((r.role == ROLE_REFUSED) == (r.problem != NULL));
    if (r.role == ROLE_GROUP)
        assert(parent && !parent->outer && r.layer.settings.release_below < r.layer.settings.consolidate_above);
    if (r.role != ROLE_NONE && parent)
        assert(resolve_looks_below(config, chain[depth - 1], parent));

    if (depth + 1 < ELEMENTSOF(chain))
        descend(config, depth + 1, &r);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_(config_freep) Config *config = NULL;
    _cleanup_free_ char *error = NULL;

    if (config_parse("huddle.conf", (const char *) data, size, &config, &error) < 0) {
        assert(error && strstr(error, "huddle.conf:"));
        return 0;
    }

    (void) config_set_cpu(config, 1, 0.2, "this CPU", &error);
    descend(config, 0, NULL);
    return 0;
}
