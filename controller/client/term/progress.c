#include <sys/ioctl.h>
#include <unistd.h>

#include "client/term/output.h"
#include "client/term/progress.h"

static int shown_percent = -1;

void progress_show(const char *label, double done) {
    static const char full[] = "##############################";
    double share = done > 0 ? MIN(done, 1) : 0;
    int percent = (int) (100 * share), columns = OUTPUT_COLUMNS, width;
    struct winsize size;

    if (percent == shown_percent || !terminal_is_capable(STDERR_FILENO))
        return;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
        columns = size.ws_col;

    /* A line that wraps could not be drawn over. Brackets, the percentage and a spare column take nine. */
    width = MIN((int) strlen(full), columns / 3);
    fprintf(stderr, "\r%.*s [%-*.*s] %3d%%\033[K", MAX(columns - width - 9, 0), label, width, (int) (share * width),
            full, percent);
    shown_percent = percent;
}

void progress_clear(void) {
    if (shown_percent >= 0)
        fputs("\r\033[K", stderr);
    shown_percent = -1;
}
