/* ferrymq from C, one call for each field. A large body is read in place, as the peer's is. */
#include "ferry_pass.h"

static void send_one(const workload *work, ferry_producer producer, int32_t sequence) {
    ferry_message message;
    check(ferry_message_create(&message, &error));
    check(ferry_message_set_bytes(message, work->body, work->size, &error));
    check(ferry_message_set_string_property(message, "region", REGION, &error));
    check(ferry_message_set_int_property(message, "sequence", sequence, &error));
    check(ferry_message_set_bool_property(message, "urgent", is_urgent(sequence), &error));
    check(ferry_producer_send_nowait(producer, message, &error));
    ferry_dispose(message);
}

static ferry_message receive_one(ferry_consumer consumer, char *room, size_t room_size,
                                 received *got, char id[ID_ROOM]) {
    static char region[32];
    ferry_message message;
    size_t id_size;
    check(ferry_consumer_receive(consumer, -1, &message, &error));
    const void *body = room;
    if (room_size > 8192) {
        check(ferry_message_body_buffer(message, &lent, &error));
        check(ferry_buffer_data(lent, &body, &got->body_size, &error));
    } else {
        check(ferry_message_read_body(message, 0, room, room_size, &got->body_size, &error));
    }
    check(ferry_message_get_string_field(message, FERRY_FIELD_ID, id, ID_ROOM, &id_size, &error));
    check(ferry_message_get_string_property(message, "region", region, sizeof region,
                                            &got->region_size, &error));
    check(ferry_message_get_long_property(message, "sequence", &got->sequence, &error));
    check(ferry_message_get_bool_property(message, "urgent", &got->urgent, &error));
    got->body = body;
    got->region = region;
    return message;
}
