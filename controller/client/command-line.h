/* From the words of a command line to a verb's exit status. */
#pragma once

int command_line_run(int argc, char *argv[]);
