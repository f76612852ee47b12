#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/fileio.h"
#include "base/log.h"
#include "base/text.h"
#include "client/opt-in/drop-in.h"
#include "config/value.h"
#include "host/cgroup/cgroup-name.h"

#define STEM_MAX 160

/* The number of an LXC guest is a process id, which can reach 4194304. */
#define GUEST_DIGITS_MAX 7

/* The part of a drop-in's name that identifies the candidate. A name that had to be altered gets a hash, to keep it
 * unique. */
static char *stem_of(const Candidate *c) {
    size_t offset, digits = libvirt_guest_number(c->name, &offset);
    _cleanup_free_ char *name = xasprintf("%.*s%s", (int) offset, c->name, c->name + offset + digits);
    _cleanup_free_ char *plain = allocated(strndup(name, STEM_MAX));

    for (char *p = plain; *p; p++)
        if (!isascii(*p) || (!isalnum((unsigned char) *p) && !strchr("-_.:@", *p)))
            *p = '_';
    return streq(plain, name) ? TAKE_PTR(plain) : xasprintf("%s-%016" PRIx64, plain, hash_text(HASH_SEED, name));
}

void opt_in_clear(OptIn *o) {
    for (size_t i = 0; i < ELEMENTSOF(o->paths); i++) {
        free(o->paths[i]);
        free(o->before[i]);
    }
    *o = (OptIn){ 0 };
}

int opt_in_open(const char *root, const Candidate *c, OptIn *ret, char **ret_error) {
    _cleanup_free_ char *stem = stem_of(c);
    OptIn o = { 0 };

    for (size_t runtime = 0; runtime < ELEMENTSOF(o.paths); runtime++) {
        int r;

        o.paths[runtime] = xasprintf("%s%s/zz-%s-%s.conf", root, config_dropin_directory(runtime),
                                     runtime ? "runtime" : "manage", stem);
        r = read_file_at(AT_FDCWD, o.paths[runtime], READER_FILE_LIMIT, &o.before[runtime], NULL);
        if (r < 0 && r != -ENOENT) {
            r = error_set(ret_error, r, "Cannot read %s: %m.", o.paths[runtime]);
            opt_in_clear(&o);
            return r;
        }
    }

    *ret = o;
    return 0;
}

static void append_key(char **text, const char *key, const char *value) {
    const char *quote = value_quote(value);

    string_replace(text, xasprintf("%s%s=%s%s%s\n", *text, key, quote, value, quote));
}

char *opt_in_text(const Candidate *c, const Layer *layer) {
    char *text = xstrdup("# Written by huddlectl manage or unmanage, which rewrite this file.\n[Group]\n");
    size_t offset, digits = libvirt_guest_number(candidate_match(c), &offset);
    _cleanup_free_ char *number = xstrdup("");

    if (digits == 0)
        append_key(&text, "Match", candidate_match(c));

    /* A "*" for the number would also match another guest whose name ends in this one's. */
    for (size_t i = 0; digits > 0 && i < GUEST_DIGITS_MAX; i++) {
        _cleanup_free_ char *glob = NULL;

        string_replace(&number, xasprintf("%s[0-9]", number));
        glob = xasprintf("%.*s%s%s", (int) offset, c->cgroup, number, c->cgroup + offset + digits);
        append_key(&text, "Match", glob);
    }

    for (size_t i = 0; i < N_SETTINGS; i++)
        if (layer->origins[i]) {
            _cleanup_free_ char *value = option_format(&settings_table.options[i], &layer->settings);

            append_key(&text, settings_table.options[i].key, value);
        }
    return text;
}

static int write_or_remove(const char *path, const char *text) {
    _cleanup_free_ char *directory = allocated(strndup(path, (size_t) (strrchr(path, '/') - path)));
    mode_t mask;
    int r;

    if (!text)
        return access(path, F_OK) < 0 || unlink(path) >= 0 ? 0 : -errno;

    /* Anyone may run `huddlectl config`, whatever root's umask is. */
    mask = umask(022);
    r = mkdir_parents(directory, 0755);
    if (r >= 0)
        r = write_file_atomic(path, text);
    umask(mask);
    return r;
}

/* With NULL: whether there is no such file. */
static bool file_holds(const char *path, const char *text) {
    _cleanup_free_ char *now = NULL;

    (void) read_file_at(AT_FDCWD, path, READER_FILE_LIMIT, &now, NULL);
    return streq_ptr(now, text);
}

static int change_file(const char *path, const char *text, char **ret_error) {
    int r = file_holds(path, text) ? 0 : write_or_remove(path, text);

    if (r < 0)
        return error_set(ret_error, r, "Cannot %s %s: %m.%s", text ? "write" : "remove", path,
                         r == -EACCES ? " Run this command as root." : "");
    return 0;
}

int opt_in_write(const OptIn *o, bool runtime, const char *text, char **ret_error) {
    int r = change_file(o->paths[runtime], text, ret_error);

    return r < 0 || runtime ? r : change_file(o->paths[true], NULL, ret_error);
}

static int on_entry(const Entry *entry, void *userdata, char **ret_error) {
    return entry->key && !strcaseeq(entry->key, "Match") ? layer_assign(userdata, NULL, entry, ret_error) : 0;
}

static void unset(Layer *layer, Setting row) {
    string_replace(&layer->origins[row], NULL);
}

/* The settings of one drop-in, less the Policy=off of an `unmanage`. */
static int read_earlier(const OptIn *o, bool runtime, Layer *layer, char **ret_error) {
    const char *text = o->before[runtime];
    int r = text ? reader_parse(o->paths[runtime], text, strlen(text), on_entry, layer, ret_error) : 0;

    if (r < 0)
        return error_set(ret_error, r, "%s Correct that file, or start afresh with --reset.", *ret_error);
    if (layer->settings.policy == POLICY_OFF)
        unset(layer, SETTING_POLICY);
    return 0;
}

static bool same_setting(const Layer *a, const Layer *b, Setting row) {
    _cleanup_free_ char *x = option_format(&settings_table.options[row], &a->settings);
    _cleanup_free_ char *y = option_format(&settings_table.options[row], &b->settings);

    return a->origins[row] && b->origins[row] && streq(x, y);
}

static int write_layer(const char *path, const Candidate *c, const Layer *layer, char **ret_error) {
    _cleanup_free_ char *text = NULL;

    for (Setting row = 0; row < N_SETTINGS && !text; row++)
        if (layer->origins[row])
            text = opt_in_text(c, layer);
    return change_file(path, text, ret_error);
}

int opt_in_amend(const OptIn *o, const Candidate *c, const Amendment *a, char **ret_error) {
    _cleanup_(layer_clear) Layer persistent = { 0 }, runtime = { 0 };
    Layer *target = a->runtime ? &runtime : &persistent, *other = a->runtime ? &persistent : &runtime;
    int r = 0;

    if (a->runtime || !a->reset)
        r = read_earlier(o, false, &persistent, ret_error);
    if (r >= 0 && !a->reset)
        r = read_earlier(o, true, &runtime, ret_error);
    if (r < 0)
        return r;

    for (Setting row = 0; row < N_SETTINGS; row++)
        if (a->layer.origins[row] || a->unset[row]) {
            unset(target, row);
            unset(&runtime, row);
        }
    layer_apply(target, &a->layer);

    if (!target->origins[SETTING_POLICY] && !(a->runtime && persistent.origins[SETTING_POLICY])) {
        target->settings.policy = other->origins[SETTING_POLICY] ? other->settings.policy : POLICY_AUTO;
        target->origins[SETTING_POLICY] = xstrdup("default");
    }

    if (!a->runtime) {
        for (Setting row = 0; row < N_SETTINGS; row++)
            if (same_setting(&persistent, &runtime, row))
                unset(&runtime, row);
        r = write_layer(o->paths[false], c, &persistent, ret_error);
    }
    return r < 0 ? r : write_layer(o->paths[true], c, &runtime, ret_error);
}

bool opt_in_changed(const OptIn *o) {
    return !file_holds(o->paths[false], o->before[false]) || !file_holds(o->paths[true], o->before[true]);
}

void opt_in_revert(const OptIn *o) {
    for (size_t i = 0; i < ELEMENTSOF(o->paths); i++) {
        _cleanup_free_ char *error = NULL;

        if (change_file(o->paths[i], o->before[i], &error) < 0)
            log_error("%s", error);
    }
}
