/* Prints how many bytes a client takes: see ../README.md. It loads the library itself, so that the
 * library's own pages count. */
#include <dlfcn.h>
#include <ferrymq.h>
#include <threads.h>

#include "workload.h"

#define CALL(name, ...)                                                                            \
    require(((__typeof__(name) *)dlsym(library, #name))(__VA_ARGS__, &error) == FERRY_OK,          \
            error.message)

enum { BODY_SIZE = 64 << 10 };

static void *library;
static ferry_error error;

static long peak_bytes(void) {
    char line[256];
    long kib = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (status != NULL && fgets(line, sizeof line, status) != NULL) {
        sscanf(line, "VmHWM: %ld", &kib);
    }
    require(kib > 0, "cannot read /proc/self/status");
    fclose(status);
    return kib << 10;
}

static void pause_ms(long ms) { thrd_sleep(&(struct timespec){.tv_nsec = ms * 1000000}, NULL); }

static void send_all(ferry_client client, const char *queue, int count) {
    static const char body[BODY_SIZE];
    ferry_producer producer;
    CALL(ferry_producer_create, client, queue, 0, &producer);
    ferry_record record = {.body = {.type = FERRY_TYPE_BYTES, .data = body, .len = sizeof body}};
    for (int i = 0; i < count; i++) {
        CALL(ferry_producer_send_record, producer, &record);
    }
    CALL(ferry_producer_flush, producer, -1);
}

static void receive_slowly(ferry_client client, const char *queue, int count) {
    ferry_consumer consumer;
    CALL(ferry_consumer_create, client, queue, 0, &consumer);
    for (int i = 0; i < count; i++) {
        ferry_message message;
        size_t length;
        CALL(ferry_consumer_receive, consumer, -1, &message);
        CALL(ferry_message_body_length, message, &length);
        require(length == BODY_SIZE, "a body has changed");
        CALL(ferry_message_ack, message);
        CALL(ferry_close, message, -1);
        if (i % (count / 2) == 0) {
            pause_ms(300);
        }
    }
}

static void idle(ferry_client client, const char *queue) {
    ferry_handle link;
    CALL(ferry_producer_create, client, queue, 0, &link);
    CALL(ferry_consumer_create, client, queue, 0, &link);
    pause_ms(100);
}

int main(int argc, char **argv) {
    require(argc == 6, "usage: memory LIBRARY idle|send|receive URL QUEUE COUNT");
    const char *part = argv[2], *queue = argv[4];
    long before = peak_bytes();
    library = dlopen(argv[1], RTLD_NOW);
    require(library != NULL, "cannot load the library");
    ferry_client client;
    CALL(ferry_client_create, argv[3], 0, &client);
    if (strcmp(part, "idle") == 0) {
        idle(client, queue);
        printf("%ld\n", peak_bytes() - before);
    } else {
        (strcmp(part, "send") == 0 ? send_all : receive_slowly)(client, queue, atoi(argv[5]));
        printf("%ld\n", peak_bytes());
    }
    CALL(ferry_close, client, -1);
    return 0;
}
