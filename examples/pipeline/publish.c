// Publishes the orders: see ../README.md.

#include <ferrymq.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static ferry_error error;

static void check(ferry_status status) {
    if (status != FERRY_OK) {
        fprintf(stderr, "publish: %s\n", error.message);
        exit(1);
    }
}

int main(int argc, char **argv) {
    if (argc != 4) {
        fputs("usage: publish URL NAME COUNT\n", stderr);
        return 2;
    }
    const char *items[] = {"tea", "coffee", "cocoa"};
    int count = atoi(argv[3]);
    char queue[256];
    snprintf(queue, sizeof queue, "%s.orders", argv[2]);

    ferry_client client;
    ferry_producer orders;
    check(ferry_client_create(argv[1], 0, &client, &error));
    check(ferry_producer_create(client, queue, 0, &orders, &error));

    for (int n = 1; n <= count; n++) {
        int customer = n % 100, quantity = 1 + n % 5;
        const char *item = items[n % 3];
        char text[64];
        snprintf(text, sizeof text, "%d x %s for customer %d", quantity, item, customer);

        ferry_message order;
        check(ferry_message_create(&order, &error));
        check(ferry_message_set_text(order, text, strlen(text), &error));
        check(ferry_message_set_string_field(order, FERRY_FIELD_TYPE, "order", &error));
        check(ferry_message_set_int_property(order, "order", n, &error));
        check(ferry_message_set_int_property(order, "customer", customer, &error));
        check(ferry_message_set_string_property(order, "item", item, &error));
        check(ferry_message_set_int_property(order, "quantity", quantity, &error));
        check(ferry_producer_send_nowait(orders, order, &error));
        ferry_dispose(order);
        if (count <= 10) {
            printf("publish: %s\n", text);
        }
    }

    // The flush waits for the broker to accept them all, and reports any that it refused.
    check(ferry_producer_flush(orders, -1, &error));
    check(ferry_close(client, -1, &error));
    return 0;
}
