/* A progress bar on standard error. It shows only on a terminal. */
#pragma once

/* `done` runs from 0 to 1. */
void progress_show(const char *label, double done);

/* Erases the bar. Call this before printing or logging anything. */
void progress_clear(void);
