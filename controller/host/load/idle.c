#include <ctype.h>
#include <fcntl.h>
#include <math.h>

#include "base/fileio.h"
#include "host/load/idle.h"

#define FIRST_TEXT_SIZE (16 * KIB)
#define TEXT_LIMIT (16 * MIB)

/* Fields of a CPU's line. A CPU that waits for I/O is idle too. */
enum {
    FIELD_IDLE = 4,
    FIELD_IOWAIT = 5,
};

void idle_times_clear(IdleTimes *t) {
    closep(&t->fd);
    free(t->text.items);
    free(t->cpus.items);
    *t = IDLE_TIMES_NEW;
}

/* Returns the text, or NULL. The kernel formats the whole file for each read, so the buffer grows until one is
 * enough. */
static const char *read_text(IdleTimes *t, int root_fd) {
    if (t->fd < 0)
        t->fd = openat(root_fd, "proc/stat", O_RDONLY | O_CLOEXEC);

    for (t->text.n = MAX(t->text.n, FIRST_TEXT_SIZE); t->fd >= 0 && t->text.n <= TEXT_LIMIT; t->text.n *= 2) {
        ssize_t size = pread(t->fd, VECTOR_RESERVE(t->text, t->text.n), t->text.n, 0);

        if (size < 0)
            return NULL;
        if ((size_t) size < t->text.n) {
            t->text.items[size] = '\0';
            return t->text.items;
        }
    }
    return NULL;
}

/* `at` follows the "cpu" of a line. */
static void take_line(IdleTimes *t, const char *at, double span_ticks) {
    char *end;
    unsigned long id = strtoul(at, &end, 10);
    uint64_t ticks = 0;
    CpuIdle *cpu;

    if (id >= BITMAP_ID_LIMIT)
        return;
    for (unsigned field = 1; field <= FIELD_IOWAIT; field++) {
        if (*end != ' ')
            return;
        if (field >= FIELD_IDLE)
            ticks += strtoull(end, &end, 10);
        else
            end += 1 + strcspn(end + 1, " \n");
    }

    while (t->cpus.n <= id)
        VECTOR_PUSH(t->cpus, (CpuIdle){ 0 });
    cpu = &t->cpus.items[id];
    /* The sum of the two fields can fall a little, because the kernel shifts time between them. */
    cpu->share = cpu->reading > 0 && cpu->reading + 1 == t->n_readings && span_ticks > 0
                     ? ((double) ticks - (double) cpu->ticks) / span_ticks
                     : (double) NAN;
    cpu->ticks = ticks;
    cpu->reading = t->n_readings;
}

void idle_times_read(IdleTimes *t, int root_fd, uint64_t now_usec) {
    double span_ticks = usec_to_sec(now_usec - t->read_usec) * (double) sysconf(_SC_CLK_TCK);
    const char *line = read_text(t, root_fd);

    t->n_readings++;
    t->read_usec = now_usec;
    for (const char *at; line && (at = startswith(line, "cpu")) && (line = strchr(line, '\n')); line++)
        if (isdigit((unsigned char) *at))
            take_line(t, at, span_ticks);
}

double idle_times_sum(const IdleTimes *t, hwloc_const_bitmap_t cpus) {
    double sum = 0;

    BITMAP_FOREACH(id, cpus)
        sum += id < t->cpus.n && t->cpus.items[id].reading == t->n_readings ? t->cpus.items[id].share : (double) NAN;
    return sum < 0 ? 0 : sum;
}
