#pragma once

#include "config/option.h"

/* A Window, written like "Mon..Fri 09:00-12:00, Sat,Sun 22:00-06:00". */
extern const OptionType type_window;
