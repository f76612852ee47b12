#include "base/fileio.h"
#include "client/report/report-input.h"
#include "client/term/progress.h"
#include "sim/simulation.h"

typedef struct Tape {
    FILE *file;
    size_t lines;
    bool skip_header;
} Tape;

static int on_line(void *userdata, const char *line) {
    Tape *tape = userdata;

    if (!tape->skip_header)
        fputs(line, tape->file);
    tape->skip_header = false;
    tape->lines++;
    return 0;
}

static void record_simulation(const Scenario *scenario, Tape *tape) {
    _cleanup_(simulation_freep) Simulation *sim = simulation_new(scenario);
    uint64_t interval_usec = scenario->config->limits.interval_usec;
    int level = log_get_level();

    /* What a simulated daemon logs would read as news of this machine. */
    log_set_level(LOG_CRIT);
    sim->on_record = on_line;
    sim->userdata = tape;
    for (uint64_t usec = 0; usec <= scenario->duration_usec; usec += interval_usec) {
        size_t before = tape->lines;

        simulation_run(sim, usec);
        progress_show("Simulating", (double) usec / (double) scenario->duration_usec);

        /* A recording ends with its daemon, but the story goes on with the next. */
        if (tape->lines == before && sim->engine) {
            engine_record_end(sim->engine, tape);
            engine_record(sim->engine, on_line, tape);
            tape->skip_header = tape->lines > 0;
        }
    }
    progress_clear();
    log_set_level(level);
}

int report_run_scenario(const Scenario *scenario, ReportSource *source, Timeline *t, char **ret_error) {
    _cleanup_(fclosep) FILE *file = tmpfile();
    Tape tape = { .file = file };

    if (!file)
        return error_set(ret_error, -errno, "cannot make a temporary file: %m");
    record_simulation(scenario, &tape);
    if (fflush(file) != 0 || ferror(file) || fseek(file, 0, SEEK_SET) < 0)
        return error_set(ret_error, -EIO, "cannot write a temporary file in " P_tmpdir);
    return report_read_recording(file, source, t, ret_error);
}
