/* What the two ferrymq programs share: all but how one message is built or
 * read. */
#ifndef FERRY_PASS_H
#define FERRY_PASS_H

#include <ferrymq.h>

#include "workload.h"

#define ID_ROOM 64

static ferry_error error;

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

static void receive_pass(const workload *work, void *client, const char *queue, int32_t count) {
    ferry_consumer consumer;
    check(ferry_consumer_create(*(ferry_client *)client, queue, 0, &consumer, &error));
    size_t room_size = work->size + 1024;
    char *room = malloc(room_size);
    char ids[2][ID_ROOM] = {"", ""};
    for (int32_t sequence = 0; sequence < count; sequence++) {
        received got;
        ferry_message message = receive_one(consumer, room, room_size, &got, ids[sequence % 2]);
        got.id_is_new = strcmp(ids[0], ids[1]) != 0;
        workload_verify(work, sequence, &got);
        check(ferry_message_ack(message, &error));
        ferry_dispose(message);
    }
    free(room);
    check(ferry_close(consumer, -1, &error));
}

int main(int argc, char **argv) {
    workload work = workload_parse(argc, argv);
    ferry_client client;
    check(ferry_client_create(work.url, 0, &client, &error));
    workload_run(&work, &client, send_pass, receive_pass);
    check(ferry_close(client, -1, &error));
    return 0;
}

#endif
