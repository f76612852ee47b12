/* The sorted keys form a trie: those with a common prefix lie side by side. A lookup follows every branch that fits the
 * path so far, one byte at a time, and then has glob.c test the few globs that it has reached. */
#include "config/glob-index.h"
#include "config/glob.h"

/* The wildcards of a key. Every other byte stands for itself. */
#define ANY_IN_COMPONENT '\1'
#define ANY_COMPONENTS '\2'

/* A node of the trie: the keys from `first` up to `end`, which share their first `depth` bytes. */
typedef struct Prefix {
    size_t first, end, depth;
} Prefix;

typedef VECTOR(Prefix) Prefixes;

/* The length of the wildcard at `p`, or 0. Everything from a "[" to the component's last "]" counts as one, so that the
 * index need not parse bracket expressions. */
static size_t wildcard_length(const char *p) {
    const char *last = *p == '[' ? memrchr(p, ']', strcspn(p, "/")) : NULL;

    if (last)
        return (size_t) (last - p) + 1;
    if (*p == '[')
        return strcspn(p, "/");
    return *p == '*' || *p == '?' || *p == ANY_IN_COMPONENT || *p == ANY_COMPONENTS;
}

static char *make_key(const char *glob) {
    char *key = xcalloc(strlen(glob) + 1, 1);
    size_t n = 0;

    for (const char *p = glob; *p;) {
        const char *rest = startswith(p, "/**");
        size_t length = wildcard_length(p);

        if (rest && (*rest == '/' || *rest == '\0')) {
            key[n++] = ANY_COMPONENTS;
            p = rest;
        } else if (length > 0) {
            if (n == 0 || key[n - 1] != ANY_IN_COMPONENT)
                key[n++] = ANY_IN_COMPONENT;
            p += length;
        } else
            key[n++] = *p++;
    }
    return key;
}

void glob_index_clear(GlobIndex *index) {
    VECTOR_FOREACH(entry, *index)
        free(entry->key);
    free(index->items);
    *index = (GlobIndex){ 0 };
}

void glob_index_add(GlobIndex *index, const char *glob, size_t owner) {
    VECTOR_PUSH(*index, (IndexedGlob){ make_key(glob), glob, owner });
}

static int compare_keys(const void *a, const void *b) {
    return strcmp(((const IndexedGlob *) a)->key, ((const IndexedGlob *) b)->key);
}

void glob_index_sort(GlobIndex *index) {
    VECTOR_SORT(*index, compare_keys);
}

static unsigned key_byte(const GlobIndex *index, size_t i, size_t depth) {
    return (unsigned char) index->items[i].key[depth];
}

/* The first key of the prefix whose next byte is at least `byte`, or its end. */
static size_t lower_bound(const GlobIndex *index, Prefix p, unsigned byte) {
    if (key_byte(index, p.first, p.depth) >= byte)
        return p.first;
    if (key_byte(index, p.end - 1, p.depth) < byte)
        return p.end;

    while (p.first < p.end) {
        size_t middle = (p.first + p.end) / 2;

        if (key_byte(index, middle, p.depth) < byte)
            p.first = middle + 1;
        else
            p.end = middle;
    }
    return p.first;
}

static Prefix extend(const GlobIndex *index, Prefix p, unsigned char byte) {
    return (Prefix){ lower_bound(index, p, byte), lower_bound(index, p, byte + 1U), p.depth + 1 };
}

/* Adds a prefix if any key has it, and then the wildcards that follow it, since those may match nothing. */
static void reach(const GlobIndex *index, Prefix p, Prefixes *reached) {
    static const unsigned char wildcards[] = { ANY_IN_COMPONENT, ANY_COMPONENTS };
    size_t i = reached->n;

    if (p.first < p.end)
        VECTOR_PUSH(*reached, p);
    for (; i < reached->n; i++)
        ARRAY_FOREACH(wildcard, wildcards) {
            Prefix longer = extend(index, reached->items[i], *wildcard);

            if (longer.first < longer.end)
                VECTOR_PUSH(*reached, longer);
        }
}

static int compare_sizes(const void *a, const void *b) {
    size_t x = *(const size_t *) a, y = *(const size_t *) b;

    return (x > y) - (x < y);
}

static int compare_prefixes(const void *a, const void *b) {
    const Prefix *x = a, *y = b;

    return x->first != y->first ? compare_sizes(&x->first, &y->first) : compare_sizes(&x->depth, &y->depth);
}

/* Moves on by one byte of the path. A prefix can be reached in several ways, and is kept once. */
static void advance(const GlobIndex *index, Prefixes *live, Prefixes *scratch, char byte) {
    scratch->n = 0;
    VECTOR_FOREACH(p, *live) {
        unsigned last = p->depth > 0 ? key_byte(index, p->first, p->depth - 1) : 0;

        if (last == ANY_COMPONENTS || (last == ANY_IN_COMPONENT && byte != '/'))
            reach(index, *p, scratch);
        reach(index, extend(index, *p, (unsigned char) byte), scratch);
    }

    VECTOR_SORT(*scratch, compare_prefixes);
    live->n = 0;
    VECTOR_FOREACH(p, *scratch)
        if (live->n == 0 || compare_prefixes(p, &live->items[live->n - 1]) != 0)
            VECTOR_PUSH(*live, *p);
}

static void prefixes_clear(Prefixes *prefixes) {
    free(prefixes->items);
}

/* The prefixes that match all of `text`. */
static Prefixes follow(const GlobIndex *index, const char *text) {
    _cleanup_(prefixes_clear) Prefixes scratch = { 0 };
    Prefixes live = { 0 };

    reach(index, (Prefix){ .end = index->n }, &live);
    for (; *text && live.n > 0; text++)
        advance(index, &live, &scratch, *text);
    return live;
}

static void add_owners(const GlobIndex *index, const char *path, GlobOwners *owners) {
    _cleanup_(prefixes_clear) Prefixes live = follow(index, path);

    /* A key that ends with the prefix sorts before those that go on. */
    VECTOR_FOREACH(p, live)
        for (size_t i = p->first; i < p->end && key_byte(index, i, p->depth) == 0; i++)
            if (glob_matches(index->items[i].glob, path))
                VECTOR_PUSH(*owners, index->items[i].owner);
}

GlobOwners glob_index_match_any(const GlobIndex *index, const char *const *subjects, size_t n_subjects) {
    GlobOwners owners = { 0 };
    size_t n = 0;

    for (size_t i = 0; i < n_subjects; i++)
        if (subjects[i])
            add_owners(index, subjects[i], &owners);

    VECTOR_SORT(owners, compare_sizes);
    VECTOR_FOREACH(owner, owners)
        if (n == 0 || *owner != owners.items[n - 1])
            owners.items[n++] = *owner;
    owners.n = n;
    return owners;
}

void glob_owners_clear(GlobOwners *owners) {
    free(owners->items);
    *owners = (GlobOwners){ 0 };
}

bool glob_owners_contain(const GlobOwners *owners, size_t owner) {
    return owners->n > 0 && bsearch(&owner, owners->items, owners->n, sizeof(owner), compare_sizes);
}

bool glob_index_reaches_below(const GlobIndex *index, const char *path) {
    _cleanup_free_ char *directory = xasprintf("%s/", streq(path, "/") ? "" : path);
    _cleanup_(prefixes_clear) Prefixes live = follow(index, directory);

    VECTOR_FOREACH(p, live)
        for (size_t i = p->first; i < p->end; i++)
            if (glob_reaches_below(index->items[i].glob, path))
                return true;
    return false;
}
