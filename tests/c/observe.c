/* Logs, counters and trace contexts. */

#include "check.h"

static const char PARENT[] = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

/* Takes every record, and says how many hold these words. */
static size_t records_with(ferry_queue queue, const char *words) {
    ferry_notice notice;
    size_t count, found = 0;
    do {
        OK(ferry_queue_take(queue, 0, &notice, 1, &count, &err));
        found += count && strstr(notice.text, words);
    } while (count);
    return found;
}

static void logs(ferry_producer producer, ferry_message message) {
    ferry_queue queue;
    OK(ferry_queue_create(&queue, &err));
    CHECK(ferry_queue_forward_logs(queue, 6, &err) == FERRY_INVALID_ARGUMENT);

    OK(ferry_queue_forward_logs(queue, FERRY_LOG_TRACE, &err));
    OK(ferry_producer_send(producer, message, &err));
    CHECK(records_with(queue, "-> transfer(") == 1);

    for (int count = 0; count < 1500; count++) {
        OK(ferry_producer_send(producer, message, &err));
    }
    CHECK(records_with(queue, "") == 4096 + 1); /* and the warning that counts the rest */

    OK(ferry_queue_forward_logs(queue, FERRY_LOG_INFO, &err));
    OK(ferry_producer_send(producer, message, &err));
    CHECK(records_with(queue, "") == 0);
    ferry_dispose(queue);
}

static void counters(ferry_client client, ferry_message message) {
    uint64_t all[FERRY_COUNTERS + 1];
    OK(ferry_counters(client, all, FERRY_COUNTERS + 1, &err));
    CHECK(all[FERRY_COUNTER_CONFIRMED] == 1502 && all[FERRY_COUNTERS] == 0);
    CHECK(strcmp(ferry_counter_name(FERRY_COUNTER_SENT_BYTES), "sent_bytes") == 0);
    CHECK(ferry_counter_name(FERRY_COUNTERS) == NULL);
    CHECK(ferry_counters(message, all, 1, &err) != FERRY_OK);
    CHECK(ferry_counters(client, NULL, 1, &err) == FERRY_INVALID_ARGUMENT);
}

static void traces(ferry_client client, ferry_producer producer) {
    ferry_consumer consumer;
    ferry_message received, span;
    char text[128];
    OK(ferry_consumer_create(client, "q", 0, &consumer, &err));
    OK(ferry_consumer_receive(consumer, 60000, &received, &err));
    OK(ferry_message_trace_context(received, "traceparent", text, sizeof text, &err));
    CHECK(strcmp(text, PARENT) == 0);
    OK(ferry_message_trace_context(received, "tracestate", text, sizeof text, &err));
    CHECK(text[0] == 0);
    CHECK(ferry_message_set_trace_context(received, NULL, NULL, &err) == FERRY_READ_ONLY);

    CHECK(ferry_span_describe(producer, FERRY_SPAN_PROCESS, received, &span, &err) ==
          FERRY_INVALID_ARGUMENT);
    OK(ferry_span_describe(consumer, FERRY_SPAN_PROCESS, received, &span, &err));
    ferry_dispose(span);
    ferry_dispose(received);
}

int main(void) {
    ferry_client client;
    ferry_producer producer;
    ferry_message message;
    OK(ferry_client_create("mem://", 0, &client, &err));
    OK(ferry_producer_create(client, "q", 0, &producer, &err));
    OK(ferry_message_create(&message, &err));
    OK(ferry_message_set_trace_context(message, PARENT, NULL, &err));
    logs(producer, message);
    counters(client, message);
    traces(client, producer);
    ferry_dispose(message);
    ferry_dispose(client);
    CHECK(ferry_live_handles() == 0);
    return 0;
}
