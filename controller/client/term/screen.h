/* The whole terminal, for a live view. */
#pragma once

#include <termios.h>

#include "base/macro.h"

typedef enum ScreenEvent {
    SCREEN_TIMEOUT,
    SCREEN_REDRAW,
    SCREEN_UP,
    SCREEN_DOWN,
    SCREEN_QUIT,
} ScreenEvent;

typedef struct Screen {
    bool open;
    int signal_fd;        /* receives the signals that end, suspend or resize the view */
    struct termios saved; /* the terminal's mode before screen_open() */
} Screen;

/* Takes the terminal over until screen_close(), which accepts a zeroed Screen. A signal to end becomes SCREEN_QUIT,
 * and Ctrl-Z gives the terminal back while the process is stopped. */
int screen_open(Screen *s);
void screen_close(Screen *s);

void screen_size(unsigned *ret_columns, unsigned *ret_rows);

/* Replaces what is shown with as many of the lines as fit. */
void screen_draw(const char *text, unsigned rows);

/* Waits for a key, a signal or a time on CLOCK_MONOTONIC. */
ScreenEvent screen_wait(Screen *s, uint64_t until_usec);
