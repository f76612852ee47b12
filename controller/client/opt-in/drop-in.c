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
    char *text = xstrdup("# Written by huddlectl manage or unmanage, which replace this file.\n[Group]\n");
    size_t offset, digits = libvirt_guest_number(c->cgroup, &offset);
    _cleanup_free_ char *number = xstrdup("");

    if (digits == 0)
        append_key(&text, "Match", c->cgroup);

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

static int change_file(const char *path, const char *text, char **ret_error) {
    int r = write_or_remove(path, text);

    if (r < 0)
        return error_set(ret_error, r, "Cannot %s %s: %m.%s", text ? "write" : "remove", path,
                         r == -EACCES ? " Run this command as root." : "");
    return 0;
}

int opt_in_write(const OptIn *o, bool runtime, const char *text, char **ret_error) {
    int r = change_file(o->paths[runtime], text, ret_error);

    return r < 0 || runtime ? r : change_file(o->paths[true], NULL, ret_error);
}

void opt_in_revert(const OptIn *o) {
    for (size_t i = 0; i < ELEMENTSOF(o->paths); i++) {
        _cleanup_free_ char *now = NULL, *error = NULL;

        (void) read_file_at(AT_FDCWD, o->paths[i], READER_FILE_LIMIT, &now, NULL);
        if (!streq_ptr(now, o->before[i]) && change_file(o->paths[i], o->before[i], &error) < 0)
            log_error("%s", error);
    }
}
