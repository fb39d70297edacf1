/* The cases of tests/cases/fields.jsonl, through the C ABI. Run it from the top of the checkout. */

#include "cases.h"

static void run_case(char *columns[COLUMNS], ferry_producer producer, ferry_consumer consumer) {
    ferry_value given[PATH], wanted[PATH];
    ferry_message message, received;
    ferry_error err;
    require(!ferry_message_create(&message, &err), err.message);
    ferry_field field = field_named(columns[0]);
    ferry_status status = ferry_message_set_field(message, field, parse(columns[1], given), &err);

    bool read_only = strcmp(columns[3], "read_only") == 0;
    if (read_only || strcmp(columns[3], "refused") == 0) {
        require(status == (read_only ? FERRY_READ_ONLY : FERRY_INVALID_ARGUMENT), "not refused");
        require(strstr(err.message, columns[0]) != NULL, "the error does not name the field");
        char dump[LINE];
        require(!ferry_message_dump(message, false, dump, sizeof dump, NULL, &err), err.message);
        require(strcmp(dump, "Message(body=null)") == 0, "the message changed");
    } else {
        require(status == FERRY_OK, err.message);
        ferry_value expected = parse(columns[3], wanted);
        require_field(message, field_named(columns[2]), expected);
        if (strcmp(columns[4], "travels") == 0) {
            require(!ferry_producer_send(producer, message, &err), err.message);
            require(!ferry_consumer_receive(consumer, 10000, &received, &err), err.message);
            require_field(received, field_named(columns[2]), expected);
            require(!ferry_message_ack(received, &err), err.message);
            ferry_dispose(received);
        }
    }
    ferry_dispose(message);
}

int main(void) {
    const char *url = getenv("FERRYMQ_TEST_URL");
    ferry_client client;
    ferry_producer producer;
    ferry_consumer consumer;
    ferry_error err;
    require(!ferry_client_create(url ? url : "mem://", 0, &client, &err), err.message);
    require(!ferry_consumer_create(client, "c-fields", 0, &consumer, &err), err.message);
    require(!ferry_producer_create(client, "c-fields", 0, &producer, &err), err.message);

    FILE *cases = fopen("tests/cases/fields.jsonl", "r");
    char line[LINE], *columns[COLUMNS];
    while (next_case(cases, line, columns)) {
        run_case(columns, producer, consumer);
    }
    fclose(cases);
    ferry_dispose(client);
    return 0;
}
