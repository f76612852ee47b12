#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "base/fileio.h"
#include "client/term/output.h"
#include "client/term/screen.h"

/* ENTER switches to the alternate screen, hides the cursor and turns wrapping off. LEAVE undoes all three. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"

static void take(const Screen *s) {
    struct termios mode = s->saved;

    mode.c_lflag &= ~(tcflag_t) (ICANON | ECHO);
    mode.c_cc[VMIN] = 1;
    mode.c_cc[VTIME] = 0;
    (void) tcsetattr(STDIN_FILENO, TCSANOW, &mode);
    fputs(ENTER, stdout);
}

static void give_back(const Screen *s) {
    fputs(LEAVE, stdout);
    (void) fflush(stdout);
    (void) tcsetattr(STDIN_FILENO, TCSAFLUSH, &s->saved);
}

int screen_open(Screen *s) {
    static const int wanted[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGWINCH, SIGTSTP };
    sigset_t signals;

    if (tcgetattr(STDIN_FILENO, &s->saved) < 0)
        return -errno;

    (void) sigemptyset(&signals);
    ARRAY_FOREACH(number, wanted)
        (void) sigaddset(&signals, *number);
    s->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
    if (s->signal_fd < 0)
        return -errno;
    (void) sigprocmask(SIG_BLOCK, &signals, NULL);

    /* A frame that arrives in one piece does not flicker. */
    (void) setvbuf(stdout, NULL, _IOFBF, 0);
    s->open = true;
    take(s);
    return 0;
}

void screen_close(Screen *s) {
    if (!s->open)
        return;
    give_back(s);
    closep(&s->signal_fd);
    s->open = false;
}

void screen_size(unsigned *ret_columns, unsigned *ret_rows) {
    struct winsize size = { 0 };

    (void) ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    *ret_columns = size.ws_col > 0 ? size.ws_col : OUTPUT_COLUMNS;
    *ret_rows = size.ws_row > 0 ? size.ws_row : 24;
}

void screen_draw(const char *text, unsigned rows) {
    for (unsigned row = 1; row <= rows; row++) {
        size_t length = strcspn(text, "\n");

        /* Erasing after a full line would take its last character. */
        printf("\033[%uH\033[K%.*s", row, (int) length, text);
        text += length + (text[length] == '\n');
    }
    (void) fflush(stdout);
}

static ScreenEvent read_signal(const Screen *s) {
    struct signalfd_siginfo info;

    if (read(s->signal_fd, &info, sizeof(info)) != sizeof(info))
        return SCREEN_QUIT;
    if (info.ssi_signo != SIGTSTP)
        return info.ssi_signo == SIGWINCH ? SCREEN_REDRAW : SCREEN_QUIT;

    give_back(s);
    (void) raise(SIGSTOP);
    take(s);
    return SCREEN_REDRAW;
}

/* An arrow key is a sequence that ends in a capital, so one byte at a time is enough. */
static ScreenEvent read_key(void) {
    char key;

    if (read(STDIN_FILENO, &key, 1) != 1 || key == 'q' || key == 'Q')
        return SCREEN_QUIT;
    if (key == 'k' || key == 'A')
        return SCREEN_UP;
    return key == 'j' || key == 'B' ? SCREEN_DOWN : SCREEN_REDRAW;
}

ScreenEvent screen_wait(Screen *s, uint64_t until_usec) {
    struct pollfd fds[] = { { .fd = s->signal_fd, .events = POLLIN }, { .fd = STDIN_FILENO, .events = POLLIN } };
    uint64_t left_usec = until_usec - MIN(until_usec, clock_usec(CLOCK_MONOTONIC));
    int n = poll(fds, ELEMENTSOF(fds), (int) MIN(left_usec / USEC_PER_MSEC, INT_MAX));

    if (n < 0)
        return errno == EINTR ? SCREEN_REDRAW : SCREEN_QUIT;
    if (n == 0)
        return SCREEN_TIMEOUT;
    return fds[0].revents ? read_signal(s) : read_key();
}
