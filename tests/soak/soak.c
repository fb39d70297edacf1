/* The soak's C program; see run.py. */

#include "../c/check.h"
#include <pthread.h>

#define BATCH 20

static const char *url;
static ferry_client client;
static ferry_session transacted;
static ferry_producer orders, events, questions;
static ferry_consumer waiting, audit, asked;
static ferry_message order;

static bool went_well(ferry_status status) {
    if (status != FERRY_OK) {
        printf("failed %s\n", err.message);
    }
    return status == FERRY_OK;
}

static ferry_status subscribe(const char *option, const char *value, ferry_consumer *out) {
    ferry_options options;
    OK(ferry_options_create(NULL, &options, &err));
    OK(ferry_options_set(options, option, value, &err));
    ferry_status status = ferry_consumer_create(client, "topic://c/>", options, out, &err);
    ferry_dispose(options);
    return status;
}

static bool received(ferry_consumer consumer, ferry_message *out) {
    ferry_status status = ferry_consumer_receive(consumer, 10, out, &err);
    return status != FERRY_TIMEOUT && went_well(status);
}

static void send_batch(int first) {
    bool all = first != 0;
    for (int i = 0; all && i < BATCH; i++) {
        OK(ferry_message_set_int_property(order, "number", first + i, &err));
        all = went_well(ferry_producer_send_nowait(orders, order, &err));
    }
    all &= went_well(ferry_producer_flush(orders, -1, &err));
    for (int i = 0; all && i < BATCH; i++) {
        printf("sent %d\n", first + i);
    }
}

static void forward(int first) {
    bool all = true;
    for (ferry_message next; all && received(waiting, &next); ferry_dispose(next)) {
        all = went_well(ferry_producer_send(events, next, &err));
    }
    went_well(
        (all && first % 49 != 1 ? ferry_session_commit : ferry_session_rollback)(transacted, &err));
}

static void collect(void) {
    for (ferry_message event; received(audit, &event); ferry_dispose(event)) {
        int64_t number;
        OK(ferry_message_get_long_property(event, "number", &number, &err));
        printf("got %d\n", (int)number);
        went_well(ferry_message_ack(event, &err));
    }
}

static void ask(int first) {
    ferry_message reply;
    int64_t echoed;
    OK(ferry_message_set_int_property(order, "number", first, &err));
    if (went_well(ferry_producer_request(questions, order, 5000, &reply, &err))) {
        OK(ferry_message_get_long_property(reply, "number", &echoed, &err));
        CHECK(echoed == first);
        ferry_dispose(reply);
    }
}

static bool send_one(ferry_client sender, const char *destination) {
    ferry_producer producer = 0;
    bool is_sent = went_well(ferry_producer_create(sender, destination, 0, &producer, &err)) &&
                   went_well(ferry_producer_send(producer, order, &err));
    ferry_dispose(producer);
    return is_sent;
}

static void visit(void) {
    ferry_handle visitor = 0, queue, consumer, message;
    char name[256];
    if (went_well(ferry_client_create(url, 0, &visitor, &err)) &&
        went_well(ferry_temporary_queue_create(visitor, &queue, &err)) &&
        went_well(ferry_temporary_destination(queue, name, sizeof name, &err)) &&
        went_well(ferry_consumer_create(visitor, name, 0, &consumer, &err)) &&
        send_one(visitor, name) &&
        went_well(ferry_consumer_receive(consumer, 5000, &message, &err))) {
        went_well(ferry_message_ack(message, &err));
        ferry_dispose(message);
    }
    ferry_dispose(visitor);
}

static void churn(int first) {
    char text[64];
    ferry_consumer consumer;
    snprintf(text, sizeof text, "number = %d", first);
    if (went_well(subscribe("selector", text, &consumer))) {
        went_well(ferry_close(consumer, -1, &err));
    }
    snprintf(text, sizeof text, "topic://nobody/%d", first % 7);
    send_one(client, text);
    if (first % 3 == 1) {
        visit();
    }
}

static bool echo(void *context, const ferry_value *body, ferry_message m, ferry_message *reply) {
    (void)context, (void)body;
    *reply = m;
    return true;
}

static void *answer(void *unused) {
    ferry_dispatcher dispatcher;
    OK(ferry_dispatcher_create(&dispatcher, NULL));
    OK(ferry_dispatcher_on(dispatcher, "handleBytes", echo, NULL, NULL));
    OK(ferry_dispatcher_run(dispatcher, asked, -1, NULL));
    ferry_dispose(dispatcher);
    return unused;
}

int main(int count, char **arguments) {
    static const char body[4096];
    ferry_options options;
    pthread_t answering;
    CHECK(count == 2);
    url = arguments[1];
    OK(ferry_client_create(url, 0, &client, &err));
    OK(ferry_options_create("acknowledge=transacted", &options, &err));
    OK(ferry_session_create(client, options, &transacted, &err));
    ferry_dispose(options);
    OK(ferry_producer_create(client, "c.orders", 0, &orders, &err));
    OK(ferry_consumer_create(transacted, "c.orders", 0, &waiting, &err));
    OK(ferry_producer_create(transacted, "topic://c/events", 0, &events, &err));
    OK(subscribe("subscription", "c", &audit));
    OK(ferry_producer_create(client, "c.questions", 0, &questions, &err));
    OK(ferry_consumer_create(client, "c.questions", 0, &asked, &err));
    OK(ferry_message_create(&order, &err));
    OK(ferry_message_set_bytes(order, body, sizeof body, &err));
    CHECK(pthread_create(&answering, NULL, answer, NULL) == 0);

    for (int first; scanf("%d", &first) == 1; fflush(stdout)) {
        send_batch(first);
        forward(first);
        collect();
        ask(first);
        churn(first);
        puts("done");
    }
    OK(ferry_close(client, -1, &err));
    pthread_join(answering, NULL);
    ferry_dispose(order);
    CHECK(ferry_live_handles() == 0);
    return 0;
}
