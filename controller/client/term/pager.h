/* A pager, chosen and set up as systemctl does it. */
#pragma once

#include <stdbool.h>

/* Sends standard output, and standard error if it is a terminal, to the pager. Without one, changes nothing. */
void pager_open(void);

/* Waits for the reader to leave. Returns whether there was a pager. */
bool pager_close(void);
