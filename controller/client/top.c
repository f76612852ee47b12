#include <fcntl.h>
#include <langinfo.h>
#include <locale.h>

#include "base/clock.h"
#include "base/fileio.h"
#include "client/connection.h"
#include "client/term/screen.h"
#include "client/verb.h"
#include "client/view/top-view.h"

/* /proc/stat counts in hundredths of a second, so a shorter span gives a coarse figure. */
#define SHORTEST_SPAN_USEC (500 * USEC_PER_MSEC)

/* No key is handled during a call to the daemon, so a call must not take long. */
#define CALL_TIMEOUT_USEC (5 * USEC_PER_SEC)

static bool locale_is_utf8(void) {
    locale_t locale = newlocale(LC_CTYPE_MASK, "", (locale_t) 0);
    bool utf8 = locale && streq(nl_langinfo_l(CODESET, locale), "UTF-8");

    if (locale)
        freelocale(locale);
    return utf8;
}

static int refresh(TopView *view, sd_bus *bus) {
    _cleanup_json_ json_t *status = NULL;
    _cleanup_free_ char *proc_stat = NULL;
    int r;

    r = connection_get_status(bus, &status);
    if (r < 0)
        return r;
    r = read_file_at(AT_FDCWD, "/proc/stat", 16 * MIB, &proc_stat, NULL);
    if (r < 0)
        (void) log_debug_errno(r, "Cannot read /proc/stat, leaving out the load of the domains: %m");
    top_view_update(view, status, proc_stat);
    return 0;
}

static void draw(TopView *view) {
    _cleanup_free_ char *frame = NULL;
    Output out = output_stdout();
    unsigned rows;
    size_t size;

    screen_size(&out.columns, &rows);
    out.file = allocated(open_memstream(&frame, &size));
    top_view_render(view, &out, rows);
    (void) fclose(out.file);
    screen_draw(allocated(frame), rows);
}

static uint64_t interval_usec(const TopView *view) {
    double sec = field_figure(view->status, "interval_sec");

    return sec > 0 ? MAX((uint64_t) (MIN(sec, 5) * (double) USEC_PER_SEC), SHORTEST_SPAN_USEC) : USEC_PER_SEC;
}

static int run_live(TopView *view, sd_bus *bus) {
    _cleanup_(screen_close) Screen screen = { 0 };
    uint64_t due_usec = clock_usec(CLOCK_MONOTONIC) + SHORTEST_SPAN_USEC;
    int level = log_get_level(), r;

    r = screen_open(&screen);
    if (r < 0)
        return log_error_errno(r, "Cannot set up the terminal: %m");

    /* The daemon may be restarting. The title says so, and a message would spoil the screen. */
    log_set_level(LOG_CRIT);
    (void) sd_bus_set_method_call_timeout(bus, CALL_TIMEOUT_USEC);

    for (ScreenEvent event = SCREEN_REDRAW; event != SCREEN_QUIT && !ferror(stdout);
         event = screen_wait(&screen, due_usec)) {
        if (event == SCREEN_TIMEOUT) {
            r = refresh(view, bus);
            view->stale = r < 0;
            due_usec = clock_usec(CLOCK_MONOTONIC) + interval_usec(view);
        } else if (event == SCREEN_DOWN)
            view->scroll++;
        else if (event == SCREEN_UP && view->scroll > 0)
            view->scroll--;
        draw(view);
    }

    log_set_level(level);
    return 0;
}

static int run(const Invocation *call) {
    _cleanup_(top_view_clear) TopView view = { .utf8 = locale_is_utf8() };
    _cleanup_bus_ sd_bus *bus = NULL;
    Output out = output_stdout();
    int r;

    r = connection_open(&bus);
    if (r < 0)
        return r;
    r = refresh(&view, bus);
    if (r < 0)
        return r;
    if (!call->json && terminal_is_capable(STDOUT_FILENO) && isatty(STDIN_FILENO))
        return run_live(&view, bus);

    (void) usleep(SHORTEST_SPAN_USEC);
    r = refresh(&view, bus);
    if (r < 0)
        return r;
    if (call->json)
        output_json(stdout, view.status);
    else
        top_view_render(&view, &out, 0);
    return 0;
}

const Verb verb_top = {
    .name = "top",
    .summary = "Watch domains and groups live",
    .description = "Show the load of each domain and a short history of each group's remote rate, updated as often as "
                   "the daemon measures. The arrow keys scroll and q quits.\n\n"
                   "CAPACITY is how many busy threads a domain has room for; see 'huddlectl topology'. PLACED is how many CPUs the groups that Huddle has put there keep busy, and BUSY how many all work does.\n\n"
                   "Without a terminal, or with --json, it measures for half a second, prints once and ends.",
    .examples = {
        { "top", "Watch until q is pressed" },
        { "top --json | jq '.domains[].busy_cpus'", "Get the load of each domain" },
    },
    .run = run,
};
