/* Preloaded into each process of the soak. It keeps malloc's bytes in use in a file named after the
 * process, which shows a leak far smaller than the resident memory could. */
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void *report(void *unused) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%d", getenv("SOAK_HEAP_FOLDER"), getpid());
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    for (ssize_t written = 0; written >= 0; sleep(1)) {
        struct mallinfo2 heap = mallinfo2();
        size_t in_use = heap.uordblks + heap.hblkhd;
        written = pwrite(file, &in_use, sizeof in_use, 0);
    }
    return unused;
}

/* The thread must not take the signals that the process waits for. */
__attribute__((constructor)) static void start(void) {
    pthread_t thread;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_create(&thread, NULL, report, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}
