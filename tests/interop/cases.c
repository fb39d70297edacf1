/* C's end of the check between languages: see tests/cases/README.md. */

#include "../c/cases.h"

static ferry_error err;

static void check(ferry_status status) { require(status == FERRY_OK, err.message); }

static bool is_shared(char *columns[COLUMNS]) {
    return strcmp(columns[4], "travels") == 0 && strncmp(columns[0], "jms_", 4) != 0 &&
           strncmp(columns[2], "jms_", 4) != 0;
}

static void send_as(ferry_producer producer, ferry_message message, int32_t number) {
    check(ferry_message_set_int_property(message, "case", number, &err));
    check(ferry_producer_send(producer, message, &err));
    check(ferry_message_reset(message, &err));
}

static int send_cases(ferry_client client, const char *queue, FILE *cases) {
    ferry_producer producer;
    ferry_message message;
    check(ferry_producer_create(client, queue, 0, &producer, &err));
    check(ferry_message_create(&message, &err));
    char line[LINE], *columns[COLUMNS];
    int sent = 0;
    while (next_case(cases, line, columns)) {
        if (is_shared(columns)) {
            ferry_value path[PATH], given = parse(columns[1], path);
            check(ferry_message_set_field(message, field_named(columns[0]), given, &err));
            send_as(producer, message, line_number);
            sent++;
        }
    }
    check(ferry_message_set_long_field(message, FERRY_FIELD_PRIORITY, 0, &err));
    send_as(producer, message, 0);
    ferry_dispose(message);
    return sent;
}

static int receive_cases(ferry_client client, const char *queue, FILE *cases) {
    ferry_consumer consumer;
    check(ferry_consumer_create(client, queue, 0, &consumer, &err));
    for (int compared = 0;; compared++) {
        ferry_message message;
        int64_t number;
        check(ferry_consumer_receive(consumer, 10000, &message, &err));
        check(ferry_message_ack(message, &err));
        check(ferry_message_get_long_property(message, "case", &number, &err));
        if (number == 0) {
            ferry_dispose(message);
            return compared;
        }
        char line[LINE], *columns[COLUMNS];
        /* Priorities change the order. */
        rewind(cases);
        line_number = 0;
        do {
            require(next_case(cases, line, columns), "there is no such case");
        } while (line_number != number);
        ferry_value path[PATH];
        require_field(message, field_named(columns[2]), parse(columns[3], path));
        ferry_dispose(message);
    }
}

int main(int argc, char **argv) {
    bool sends = argc == 4 && strcmp(argv[1], "send") == 0;
    if (!sends && (argc != 4 || strcmp(argv[1], "receive") != 0)) {
        fputs("usage: cases-c send|receive URL QUEUE\n", stderr);
        return 2;
    }
    ferry_client client;
    check(ferry_client_create(argv[2], 0, &client, &err));
    FILE *cases = fopen("tests/cases/fields.jsonl", "r");
    printf("%d\n", (sends ? send_cases : receive_cases)(client, argv[3], cases));
    fclose(cases);
    check(ferry_close(client, -1, &err));
    return 0;
}
