#include "base/fileio.h"
#include "client/report/report-input.h"
#include "client/term/progress.h"
#include "sim/simulation.h"

typedef struct RecordingFile {
    FILE *file;
    size_t lines;     /* received so far */
    bool skip_header; /* the next line is the header of a resumed recording */
} RecordingFile;

static int on_line(void *userdata, const char *line) {
    RecordingFile *output = userdata;

    if (!output->skip_header)
        fputs(line, output->file);
    output->skip_header = false;
    output->lines++;
    return 0;
}

static void record_simulation(const Scenario *scenario, RecordingFile *output) {
    _cleanup_(simulation_freep) Simulation *sim = simulation_new(scenario);
    uint64_t interval_usec = scenario->config->limits.interval_usec;
    int level = log_get_level();

    /* The simulated daemon's log could be mistaken for messages about this machine. */
    log_set_level(LOG_CRIT);
    sim->on_record = on_line;
    sim->userdata = output;
    for (uint64_t usec = 0; usec <= scenario->duration_usec; usec += interval_usec) {
        size_t before = output->lines;

        simulation_run(sim, usec);
        progress_show("Simulating", (double) usec / (double) scenario->duration_usec);

        /* A recording ends when the scenario restarts the daemon, so it is resumed with the new engine. */
        if (output->lines == before && sim->engine) {
            engine_record_end(sim->engine, output);
            engine_record(sim->engine, on_line, output);
            output->skip_header = output->lines > 0;
        }
    }
    progress_clear();
    log_set_level(level);
}

int report_run_scenario(const Scenario *scenario, ReportSource *source, Timeline *t, char **ret_error) {
    _cleanup_(fclosep) FILE *file = tmpfile();
    _cleanup_(source_clear) Source input = { 0 };
    RecordingFile output = { .file = file };
    int r;

    if (!file)
        return error_set(ret_error, -errno, "cannot make a temporary file: %m");
    record_simulation(scenario, &output);
    if (fflush(file) != 0 || ferror(file) || fseek(file, 0, SEEK_SET) < 0)
        return error_set(ret_error, -EIO, "cannot write a temporary file in " P_tmpdir);

    input.file = TAKE_PTR(file);
    r = recording_open(input.file, &input.recording, ret_error);
    return r < 0 ? r : report_read(&input, NULL, source, t, ret_error);
}
