/* From files to a Config. */
#include <fcntl.h>
#include <search.h>
#include <sys/stat.h>

#include "base/fileio.h"
#include "base/text.h"
#include "config/config.h"
#include "config/glob.h"
#include "config/value.h"

#define MAIN_FILE "/huddle/huddle.conf"

/* Where to look for files, highest priority first. The first two are the same directory, and so are the last two,
 * unless Huddle was built for another prefix. */
static const char *const hierarchies[] = { (SYSCONFDIR), "/etc", "/run", (PREFIX "/lib"), "/usr/lib" };

/* Finds a named [Group] again. */
typedef struct GroupName {
    const char *name;
    size_t index; /* in Config.groups */
} GroupName;

typedef struct Loader {
    Config *config;
    const char *section; /* as `sections` spells it */
    GroupSection *group; /* the [Group] being read, or NULL */
    size_t n_globs;      /* in all files so far */
    void *group_names;   /* a tsearch() tree of GroupName */
} Loader;

static void loader_clear(Loader *l) {
    tdestroy(l->group_names, free);
}

static int compare_group_names(const void *a, const void *b) {
    return strcasecmp(((const GroupName *) a)->name, ((const GroupName *) b)->name);
}

static void remember_group(Loader *l) {
    GroupName *known = xcalloc(1, sizeof(*known));

    *known = (GroupName){ l->group->name, (size_t) (l->group - l->config->groups.items) };
    (void) allocated(tsearch(known, &l->group_names, compare_group_names));
}

static const char *const sections[] = { "Controller", "Thresholds", "Events", "Group" };

static int enter_group(Loader *l, const Entry *entry, const char *name, char **ret_error) {
    GroupName *const *known = tfind(&(GroupName){ .name = name }, &l->group_names, compare_group_names);

    l->section = "Group";

    /* A later file may amend a group. Within one file, a name met twice is a pasted section that was not renamed. */
    if (known) {
        GroupSection *group = &l->config->groups.items[(*known)->index];

        if (group->last_file == l->config->files.n)
            return error_set(ret_error, -EINVAL, "[Group %.64s] appears twice in this file. Rename or merge them.",
                             name);
        group->last_file = l->config->files.n;
        l->group = group;
        return 0;
    }

    if (l->config->groups.n >= CONFIG_GROUPS_LIMIT)
        return error_set(ret_error, -E2BIG,
                         "There are more than %u [Group] sections. Merge those that have the same settings.",
                         CONFIG_GROUPS_LIMIT);
    l->group = VECTOR_PUSH(
        l->config->groups,
        (GroupSection){ .name = xstrdup(name), .origin = entry_origin(entry), .last_file = l->config->files.n });
    if (*name != '\0')
        remember_group(l);
    return 0;
}

static int enter_section(Loader *l, const Entry *entry, char **ret_error) {
    const char *name = section_argument(entry->section, "Group"), *meant;

    l->group = NULL;
    if (name)
        return enter_group(l, entry, name, ret_error);

    ARRAY_FOREACH(section, sections)
        if (strcaseeq(entry->section, *section)) {
            l->section = *section;
            return 0;
        }

    if (strcaseeq(entry->section, "X-Huddle"))
        return error_set(ret_error, -EINVAL, "[X-Huddle] belongs in a unit file. Here, write [Group NAME] and Match=.");
    meant = spelling_suggest(entry->section, sections, ELEMENTSOF(sections));
    if (meant)
        return error_set(ret_error, -EINVAL, "Unknown section [%.64s]. Did you mean [%s]?", entry->section, meant);
    return error_set(ret_error, -EINVAL,
                     "Unknown section [%.64s]. Expected [Controller], [Thresholds], [Events] or [Group NAME].",
                     entry->section);
}

static int assign_glob(Loader *l, const char *key, const char *text, Strings *globs, char **ret_error) {
    char *glob;
    int r;

    if (*text == '\0') {
        strings_clear(globs);
        return 0;
    }
    if (++l->n_globs > CONFIG_GLOBS_LIMIT)
        return error_set(ret_error, -E2BIG, "There are more than %u globs. Use wildcards in place of long lists.",
                         CONFIG_GLOBS_LIMIT);

    r = glob_parse(text, &glob, ret_error);
    if (r < 0)
        return error_set(ret_error, r, "%s=: %s", key, *ret_error);
    VECTOR_PUSH(*globs, glob);
    return 0;
}

static int assign_option(const OptionTable *table, void *object, char **origins, const Entry *entry, char **ret_error) {
    int index = option_assign(table, NULL, entry->key, entry->value, object, ret_error);

    if (index < 0)
        return index;

    string_replace(&origins[index], *entry->value != '\0' ? entry_origin(entry) : NULL);
    return 0;
}

/* Looks a key up in all the tables at once, so that one in the wrong section gets a message that names the right one.
 * Gives the key's own spelling and its table, which is NULL for the keys that choose cgroups. */
static int find_key(const Loader *l, const char *key, const char **ret_key, const OptionTable **ret_table,
                    char **ret_error) {
    static const OptionTable *const tables[] = { &settings_table, &limits_table, &host_table };
    Option all[3 + N_SETTINGS + N_LIMITS + N_HOST_OPTIONS] = { { .section = "Group", .key = "Match" },
                                                               { .section = "Group", .key = "Exclude" },
                                                               { .section = "Group", .key = "MatchLabel" } };
    const OptionTable *homes[ELEMENTSOF(all)] = { NULL };
    size_t n = 3;
    int index;

    ARRAY_FOREACH(table, tables)
        for (size_t i = 0; i < (*table)->n; i++, n++) {
            all[n] = (*table)->options[i];
            homes[n] = *table;
            if (l->group && *table == &settings_table)
                all[n].section = "Group";
        }

    index = option_find(&(OptionTable){ all, n }, l->section, key, ret_error);
    if (index < 0)
        return index;

    *ret_key = all[index].key;
    *ret_table = homes[index];
    return 0;
}

static int on_entry(const Entry *entry, void *userdata, char **ret_error) {
    Loader *l = userdata;
    Config *config = l->config;
    const OptionTable *table;
    const char *key;
    int r;

    if (!entry->key)
        return enter_section(l, entry, ret_error);

    r = find_key(l, entry->key, &key, &table, ret_error);
    if (r < 0)
        return r;

    if (table == &limits_table)
        return assign_option(table, &config->limits, config->limit_origins, entry, ret_error);
    if (table == &host_table)
        return assign_option(table, config, config->host_origins, entry, ret_error);
    if (table == &settings_table)
        return layer_assign(l->group ? &l->group->layer : &config->thresholds, NULL, entry, ret_error);

    assert(l->group);
    if (streq(key, "MatchLabel")) {
        r = labels_add(&l->group->labels, entry->value, ret_error);
        return r < 0 ? error_set(ret_error, r, "%s=: %s", key, *ret_error) : 0;
    }
    return assign_glob(l, key, entry->value, streq(key, "Match") ? &l->group->match : &l->group->exclude, ret_error);
}

static int load_file(Loader *l, const char *path, char **ret_error) {
    VECTOR_PUSH(l->config->files, xstrdup(path));
    return reader_parse_file(path, on_entry, l, ret_error);
}

static const char *file_name(const char *path) {
    return strrchr(path, '/') + 1;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(file_name(*(char *const *) a), file_name(*(char *const *) b));
}

/* Adds the drop-ins of BASE.d/ that none already in `paths` masks, and keeps `paths` sorted by file name. */
static int list_dropins(const char *base, Strings *paths, char **ret_error) {
    _cleanup_free_ char *directory = xasprintf("%s.d", base);
    _cleanup_(closedirp) DIR *dir = opendir_at(AT_FDCWD, directory);
    size_t n_stronger = paths->n;

    if (!dir)
        return errno == ENOENT ? 0 : error_set(ret_error, -errno, "%s: %m.", directory);

    for (struct dirent *d; errno = 0, (d = readdir(dir));) {
        _cleanup_free_ char *path = xasprintf("%s/%s", directory, d->d_name);

        if (d->d_name[0] == '.' || !endswith(path, ".conf") ||
            (n_stronger > 0 && bsearch(&path, paths->items, n_stronger, sizeof(path), compare_names)))
            continue;
        if (paths->n >= CONFIG_FILES_LIMIT)
            return error_set(ret_error, -E2BIG, "%s: There are more than %u drop-ins. Merge some of them.", directory,
                             CONFIG_FILES_LIMIT);
        VECTOR_PUSH(*paths, TAKE_PTR(path));
    }
    if (errno != 0)
        return error_set(ret_error, -errno, "%s: %m.", directory);

    VECTOR_SORT(*paths, compare_names);
    return 0;
}

/* Finds the main file with the highest priority, if there is any, and the drop-ins of all hierarchies. */
static int list_installed(const char *root, char **ret_main, Strings *dropins, char **ret_error) {
    ARRAY_FOREACH(hierarchy, hierarchies) {
        _cleanup_free_ char *path = xasprintf("%s%s" MAIN_FILE, root, *hierarchy);
        struct stat st;
        int r;

        r = list_dropins(path, dropins, ret_error);
        if (r < 0)
            return r;

        /* A file that is unreadable, or a dangling link, must cause an error rather than give way to the next file. */
        if (!*ret_main && (lstat(path, &st) >= 0 || errno != ENOENT))
            *ret_main = TAKE_PTR(path);
    }
    return 0;
}

static int finish(Config *config, Config **ret, char **ret_error) {
    int r = config_check(config, false, ret_error);

    if (r < 0)
        return r;

    config_index_globs(config);
    *ret = config_ref(config);
    return 0;
}

/* Every file to read, in order. After a failure, `paths` holds those that were found. */
static int list_files(const char *root, const char *file, Strings *paths, char **ret_error) {
    _cleanup_(strings_clear) Strings dropins = { 0 };
    char *main_file = xstrdup(file);
    int r;

    r = file ? list_dropins(file, &dropins, ret_error)
             : list_installed(root ? root : "", &main_file, &dropins, ret_error);
    if (main_file)
        VECTOR_PUSH(*paths, main_file);
    VECTOR_FOREACH(path, dropins)
        VECTOR_PUSH(*paths, TAKE_PTR(*path));
    return r;
}

int config_load(const char *root, const char *file, Config **ret, char **ret_error) {
    _cleanup_(config_freep) Config *config = config_new();
    _cleanup_(strings_clear) Strings paths = { 0 };
    _cleanup_(loader_clear) Loader loader = { .config = config };
    int r;

    r = list_files(root, file, &paths, ret_error);
    for (size_t i = 0; r >= 0 && i < paths.n; i++)
        r = load_file(&loader, paths.items[i], ret_error);
    return r < 0 ? r : finish(config, ret, ret_error);
}

static int on_fallback_entry(const Entry *entry, void *userdata, char **ret_error) {
    if (!entry->key || !strcaseeq(entry->key, "MetricsFile"))
        return 0;
    return option_parse(&host_table.options[HOST_OPTION_METRICS_FILE], entry->value, userdata, ret_error);
}

/* Each line is parsed by itself, since the reader stops at the first error. */
static void salvage_file(Config *config, const char *path) {
    _cleanup_free_ char *text = NULL, *error = NULL;
    size_t size;

    if (reader_load(path, &text, &size, &error) < 0)
        return;

    for (char *rest = text; rest;) {
        const char *line = strsep(&rest, "\r\n");
        _cleanup_free_ char *section = strcasestr(line, "MetricsFile") ? xasprintf("[Controller]\n%s", line) : NULL;

        if (section)
            (void) reader_parse(path, section, strlen(section), on_fallback_entry, config, &error);
        string_replace(&error, NULL);
    }
}

Config *config_load_fallback(const char *root, const char *file) {
    _cleanup_(strings_clear) Strings paths = { 0 };
    _cleanup_free_ char *error = NULL;
    Config *config = config_new();

    (void) list_files(root, file, &paths, &error);
    VECTOR_FOREACH(path, paths)
        salvage_file(config, *path);
    config->is_fallback = true;
    config->history_max_bytes = UINT64_MAX; /* the default may be less than the files meant */
    config_index_globs(config);
    return config;
}

uint64_t config_fingerprint(const char *root, const char *file, size_t *ret_n_files) {
    _cleanup_(strings_clear) Strings paths = { 0 };
    _cleanup_free_ char *error = NULL;
    uint64_t hash = HASH_SEED;

    if (list_files(root, file, &paths, &error) < 0)
        hash = hash_text(hash, error);
    VECTOR_FOREACH(path, paths) {
        struct stat st = { 0 };

        (void) stat(*path, &st);
        const int64_t identity[] = { (int64_t) st.st_ino, st.st_size, st.st_ctim.tv_sec, st.st_ctim.tv_nsec };
        hash = hash_bytes(hash_text(hash, *path), identity, sizeof(identity));
    }
    *ret_n_files = paths.n;
    return hash;
}

int config_parse(const char *file, const char *text, size_t size, Config **ret, char **ret_error) {
    _cleanup_(config_freep) Config *config = config_new();
    _cleanup_(loader_clear) Loader loader = { .config = config };
    int r;

    VECTOR_PUSH(config->files, xstrdup(file));
    r = reader_parse(file, text, size, on_entry, &loader, ret_error);
    return r < 0 ? r : finish(config, ret, ret_error);
}

const char *config_dropin_directory(bool runtime) {
    return runtime ? "/run" MAIN_FILE ".d" : SYSCONFDIR MAIN_FILE ".d";
}
