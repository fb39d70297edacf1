/* Bodies, properties, records and buffers, through the C ABI. */

#include "check.h"

static void bodies_are_read_at_an_offset(ferry_message m) {
    char part[4];
    size_t len;
    ferry_body_type type;
    OK(ferry_message_set_text(m, "a\0c", 3, &err));
    OK(ferry_message_append_body(m, "def", 3, &err));
    OK(ferry_message_get_body_type(m, &type, &err));
    OK(ferry_message_body_length(m, &len, &err));
    CHECK(type == FERRY_BODY_TEXT && len == 6);
    OK(ferry_message_read_body(m, 1, part, sizeof part, &len, &err));
    CHECK(len == 4 && memcmp(part, "\0cde", 4) == 0);
    OK(ferry_message_read_body(m, SIZE_MAX, part, sizeof part, &len, &err));
    CHECK(len == 0);

    bool has;
    OK(ferry_message_set_attachment(m, "xy", 2, &err));
    OK(ferry_message_append_attachment(m, "z", 1, &err));
    OK(ferry_message_read_attachment(m, 1, part, sizeof part, &len, &err));
    CHECK(len == 2 && memcmp(part, "yz", 2) == 0);
    OK(ferry_message_clear_attachment(m, &err));
    OK(ferry_message_has_attachment(m, &has, &err));
    CHECK(!has);
}

static void properties_convert_or_say_why_not(ferry_message m) {
    char text[8];
    size_t len;
    int64_t number;
    double real;
    bool flag;
    OK(ferry_message_set_string_property(m, "region", "eu-west", &err));
    OK(ferry_message_set_int_property(m, "qty", 3, &err));
    OK(ferry_message_set_double_property(m, "price", 9.5, &err));
    OK(ferry_message_set_bool_property(m, "urgent", true, &err));
    OK(ferry_message_get_string_property(m, "region", text, sizeof text, NULL, &err));
    OK(ferry_message_get_long_property(m, "qty", &number, &err));
    OK(ferry_message_get_double_property(m, "qty", &real, &err));
    OK(ferry_message_get_bool_property(m, "urgent", &flag, &err));
    CHECK(strcmp(text, "eu-west") == 0 && number == 3 && real == 3.0 && flag);

    CHECK(ferry_message_get_string_property(m, "region", text, 7, &len, &err) == FERRY_TOO_SMALL);
    CHECK(len == 7);
    CHECK(ferry_message_get_long_property(m, "price", &number, &err) == FERRY_CONVERSION);
    CHECK(strstr(err.message, "price"));
    OK(ferry_message_delete_qualified(m, "user.qty", &err));
    OK(ferry_message_delete_qualified(m, NULL, &err));
    CHECK(ferry_message_get_long_property(m, "qty", &number, &err) == FERRY_NOT_FOUND);

    ferry_value value;
    OK(ferry_message_get_property(m, "qty", FERRY_TYPE_ANY, &value, NULL, &err));
    CHECK(value.type == FERRY_TYPE_ABSENT);
    OK(ferry_message_set_property(m, "qty", ferry_string(NULL), &err));
    OK(ferry_message_get_property(m, "qty", FERRY_TYPE_ANY, &value, NULL, &err));
    CHECK(value.type == FERRY_TYPE_NULL);
}

static void nested_values_fit_exactly_the_space_that_was_asked_for(ferry_message m) {
    ferry_value items[] = {
        ferry_int(1), ferry_string("two"), {.type = FERRY_TYPE_CHAR, .integer = 0x1f600}};
    ferry_entry entries[] = {{"items", ferry_stream(items, 3)}, {"price", ferry_double(9.5)}};
    OK(ferry_message_set_body(m, ferry_map(entries, 2), &err));

    ferry_value body;
    ferry_space space = {0};
    CHECK(ferry_message_get_body(m, FERRY_TYPE_STREAM, &body, &space, &err) == FERRY_CONVERSION);
    CHECK(ferry_message_get_body(m, FERRY_TYPE_MAP, &body, &space, &err) == FERRY_TOO_SMALL);
    size_t needed = space.needed;
    for (size_t size = 0; size <= needed; size++) {
        char *memory = malloc(size + 1);
        space = (ferry_space){.data = memory + 1, .size = size};
        ferry_status status = ferry_message_get_body(m, FERRY_TYPE_MAP, &body, &space, &err);
        CHECK(status == (size < needed ? FERRY_TOO_SMALL : FERRY_OK) && space.needed == needed);
        if (status == FERRY_OK) {
            const ferry_entry *map = body.data;
            const ferry_value *stream = map[0].value.data;
            CHECK(body.len == 2 && strcmp(map[1].name, "price") == 0 && map[1].value.real == 9.5);
            CHECK(stream[0].type == FERRY_TYPE_INT && strcmp(stream[1].data, "two") == 0);
            CHECK(stream[2].type == FERRY_TYPE_CHAR && stream[2].integer == 0x1f600);
        }
        free(memory);
    }
}

static void bad_input_is_refused(ferry_message m) {
    ferry_value cycle = {0};
    cycle = ferry_stream(&cycle, 1);
    ferry_value bad_text = ferry_string("\xff");
    ferry_value refused[] = {
        cycle,
        bad_text,
        ferry_stream(&bad_text, 1),
        ferry_bytes(NULL, 1),
        {.type = 99},
        {.type = FERRY_TYPE_BYTE, .integer = 128},
        {.type = FERRY_TYPE_INT, .integer = INT64_MAX},
        {.type = FERRY_TYPE_FLOAT, .real = 1e300},
        {.type = FERRY_TYPE_CHAR, .integer = 0xd800},
        {.type = FERRY_TYPE_UUID, .data = "short", .len = 5},
    };
    for (size_t i = 0; i < sizeof refused / sizeof *refused; i++) {
        CHECK(ferry_message_set_property(m, "bad", refused[i], &err) == FERRY_INVALID_ARGUMENT);
        CHECK(strstr(err.message, "bad"));
    }
    ferry_message other;
    CHECK(ferry_message_set_text(m, "\xc3", 1, &err) == FERRY_INVALID_ARGUMENT);
    CHECK(ferry_message_set_text(m, NULL, 1, NULL) == FERRY_INVALID_ARGUMENT);
    CHECK(ferry_message_set_int_property(m, NULL, 1, &err) == FERRY_INVALID_ARGUMENT);
    CHECK(ferry_message_set_int_property(m, "\xff", 1, &err) == FERRY_INVALID_ARGUMENT);
    CHECK(ferry_message_set_string_field(m, FERRY_FIELD_ID, "\xff", &err) ==
          FERRY_INVALID_ARGUMENT);
    CHECK(ferry_message_clear_field(m, 0, &err) == FERRY_INVALID_ARGUMENT);
    CHECK(ferry_message_body_length(m, NULL, &err) == FERRY_INVALID_ARGUMENT);
    CHECK(ferry_message_create(NULL, &err) == FERRY_INVALID_ARGUMENT);
    CHECK(ferry_message_from_record(NULL, &other, &err) == FERRY_INVALID_ARGUMENT);
    CHECK(ferry_message_decode("junk", 4, &other, &err) == FERRY_MALFORMED);
    char dump[64];
    OK(ferry_message_dump(m, false, dump, sizeof dump, NULL, &err));
    CHECK(strcmp(dump, "Message(body=null)") == 0);
}

static void a_clone_is_writable_and_a_buffer_outlives_its_message(ferry_message m) {
    static char large[100000] = "start";
    ferry_message clone;
    ferry_buffer buffer;
    const void *data;
    size_t len;
    OK(ferry_message_set_bytes(m, large, sizeof large, &err));
    OK(ferry_message_set_read_only(m, &err));
    CHECK(ferry_message_clear_body(m, &err) == FERRY_READ_ONLY);
    OK(ferry_message_clone(m, &clone, &err));
    OK(ferry_message_body_buffer(clone, &buffer, &err));
    OK(ferry_message_append_body(clone, "!", 1, &err));
    OK(ferry_message_reset(m, &err));
    ferry_dispose(clone);
    CHECK(ferry_message_clear_body(clone, &err) == FERRY_DISPOSED);
    CHECK(ferry_message_clear_body(buffer, &err) == FERRY_INVALID_ARGUMENT);
    OK(ferry_buffer_data(buffer, &data, &len, &err));
    CHECK(len == sizeof large && memcmp(data, large, len) == 0);
    ferry_dispose(buffer);
}

static void a_record_survives_encoding(void) {
    ferry_entry properties[] = {{"region", ferry_string("eu")}, {"qty", ferry_long(3)}};
    ferry_field_value fields[] = {{FERRY_FIELD_PRIORITY, ferry_int(7)}};
    ferry_record record = {
        .body = ferry_string("hello"),
        .id = ferry_string("order-1"),
        .properties = properties,
        .property_count = 2,
        .fields = fields,
        .field_count = 1,
    };
    ferry_message message, copy;
    ferry_buffer encoded;
    const void *data;
    size_t len;
    OK(ferry_message_from_record(&record, &message, &err));
    OK(ferry_message_encode(message, &encoded, &err));
    OK(ferry_buffer_data(encoded, &data, &len, &err));
    OK(ferry_message_decode(data, len, &copy, &err));

    char memory[256];
    ferry_space space = {.data = memory, .size = sizeof memory};
    int64_t priority;
    OK(ferry_message_get_record(copy, &record, &space, &err));
    OK(ferry_message_get_long_field(copy, FERRY_FIELD_PRIORITY, &priority, &err));
    ferry_dispose(message);
    ferry_dispose(encoded);
    ferry_dispose(copy);
    CHECK(strcmp(record.body.data, "hello") == 0 && strcmp(record.id.data, "order-1") == 0);
    CHECK(record.property_count == 2 && strcmp(record.properties[1].name, "qty") == 0);
    CHECK(record.properties[1].value.type == FERRY_TYPE_LONG && priority == 7);
}

static void system_ids_compare_within_one_bus(void) {
    const char *first = "rmid1:00000-00000000001-00000000-00000001";
    int32_t order;
    OK(ferry_system_id_compare(first, "rmid1:00000-00000000001-00000000-00000002", &order, &err));
    CHECK(order == -1);
    CHECK(ferry_system_id_compare(first, "rmid1:00000-00000000002-00000000-00000002", &order,
                                  &err) == FERRY_INVALID_ARGUMENT);
}

int main(void) {
    void (*tests[])(ferry_message) = {
        bodies_are_read_at_an_offset,
        properties_convert_or_say_why_not,
        nested_values_fit_exactly_the_space_that_was_asked_for,
        bad_input_is_refused,
        a_clone_is_writable_and_a_buffer_outlives_its_message,
    };
    for (size_t i = 0; i < sizeof tests / sizeof *tests; i++) {
        ferry_message message;
        OK(ferry_message_create(&message, &err));
        tests[i](message);
        ferry_dispose(message);
    }
    a_record_survives_encoding();
    system_ids_compare_within_one_bus();
    CHECK(ferry_live_handles() == 0);
    return 0;
}
