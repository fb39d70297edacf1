/* As many live messages as there may be, and then far more. */

#include "../check.h"

enum { LIMIT = 16777216 };

int main(void) {
    ferry_message *messages = calloc(LIMIT, sizeof *messages), extra;
    ferry_client client;
    ferry_producer producer;
    ferry_consumer consumer;
    CHECK(messages);
    OK(ferry_client_create("mem://", 0, &client, &err));
    OK(ferry_producer_create(client, "q", 0, &producer, &err));
    OK(ferry_consumer_create(client, "q", 0, &consumer, &err));
    for (size_t at = 0; at < LIMIT; at++) {
        OK(ferry_message_create(&messages[at], &err));
    }
    for (size_t count = 0; count < 1000000; count++) {
        CHECK(ferry_message_create(&extra, &err) != FERRY_OK);
    }
    CHECK(strstr(err.message, "16777216"));

    /* A receive that has no handle to give loses nothing. */
    OK(ferry_producer_send(producer, messages[LIMIT - 1], &err));
    CHECK(ferry_consumer_receive(consumer, 60000, &extra, &err) != FERRY_OK);
    CHECK(strstr(err.message, "16777216"));
    ferry_dispose(messages[0]);
    OK(ferry_consumer_receive(consumer, 60000, &extra, &err));
    CHECK(ferry_is_disposed(messages[0]));
    OK(ferry_message_ack(extra, &err));

    ferry_dispose(extra);
    for (size_t at = 0; at < LIMIT; at++) {
        ferry_dispose(messages[at]);
    }
    ferry_dispose(client);
    CHECK(ferry_live_handles() == 0);
    free(messages);
    return 0;
}
