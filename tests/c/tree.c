/* The body as a tree, through the C ABI. */

#include "check.h"

static const char ORDER[] = "{\"id\":9007199254740993,\"items\":[{\"sku\":\"a\"}]}";
static const char SCHEMA[] = "{\"required\":[\"id\"]}";
static const char ENVELOPE[] = "<s:Envelope xmlns:s='http://schemas.xmlsoap.org/soap/envelope/'>"
                               "<s:Body><quote>IBM</quote></s:Body></s:Envelope>";

static void fill(ferry_message m, const char *format, const char *text) {
    OK(ferry_message_set_text(m, text, strlen(text), &err));
    OK(ferry_message_set_field(m, FERRY_FIELD_FORMAT, ferry_string(format), &err));
}

static bool has_text(ferry_graph g, const char *path, const char *expected) {
    char room[64];
    ferry_space space = {.data = room, .size = sizeof room};
    ferry_value value;
    OK(ferry_graph_get(g, path, FERRY_TYPE_STRING, &value, &space, &err));
    return value.type == FERRY_TYPE_STRING && strcmp(value.data, expected) == 0;
}

/* Disposes the buffer. */
static bool holds(ferry_buffer b, const char *expected) {
    const void *data;
    size_t len;
    OK(ferry_buffer_data(b, &data, &len, &err));
    bool is_same = len == strlen(expected) && memcmp(data, expected, len) == 0;
    ferry_dispose(b);
    return is_same;
}

static void json_is_changed_and_checked_by_its_schema(ferry_message m) {
    ferry_graph g;
    ferry_value value;
    ferry_buffer bytes;
    fill(m, "JSON:order", ORDER);
    OK(ferry_message_graph(m, NULL, &g, &err));
    OK(ferry_graph_get(g, "id", FERRY_TYPE_LONG, &value, NULL, &err));
    CHECK(value.integer == 9007199254740993 && has_text(g, "items[1]/sku", "a"));
    OK(ferry_graph_get(g, "none", FERRY_TYPE_ANY, &value, NULL, &err));
    CHECK(value.type == FERRY_TYPE_ABSENT);
    CHECK(ferry_graph_get(g, "a[0]", 0, &value, NULL, &err) == FERRY_INVALID_ARGUMENT);

    OK(ferry_graph_set(g, "items[2]", ferry_string("b"), &err));
    OK(ferry_graph_delete(g, "id", &err));
    CHECK(ferry_message_set_graph(m, g, NULL, &err) == FERRY_FORMAT_MISMATCH);
    OK(ferry_message_set_graph(m, g, "JMS:map", &err));
    OK(ferry_message_graph_bytes(m, &bytes, &err));
    CHECK(holds(bytes, "{\"items\":[{\"sku\":\"a\"},\"b\"]}"));
    ferry_dispose(g);
    CHECK(ferry_graph_delete(g, "id", &err) == FERRY_DISPOSED);

    OK(ferry_message_set_graph(m, 0, NULL, &err));
    OK(ferry_message_graph(m, NULL, &g, &err));
    CHECK(g == 0);
}

static void xml_and_soap_are_read_and_converted(ferry_message m) {
    ferry_graph g, json;
    ferry_buffer bytes;
    char format[8];
    fill(m, "JMS:text", ENVELOPE);
    OK(ferry_message_graph(m, "SOAP:", &g, &err));
    OK(ferry_graph_format(g, format, sizeof format, NULL, &err));
    CHECK(strcmp(format, "SOAP:") == 0 && has_text(g, "Envelope/Body/quote", "IBM"));
    ferry_dispose(g);

    OK(ferry_graph_create("XML:", NULL, 0, &g, &err));
    OK(ferry_graph_set(g, "a/@b", ferry_string("<"), &err));
    OK(ferry_graph_bytes(g, &bytes, &err));
    CHECK(holds(bytes, "<a b=\"&lt;\"/>"));
    OK(ferry_graph_convert(g, "JSON:", &json, &err));
    OK(ferry_graph_bytes(json, &bytes, &err));
    CHECK(holds(bytes, "{\"a\":{\"@b\":\"<\"}}"));
    ferry_dispose(json);
    ferry_dispose(g);
}

static void wrappers_cross_once(void) {
    static const char changes[] = "s\1\0\0\0a?\1x\1\0\0\0b", request[] = "pg\1\0\0\0ag\1\0\0\0by";
    static const char expected[] = "?\1-y\12\0\0\0{\"a\":true}";
    char answers[32];
    size_t size;
    ferry_graph g;
    OK(ferry_graph_create("JSON:", "{\"b\":1}", 7, &g, &err));
    OK(ferry_graph_apply(g, changes, sizeof changes - 1, NULL, 0, &err));
    OK(ferry_graph_query(g, request, sizeof request - 1, answers, sizeof answers, &size, &err));
    CHECK(size == sizeof expected - 1 && memcmp(answers, expected, size) == 0);
    ferry_dispose(g);
}

static void each_error_also_stops_a_send(ferry_message m) {
    const struct {
        const char *format, *body;
        ferry_status status;
    } cases[] = {
        {"YAML:", "{}", FERRY_UNSUPPORTED_FORMAT},
        {"JSON:other", "{}", FERRY_SCHEMA_NOT_FOUND},
        {"JSON:order", "{}", FERRY_FORMAT_MISMATCH},
        {"SOAP:", "<a/>", FERRY_FORMAT_MISMATCH},
        {"JSON:", "{", FERRY_UNPARSABLE},
        {"XML:", "<a>", FERRY_UNPARSABLE},
        {"SOAP:", ENVELOPE, FERRY_OK},
    };
    ferry_client client;
    ferry_producer producer;
    OK(ferry_client_create("mem://", 0, &client, &err));
    OK(ferry_producer_create(client, "trees", 0, &producer, &err));
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        ferry_graph g;
        bool is_well_formed;
        fill(m, cases[i].format, cases[i].body);
        CHECK(ferry_message_graph(m, NULL, &g, &err) == cases[i].status);
        CHECK(ferry_message_check_format(m, &err) == cases[i].status);
        CHECK(ferry_producer_send(producer, m, &err) == cases[i].status);
        OK(ferry_message_is_well_formed(m, &is_well_formed, &err));
        CHECK(is_well_formed == (cases[i].status == FERRY_OK));
        ferry_dispose(g);
    }
    ferry_dispose(client);
}

int main(void) {
    ferry_message m;
    OK(ferry_schema_register("order", SCHEMA, strlen(SCHEMA), &err));
    OK(ferry_message_create(&m, &err));
    json_is_changed_and_checked_by_its_schema(m);
    xml_and_soap_are_read_and_converted(m);
    wrappers_cross_once();
    each_error_also_stops_a_send(m);
    ferry_dispose(m);
    return 0;
}
