/* Any unit file gives no annotation, a good one, or a bad one that refuses this unit and no other. */
#include "config/resolve.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_(config_freep) Config *config = config_new();
    _cleanup_(annotation_freep) Annotation *annotation = NULL;
    _cleanup_(resolution_clear) Resolution unit = { 0 };
    _cleanup_(strings_clear) Strings values = { 0 };

    annotation_parse(&annotation, "a.slice", (const char *) data, size);
    unit = resolve_cgroup(config, "/a.slice", annotation, NULL);
    _cleanup_(resolution_clear) Resolution child = resolve_cgroup(config, "/a.slice/b.service", NULL, &unit);

    if (!annotation)
        assert(unit.role == ROLE_NONE);
    else if (annotation->error)
        assert(unit.role == ROLE_REFUSED && startswith(annotation->error, "a.slice:"));
    assert(child.role == (unit.role == ROLE_PARENT ? ROLE_GROUP : ROLE_NONE));

    unit_text_values((const char *) data, size, NULL, "AllowedCPUs", &values);
    VECTOR_FOREACH(value, values)
        assert(!strpbrk(*value, "\r\n"));
    return 0;
}
