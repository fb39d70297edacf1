/* What a burst has needed is freed once it is over. The bus is in this process, so both ends of
 * each socket are measured. */
#include "../c/check.h"

#include <malloc.h>
#include <threads.h>

enum { CLIENTS = 16, BURST = 1000, HOARD = 50000, MIB = 1 << 20 };

static const char body[3000];

static size_t in_use(void) {
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static ferry_message create(size_t size) {
    ferry_message message;
    OK(ferry_message_create(&message, &err));
    OK(ferry_message_set_bytes(message, body, size, &err));
    return message;
}

static void pass(ferry_producer producer, ferry_consumer consumer, int count, size_t size) {
    ferry_message message = create(size);
    for (int n = 0; n < count; n++) {
        OK(ferry_producer_send_nowait(producer, message, &err));
    }
    OK(ferry_producer_flush(producer, -1, &err));
    ferry_dispose(message);
    for (int n = 0; n < count; n++) {
        OK(ferry_consumer_receive(consumer, 60000, &message, &err));
        OK(ferry_message_ack(message, &err));
        ferry_dispose(message);
    }
}

static void connections_free_their_buffers_even_under_a_trickle(void) {
    ferry_handle bus, clients[CLIENTS], producers[CLIENTS], consumers[CLIENTS];
    char url[64], queue[16];
    OK(ferry_bus_create(&bus, &err));
    OK(ferry_bus_listen(bus, url, sizeof url, &err));
    for (int i = 0; i < CLIENTS; i++) {
        snprintf(queue, sizeof queue, "bursts.%d", i);
        OK(ferry_client_create(url, 0, &clients[i], &err));
        OK(ferry_producer_create(clients[i], queue, 0, &producers[i], &err));
        OK(ferry_consumer_create(clients[i], queue, 0, &consumers[i], &err));
    }
    size_t before = in_use(), limit = before + CLIENTS * MIB / 4;
    for (int i = 0; i < CLIENTS; i++) {
        pass(producers[i], consumers[i], BURST, sizeof body);
    }
    size_t after = in_use();
    for (int tenths = 0; tenths < 600 && in_use() > limit; tenths++) {
        thrd_sleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
        for (int i = 0; i < CLIENTS; i++) {
            pass(producers[i], consumers[i], 1, 10);
        }
    }
    printf("KiB for each connection: %zu after a burst, and then %zu\n",
           (after - before) / CLIENTS >> 10, (in_use() - before) / CLIENTS >> 10);
    CHECK(in_use() <= limit);
    for (int i = 0; i < CLIENTS; i++) {
        ferry_dispose(clients[i]);
    }
    ferry_dispose(bus);
}

static void disposed_messages_free_most_of_their_bodies(void) {
    static ferry_message hoard[HOARD];
    size_t before = in_use();
    for (int n = 0; n < HOARD; n++) {
        hoard[n] = create(sizeof body);
    }
    size_t held = in_use() - before;
    for (int n = 0; n < HOARD; n++) {
        ferry_dispose(hoard[n]);
    }
    printf("MiB for %d messages: %zu, and then %zu\n", HOARD, held / MIB,
           (in_use() - before) / MIB);
    CHECK(in_use() - before < held / 3);
}

/* Freed here and made again on another thread, they would leave holes in each thread's heap. */
static void clones_and_replies_leave_the_kept_buffers_alone(void) {
    static ferry_message held[3 * BURST];
    ferry_handle client, asker, asked, replier, request, question = create(1), received;
    OK(ferry_client_create("mem://", 0, &client, &err));
    OK(ferry_producer_create(client, "questions", 0, &asker, &err));
    OK(ferry_consumer_create(client, "questions", 0, &asked, &err));
    OK(ferry_producer_open_anonymous(client, 0, &replier, &err));
    OK(ferry_wait(replier, -1, &err));
    size_t before = in_use();
    for (ferry_message *three = held; three < held + 3 * BURST; three += 3) {
        OK(ferry_message_clone(question, &three[0], &err));
        OK(ferry_producer_start_request(asker, question, &request, &err));
        OK(ferry_consumer_receive(asked, 60000, &received, &err));
        OK(ferry_message_reply(received, &three[1], &err));
        OK(ferry_producer_send(replier, three[1], &err));
        OK(ferry_request_reply(request, 60000, &three[2], &err));
        OK(ferry_message_ack(received, &err));
        ferry_dispose(received);
        ferry_dispose(request);
    }
    CHECK(in_use() + MIB > before);
    ferry_dispose(client);
}

int main(void) {
    connections_free_their_buffers_even_under_a_trickle();
    disposed_messages_free_most_of_their_bodies();
    clones_and_replies_leave_the_kept_buffers_alone();
    return 0;
}
