/* One message wakes one waiter first. If that takes nothing, the others must still hear of it. */
#include "check.h"

enum { WATCHES = 5 };

int main(void) {
    ferry_handle client, producer, consumer, queue, message;
    OK(ferry_client_create("mem://", 0, &client, &err));
    OK(ferry_producer_create(client, "waiters", 0, &producer, &err));
    OK(ferry_consumer_create(client, "waiters", 0, &consumer, &err));
    OK(ferry_queue_create(&queue, &err));
    for (uint64_t token = 1; token <= WATCHES; token++) {
        OK(ferry_watch(consumer, FERRY_EVENT_MESSAGE, 0, queue, token, &err));
    }
    OK(ferry_message_create(&message, &err));
    OK(ferry_producer_send(producer, message, &err));
    for (uint64_t token = 1; token <= WATCHES; token++) {
        ferry_notice notice;
        size_t count;
        OK(ferry_queue_take(queue, 30000, &notice, 1, &count, &err));
        CHECK(count == 1 && notice.token == token);
    }
    ferry_dispose(message);
    ferry_dispose(queue);
    OK(ferry_close(client, -1, &err));
    return 0;
}
