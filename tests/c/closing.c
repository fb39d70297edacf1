/* Closes that go on by themselves. */

#include "check.h"

#define MANY 20

typedef struct {
    ferry_bus bus;
    ferry_client client;
    ferry_session session;
    ferry_producer producers[MANY];
} stuck;

/* Producers that each have a send which cannot be flushed while the bus refuses their client. */
static stuck get_stuck(void) {
    stuck s;
    char url[64];
    ferry_options options;
    ferry_message message;
    ferry_change change;
    OK(ferry_bus_create(&s.bus, &err));
    OK(ferry_bus_listen(s.bus, url, sizeof url, &err));
    OK(ferry_options_create("close_timeout=600s,send_timeout=600s,reconnect_delay=10ms", &options,
                            &err));
    OK(ferry_client_create(url, options, &s.client, &err));
    OK(ferry_session_create(s.client, 0, &s.session, &err));
    for (int i = 0; i < MANY; i++) {
        OK(ferry_producer_create(s.session, "q", 0, &s.producers[i], &err));
    }
    OK(ferry_bus_set_refusing(s.bus, true, &err));
    OK(ferry_bus_cut_connections(s.bus, NULL, &err));
    OK(ferry_client_next_change(s.client, -1, &change, &err));
    OK(ferry_message_create(&message, &err));
    for (int i = 0; i < MANY; i++) {
        OK(ferry_producer_send_nowait(s.producers[i], message, &err));
    }
    ferry_dispose(message);
    ferry_dispose(options);
    return s;
}

static void children_parents_and_second_callers_all_wait_for_the_flush(void) {
    stuck s = get_stuck();
    ferry_queue queue;
    OK(ferry_queue_create(&queue, &err));
    ferry_handle closed[] = {s.producers[0], s.producers[0], s.client, s.client, s.session};
    ferry_closing closings[5];
    for (unsigned i = 0; i < 5; i++) {
        OK(ferry_close_start(closed[i], -1, &closings[i], &err));
        CHECK(ferry_is_disposed(closed[i]));
        OK(ferry_watch(closings[i], FERRY_EVENT_READY, 0, queue, i, &err));
    }
    for (unsigned i = 0; i < 5; i++) {
        CHECK(ferry_await(closings[i], FERRY_EVENT_READY, 0, 10, &err) == FERRY_TIMEOUT);
    }
    ferry_unwatch(closings[0], queue, 0);
    OK(ferry_bus_set_refusing(s.bus, false, &err));
    for (unsigned i = 0; i < 5; i++) {
        OK(ferry_wait(closings[i], -1, &err));
        ferry_dispose(closings[i]);
    }
    ferry_notice notices[8];
    size_t count;
    OK(ferry_queue_take(queue, 0, notices, 8, &count, &err));
    CHECK(count == 4);

    char url[64];
    ferry_client local;
    ferry_consumer consumer;
    OK(ferry_bus_url(s.bus, url, sizeof url, &err));
    OK(ferry_client_create(url, 0, &local, &err));
    OK(ferry_consumer_create(local, "q", 0, &consumer, &err));
    for (int i = 0; i < MANY; i++) {
        ferry_message message;
        OK(ferry_consumer_receive(consumer, 0, &message, &err));
        ferry_dispose(message);
    }
    ferry_dispose(local);
    ferry_dispose(queue);
    ferry_dispose(s.bus);
}

static void each_close_keeps_its_own_time_limit(void) {
    stuck s = get_stuck();
    ferry_closing patient, hasty, none;
    OK(ferry_close_start(s.producers[0], -1, &patient, &err));
    OK(ferry_close_start(s.producers[1], 20, &hasty, &err));
    CHECK(ferry_close_start(patient, 0, &none, &err) == FERRY_INVALID_ARGUMENT);
    CHECK(ferry_close(hasty, -1, &err) == FERRY_TIMEOUT && strstr(err.message, "was not sent"));
    CHECK(ferry_await(patient, FERRY_EVENT_READY, 0, 0, &err) == FERRY_TIMEOUT);
    CHECK(ferry_close(s.client, 0, &err) == FERRY_TIMEOUT);
    ferry_dispose(patient);
    OK(ferry_close_start(s.client, 0, &none, &err));
    OK(ferry_close(none, -1, &err));
    ferry_dispose(s.bus);
}

int main(void) {
    children_parents_and_second_callers_all_wait_for_the_flush();
    each_close_keeps_its_own_time_limit();
    CHECK(ferry_live_handles() == 0);
    return 0;
}
