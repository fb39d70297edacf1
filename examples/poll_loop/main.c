/* One thread serves many consumers from one poll loop. Usage: poll_loop [URL] */
#define _POSIX_C_SOURCE 200809L

#include <ferrymq.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

enum { TILLS = 100, SALES_EACH = 10, BATCH = 4 };

static ferry_error error;

static void check(ferry_status status) {
    if (status != FERRY_OK) {
        fprintf(stderr, "%s\n", error.message);
        exit(1);
    }
}

static void ring_up_sales(ferry_client client, const char *till) {
    ferry_producer producer;
    ferry_message sale;
    check(ferry_producer_create(client, till, 0, &producer, &error));
    check(ferry_message_create(&sale, &error));
    for (int cents = 1; cents <= SALES_EACH; cents++) {
        check(ferry_message_set_int_property(sale, "cents", cents, &error));
        check(ferry_producer_send_nowait(producer, sale, &error));
    }
    ferry_dispose(sale);
    check(ferry_close(producer, -1, &error));
}

/* Takes a few messages without waiting, so that no consumer starves the others. */
static size_t add_up_some(ferry_consumer consumer, int64_t *total) {
    ferry_message sales[BATCH];
    size_t count;
    ferry_status status =
        ferry_consumer_receive_batch(consumer, NULL, 0, sales, BATCH, &count, &error);
    if (status == FERRY_TIMEOUT) {
        return 0;
    }
    check(status);
    for (size_t i = 0; i < count; i++) {
        int64_t cents;
        check(ferry_message_get_long_property(sales[i], "cents", &cents, &error));
        *total += cents;
        check(ferry_message_ack(sales[i], &error));
        ferry_dispose(sales[i]);
    }
    return count;
}

int main(int argc, char **argv) {
    ferry_client client;
    ferry_queue queue;
    ferry_consumer consumers[TILLS];
    check(ferry_client_create(argc > 1 ? argv[1] : "mem://", 0, &client, &error));
    check(ferry_queue_create(&queue, &error));
    for (unsigned i = 0; i < TILLS; i++) {
        char till[32];
        snprintf(till, sizeof till, "till-%u", i);
        check(ferry_consumer_create(client, till, 0, &consumers[i], &error));
        /* The token is the consumer's index. */
        check(ferry_watch(consumers[i], FERRY_EVENT_MESSAGE, 0, queue, i, &error));
        ring_up_sales(client, till);
    }

    /* A program's own sockets and timers would go into the same poll. */
    struct pollfd readable = {.events = POLLIN};
    check(ferry_queue_descriptor(queue, &readable.fd, &error));
    size_t sales = 0;
    int64_t total = 0;
    while (sales < TILLS * SALES_EACH && poll(&readable, 1, -1) > 0) {
        ferry_notice notices[16];
        size_t count;
        check(ferry_queue_take(queue, 0, notices, 16, &count, &error));
        for (size_t i = 0; i < count; i++) {
            uint64_t till = notices[i].token;
            sales += add_up_some(consumers[till], &total);
            /* A watch fires once, and at once if there is more already. */
            check(ferry_watch(consumers[till], FERRY_EVENT_MESSAGE, 0, queue, till, &error));
        }
    }
    printf("%zu sales at %d tills: %lld cents\n", sales, TILLS, (long long)total);

    check(ferry_close(client, -1, &error));
    ferry_dispose(queue);
    return 0;
}
