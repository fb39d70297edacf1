/* What every C benchmark program shares: see ../README.md. */
#ifndef WORKLOAD_H
#define WORKLOAD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define REGION "eu-west"

typedef struct {
    const char *direction;
    const char *url;
    const char *queue;
    int32_t count;
    size_t size;
    int32_t window;
    int32_t warmup;
    char *body;
} workload;

/* Opens a link to `queue`, sends or receives `count` messages, and closes the
 * link. */
typedef void workload_pass(const workload *work, void *client, const char *queue, int32_t count);

/* Sends one message and receives it again, on links that are open. */
typedef void workload_trip(const workload *work, void *links, int32_t sequence);

typedef struct {
    int64_t cpu_ns;
    int64_t wall_ns;
} stopwatch;

static inline void require(bool holds, const char *otherwise) {
    if (!holds) {
        fprintf(stderr, "%s\n", otherwise);
        exit(EXIT_FAILURE);
    }
}

static inline int64_t clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline stopwatch stopwatch_start(void) {
    return (stopwatch){clock_ns(CLOCK_PROCESS_CPUTIME_ID), clock_ns(CLOCK_MONOTONIC)};
}

static inline void stopwatch_report(stopwatch start, const char *part, long long items) {
    stopwatch end = stopwatch_start();
    printf("%s %lld %lld %lld\n", part, items, (long long)(end.cpu_ns - start.cpu_ns),
           (long long)(end.wall_ns - start.wall_ns));
}

static inline workload workload_parse(int argc, char **argv) {
    require(argc == 8, "usage: PROGRAM send|receive|echo URL QUEUE COUNT SIZE WINDOW WARMUP");
    workload work = {.direction = argv[1],
                     .url = argv[2],
                     .queue = argv[3],
                     .count = atoi(argv[4]),
                     .size = (size_t)atol(argv[5]),
                     .window = atoi(argv[6]),
                     .warmup = atoi(argv[7])};
    work.body = malloc(work.size);
    require(work.body != NULL, "out of memory");
    for (size_t i = 0; i < work.size; i++) {
        work.body[i] = (char)(i % 251);
    }
    return work;
}

/* Warms up, then measures and reports the pass that the command line asked for.
 */
static inline void workload_run(const workload *work, void *client, workload_pass *send,
                                workload_pass *receive) {
    bool sending = strcmp(work->direction, "send") == 0;
    require(sending || strcmp(work->direction, "receive") == 0, "unknown direction");
    workload_pass *pass = sending ? send : receive;
    char warmup_queue[256];
    snprintf(warmup_queue, sizeof warmup_queue, "%s-warmup", work->queue);
    pass(work, client, warmup_queue, work->warmup);
    stopwatch start = stopwatch_start();
    pass(work, client, work->queue, work->count);
    stopwatch_report(start, work->direction, work->count);
}

static inline bool workload_is_echo(const workload *work) {
    return strcmp(work->direction, "echo") == 0;
}

/* Warms up, then prints how long each trip took. */
static inline void workload_echo(const workload *work, void *links, workload_trip *trip) {
    int32_t total = work->warmup + work->count;
    int64_t *times = malloc(sizeof *times * (size_t)total);
    for (int32_t sequence = 0; sequence < total; sequence++) {
        int64_t start = clock_ns(CLOCK_MONOTONIC);
        trip(work, links, sequence);
        times[sequence] = clock_ns(CLOCK_MONOTONIC) - start;
    }
    for (int32_t sequence = work->warmup; sequence < total; sequence++) {
        printf("%lld ", (long long)times[sequence]);
    }
    free(times);
}

static inline bool is_urgent(int32_t sequence) { return sequence % 2 == 0; }

/* What a receiver has read from one message. */
typedef struct {
    bool id_is_new;
    const char *body;
    size_t body_size;
    const char *region;
    size_t region_size;
    int64_t sequence;
    bool urgent;
} received;

static inline void workload_verify(const workload *work, int32_t sequence, const received *got) {
    require(got->sequence == sequence, "a message is missing, repeated or out of order");
    require(got->id_is_new, "a message has no new id");
    require(got->urgent == is_urgent(sequence) && got->region_size == strlen(REGION) &&
                memcmp(got->region, REGION, strlen(REGION)) == 0,
            "a property has changed");
    require(got->body_size == work->size && memcmp(got->body, work->body, work->size) == 0,
            "a body has changed");
}

#endif
