/* What the two ferrymq programs share: all but how one message is built or
 * read. */
#ifndef FERRY_PASS_H
#define FERRY_PASS_H

#include <ferrymq.h>

#include "workload.h"

#define ID_ROOM 64

static ferry_error error;
/* Holds the body in hand, if that is read in place. */
static ferry_buffer lent;

static inline void check(ferry_status status) { require(status == FERRY_OK, error.message); }

static void send_one(const workload *work, ferry_producer producer, int32_t sequence);

/* Fills `got`, but for `id_is_new`, and `id`. `room` has space for a whole
 * message. */
static ferry_message receive_one(ferry_consumer consumer, char *room, size_t room_size,
                                 received *got, char id[ID_ROOM]);

static void send_pass(const workload *work, void *client, const char *queue, int32_t count) {
    ferry_producer producer;
    check(ferry_producer_create(*(ferry_client *)client, queue, 0, &producer, &error));
    for (int32_t sequence = 0; sequence < count; sequence++) {
        send_one(work, producer, sequence);
    }
    check(ferry_producer_flush(producer, -1, &error));
    check(ferry_close(producer, -1, &error));
}

typedef struct {
    ferry_producer producer;
    ferry_consumer consumer;
    char *room;
    size_t room_size;
    char ids[2][ID_ROOM];
} links;

static links open_consumer(const workload *work, ferry_client client, const char *queue) {
    /* As in the peer, one buffer serves every pass. */
    static char *room;
    links open = {.room_size = work->size + 1024};
    open.room = room = room != NULL ? room : malloc(open.room_size);
    check(ferry_consumer_create(client, queue, 0, &open.consumer, &error));
    return open;
}

static inline void consume(const workload *work, links *open, int32_t sequence) {
    received got;
    ferry_message message =
        receive_one(open->consumer, open->room, open->room_size, &got, open->ids[sequence % 2]);
    got.id_is_new = strcmp(open->ids[0], open->ids[1]) != 0;
    workload_verify(work, sequence, &got);
    check(ferry_message_ack(message, &error));
    if (lent != 0) {
        ferry_dispose(lent);
    }
    ferry_dispose(message);
}

static void receive_pass(const workload *work, void *client, const char *queue, int32_t count) {
    links open = open_consumer(work, *(ferry_client *)client, queue);
    for (int32_t sequence = 0; sequence < count; sequence++) {
        consume(work, &open, sequence);
    }
    check(ferry_close(open.consumer, -1, &error));
}

static void trip(const workload *work, void *open, int32_t sequence) {
    send_one(work, ((links *)open)->producer, sequence);
    consume(work, open, sequence);
}

int main(int argc, char **argv) {
    workload work = workload_parse(argc, argv);
    ferry_client client;
    check(ferry_client_create(work.url, 0, &client, &error));
    if (workload_is_echo(&work)) {
        links open = open_consumer(&work, client, work.queue);
        check(ferry_producer_create(client, work.queue, 0, &open.producer, &error));
        workload_echo(&work, &open, trip);
    } else {
        workload_run(&work, &client, send_pass, receive_pass);
    }
    check(ferry_close(client, -1, &error));
    return 0;
}

#endif
