/* From the words of a command line to a verb's exit status. */
#pragma once

/* Parses the command line, runs the verb, and returns the exit status of huddlectl. */
int command_line_run(int argc, char *argv[]);
