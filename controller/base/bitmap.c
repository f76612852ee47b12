#include <ctype.h>

#include "base/bitmap.h"

#define SEPARATORS ", \t\r\n"

hwloc_bitmap_t bitmap_new(void) {
    return allocated(hwloc_bitmap_alloc());
}

hwloc_bitmap_t bitmap_dup(hwloc_const_bitmap_t set) {
    return set ? allocated(hwloc_bitmap_dup(set)) : NULL;
}

hwloc_bitmap_t bitmap_intersection(hwloc_const_bitmap_t a, hwloc_const_bitmap_t b) {
    hwloc_bitmap_t both = bitmap_new();

    hwloc_bitmap_and(both, a, b);
    return both;
}

void bitmap_assign(hwloc_bitmap_t *p, hwloc_const_bitmap_t set) {
    hwloc_bitmap_t copy;

    if (bitmap_equal(*p, set))
        return;
    copy = bitmap_dup(set);
    hwloc_bitmap_free(*p);
    *p = copy;
}

bool bitmap_equal(hwloc_const_bitmap_t a, hwloc_const_bitmap_t b) {
    return a && b ? hwloc_bitmap_isequal(a, b) : a == b;
}

static int parse_id(const char **p, unsigned *ret) {
    unsigned long id;
    char *end;

    if (!isdigit((unsigned char) **p))
        return -EINVAL;
    id = strtoul(*p, &end, 10);
    if (id >= BITMAP_ID_LIMIT)
        return -EINVAL;

    *p = end;
    *ret = (unsigned) id;
    return 0;
}

/* hwloc_bitmap_list_sscanf() is of no use here. It reads "010" as octal and "3-" as endless, and allocates for any id.
 */
int bitmap_parse(const char *text, hwloc_bitmap_t *ret) {
    _cleanup_bitmap_ hwloc_bitmap_t set = bitmap_new();

    for (const char *p = text + strspn(text, SEPARATORS); *p; p += strspn(p, SEPARATORS)) {
        unsigned first, last;

        if (parse_id(&p, &first) < 0)
            return -EINVAL;
        last = first;
        if (*p == '-') {
            p++;
            if (parse_id(&p, &last) < 0 || last < first)
                return -EINVAL;
        }
        hwloc_bitmap_set_range(set, first, (int) last);
    }

    *ret = TAKE_PTR(set);
    return 0;
}

char *bitmap_format(hwloc_const_bitmap_t set) {
    char *text;

    if (!set)
        return xstrdup("");
    return allocated(hwloc_bitmap_list_asprintf(&text, set) < 0 ? NULL : text);
}
