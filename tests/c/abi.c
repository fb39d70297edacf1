/* What a program that was built against this header relies on in every later library. */

#include "check.h"

/* A new member takes the place of `reserved`. Changing a size needs a new FERRY_ABI_VERSION. */
#if UINTPTR_MAX == UINT64_MAX
#define SIZE(type, size) _Static_assert(sizeof(type) == size, "the size of " #type " has changed")
SIZE(ferry_error, 512);
SIZE(ferry_value, 40);
SIZE(ferry_entry, 48);
SIZE(ferry_field_value, 48);
SIZE(ferry_space, 24);
SIZE(ferry_record, 128);
SIZE(ferry_answered, 16);
SIZE(ferry_receive_options, 32);
SIZE(ferry_send_options, 48);
SIZE(ferry_receipt, 88);
SIZE(ferry_outcome, 544);
SIZE(ferry_change, 536);
SIZE(ferry_notice, 1024);
#endif

int main(void) {
    CHECK(ferry_abi_version() == FERRY_ABI_VERSION);
    ferry_client client;
    ferry_producer producer;
    ferry_consumer consumer;
    ferry_message message, received;
    OK(ferry_client_create("mem://", 0, &client, &err));
    OK(ferry_producer_create(client, "q", 0, &producer, &err));
    OK(ferry_consumer_create(client, "q", 0, &consumer, &err));
    OK(ferry_message_create(&message, &err));

    /* A member that this library does not know is refused, and never ignored. */
    ferry_send_options sending = {.reserved = {0, 1}};
    ferry_receive_options receiving = {.reserved = {1, 0}};
    ferry_record record = {.reserved = {1, 1}};
    size_t count;
    CHECK(ferry_producer_post(producer, message, &sending, 0, NULL, &err) ==
          FERRY_INVALID_ARGUMENT);
    CHECK(ferry_producer_send_record(producer, &record, &err) == FERRY_INVALID_ARGUMENT);
    CHECK(ferry_consumer_receive_batch(consumer, &receiving, 0, &received, 1, &count, &err) ==
          FERRY_INVALID_ARGUMENT);
    CHECK(strstr(err.message, "reserved part of the ferry_receive_options"));

    /* And one that it does not fill reads as zero. */
    ferry_receipt receipt;
    memset(&receipt, 0xff, sizeof receipt);
    OK(ferry_producer_post(producer, message, NULL, 0, &receipt, &err));
    CHECK(receipt.sequence == 1 && !receipt.reserved[0] && !receipt.reserved[1]);

    ferry_dispose(message);
    ferry_dispose(client);
    return 0;
}
