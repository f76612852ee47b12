#include <getopt.h>
#include <stdio.h>
#include <sysexits.h>

#include "base/log.h"
#include "daemon/manager.h"

#define EXIT_USAGE 2
#define CARRY_ON (-1)

static void print_help(void) {
    printf("huddled [OPTIONS...]\n\n"
           "Move services whose threads share memory onto one socket, and keep them there\n"
           "if that pays. SIGHUP reloads the configuration; stopping frees every group.\n\n"
           "Options:\n"
           "  -h --help         Show this help\n"
           "     --version      Show the version\n"
           "     --config=FILE  Read FILE instead of " SYSCONFDIR "/huddle/huddle.conf\n"
           "     --dry-run      Log what would be done, and change nothing\n\n"
           "See huddled(8) for details.\n");
}

/* An exit status, or CARRY_ON. */
static int parse_arguments(int argc, char **argv, ManagerOptions *options) {
    static const struct option known[] = {
        { "help", no_argument, NULL, 'h' },
        { "version", no_argument, NULL, 'V' },
        { "config", required_argument, NULL, 'c' },
        { "dry-run", no_argument, NULL, 'n' },
        { 0 },
    };
    int c;

    while ((c = getopt_long(argc, argv, "h", known, NULL)) >= 0)
        switch (c) {
        case 'h':
            print_help();
            return EXIT_SUCCESS;
        case 'V':
            puts("huddled " PACKAGE_VERSION);
            return EXIT_SUCCESS;
        case 'c':
            options->config_file = optarg;
            break;
        case 'n':
            options->dry_run = true;
            break;
        default:
            log_error("See 'huddled --help'.");
            return EXIT_USAGE;
        }

    if (optind < argc) {
        log_error("Unexpected argument '%s'. Use huddlectl for commands, and --config=FILE for a configuration file.",
                  argv[optind]);
        return EXIT_USAGE;
    }
    return CARRY_ON;
}

int main(int argc, char **argv) {
    ManagerOptions options = { .root = getenv("HUDDLE_ROOT") ?: "/" };
    _cleanup_(manager_freep) Manager *m = NULL;
    int status, r;

    log_open();
    status = parse_arguments(argc, argv, &options);
    if (status != CARRY_ON)
        return status;

    manager_block_signals();
    log_start_queue();

    /* A service that has failed cannot say why in its metrics. Someone who runs us by hand sees the exit status. */
    options.stay_up = getenv("NOTIFY_SOCKET") && !options.dry_run;

    r = manager_new(&options, &m);
    if (r < 0)
        return r == -EINVAL ? EX_CONFIG : EXIT_FAILURE;

    return manager_run(m) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
