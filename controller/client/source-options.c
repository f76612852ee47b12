#include <sys/stat.h>

#include "base/clock.h"
#include "client/configuration.h"
#include "client/source-options.h"
#include "history/directory.h"

bool invocation_has_period(const Invocation *call) {
    return invocation_option(call, "since") || invocation_option(call, "until");
}

static int parse_period(const Invocation *call, Period *ret) {
    const char *since = invocation_option(call, "since"), *until = invocation_option(call, "until");
    uint64_t now_usec = clock_usec(CLOCK_REALTIME);
    _cleanup_free_ char *error = NULL;

    *ret = (Period){ 0, now_usec };
    if (since && period_parse_time(since, now_usec, &ret->since_usec, &error) < 0)
        return usage_error(call, "--since: %s", error);
    if (until && period_parse_time(until, now_usec, &ret->until_usec, &error) < 0)
        return usage_error(call, "--until: %s", error);
    if (ret->since_usec >= ret->until_usec)
        return usage_error(call,
                           "--since is %s, which is not before %s. For last night, write it like 'yesterday 22:00'.",
                           format_clock(ret->since_usec, "%F %T").text, until ? "--until" : "now");
    return 0;
}

static int open_history(const Invocation *call, const char *path, Source *source) {
    _cleanup_free_ char *own = xasprintf("%s" HISTORY_PATH, configuration_root()), *error = NULL;
    Period period;
    int r;

    r = parse_period(call, &period);
    if (r < 0)
        return r;

    /* A directory that is named may come from a host with another clock. */
    if (path && !invocation_option(call, "until"))
        period.until_usec = UINT64_MAX;

    source->name = xstrdup(path ?: own);
    r = history_reader_open(source->name, period, &source->history, &error);
    if (r == -ENODATA && path)
        return log_error_errno(-EISDIR, "Cannot read %s: %m, and holds no history.", path);
    return r < 0 ? log_error_errno(r, "%s: %s.", source->name, error) : 0;
}

int invocation_open_source(const Invocation *call, const char *path, Source *source, char **ret_error) {
    struct stat st;
    int r;

    if (!path && !invocation_has_period(call))
        return usage_error(call, "Name a file, or give --since to read the history.");
    if (!path || (stat(path, &st) >= 0 && S_ISDIR(st.st_mode)))
        return open_history(call, path, source);
    if (invocation_has_period(call))
        return usage_error(call, "--since and --until are for the history, and %s is no directory of one.", path);

    source->name = xstrdup(streq(path, "-") ? "standard input" : path);
    if (!streq(path, "-") && !(source->file = fopen(path, "re")))
        return log_error_errno(-errno, "Cannot read %s: %m", path);

    r = recording_open(source->file ?: stdin, &source->recording, ret_error);
    return r < 0 && r != -EMEDIUMTYPE ? log_error_errno(r, "%s: %s.", source->name, *ret_error) : r;
}
