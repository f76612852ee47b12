/* Usage: bench-history SCENARIO DIRECTORY
 * Leaves in DIRECTORY the history that the daemon would have kept of the scenario. */
#include "base/log.h"
#include "history/directory.h"
#include "sim/simulation.h"

static int append(void *directory, const Chunk *chunk) {
    int r = history_directory_append(directory, chunk);

    return r < 0 ? log_error_errno(r, "Cannot write the history: %m") : 0;
}

int main(int argc, char **argv) {
    _cleanup_(history_directory_freep) HistoryDirectory *directory = NULL;
    _cleanup_(scenario_freep) Scenario *scenario = NULL;
    _cleanup_(simulation_freep) Simulation *sim = NULL;
    _cleanup_free_ char *error = NULL;

    if (argc != 3 || scenario_load(argv[1], &scenario, &error) < 0) {
        log_error("%s", error ?: "Usage: bench-history SCENARIO DIRECTORY");
        return EXIT_FAILURE;
    }

    log_set_level(LOG_ERR);
    directory = history_directory_new(argv[2]);
    sim = simulation_new(scenario);
    sim->on_history = append;
    sim->userdata = directory;
    simulation_run(sim, scenario->duration_usec);
    return simulation_shut_down(sim) ? EXIT_SUCCESS : EXIT_FAILURE;
}
