/* ferrymq from C, one record for each message. */
#include "ferry_pass.h"

static void send_one(const workload *work, ferry_producer producer, int32_t sequence) {
    ferry_entry properties[] = {
        {"region", {.type = FERRY_TYPE_STRING, .data = REGION, .len = strlen(REGION)}},
        {"sequence", {.type = FERRY_TYPE_INT, .integer = sequence}},
        {"urgent", {.type = FERRY_TYPE_BOOL, .integer = is_urgent(sequence)}},
    };
    ferry_record record = {
        .body = {.type = FERRY_TYPE_BYTES, .data = work->body, .len = work->size},
        .properties = properties,
        .property_count = 3,
    };
    check(ferry_producer_send_record(producer, &record, &error));
}

static ferry_message receive_one(ferry_consumer consumer, char *room, size_t room_size,
                                 received *got, char id[ID_ROOM]) {
    ferry_message message;
    ferry_record record;
    ferry_space space = {.data = room, .size = room_size};
    check(ferry_consumer_receive_record(consumer, -1, &message, &record, &space, &error));
    require(record.id.len < ID_ROOM && record.property_count == 3, "a message has changed");
    memcpy(id, record.id.data, record.id.len + 1);
    *got = (received){.body = record.body.data, .body_size = record.body.len};
    for (size_t i = 0; i < record.property_count; i++) {
        const ferry_entry *property = &record.properties[i];
        if (strcmp(property->name, "region") == 0) {
            got->region = property->value.data;
            got->region_size = property->value.len;
        } else if (strcmp(property->name, "sequence") == 0) {
            got->sequence = property->value.integer;
        } else if (strcmp(property->name, "urgent") == 0) {
            got->urgent = property->value.integer;
        }
    }
    return message;
}
