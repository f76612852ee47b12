/* Usage: helpers LIST...
 * Starts a sleeping thread for each comma-separated list of CPUs, pins it there, and prints the thread's id. After
 * SIGUSR1 one of them spins. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static pthread_barrier_t pinned;
static sem_t go;

static void *help(void *list) {
    cpu_set_t cpus = { 0 };

    for (char *rest = list; rest;)
        CPU_SET(strtoul(strsep(&rest, ","), NULL, 10), &cpus);
    if (sched_setaffinity(0, sizeof cpus, &cpus) < 0)
        err(EXIT_FAILURE, "cannot pin a thread");
    dprintf(STDOUT_FILENO, "%d\n", gettid());

    pthread_barrier_wait(&pinned);
    sem_wait(&go);
    for (;;)
        ;
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t thread;
    sigset_t signals;
    int received;

    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    pthread_barrier_init(&pinned, NULL, 2);
    sem_init(&go, 0, 0);

    for (int i = 1; i < argc; i++) {
        if (pthread_create(&thread, NULL, help, argv[i]) != 0)
            errx(EXIT_FAILURE, "cannot start a thread");
        pthread_barrier_wait(&pinned);
    }

    sigwait(&signals, &received);
    sem_post(&go);
    return pause();
}
