/* Moves messages through the C ABI. Around each phase it writes a line to standard output, and the
 * second has the number of allocations that the process made. test_costs.py judges them. */
#include "../c/check.h"

#include <stdatomic.h>

static atomic_long allocations;

/* glibc's own allocator, behind the counting one that the library gets. */
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);

void *malloc(size_t size) {
    allocations++;
    return __libc_malloc(size);
}
void *calloc(size_t count, size_t size) {
    allocations++;
    return __libc_calloc(count, size);
}
void *realloc(void *old, size_t size) {
    allocations++;
    return __libc_realloc(old, size);
}

static ferry_producer producer;
static ferry_consumer consumer;
static const char body[100];

static ferry_message create(void) {
    ferry_message message;
    OK(ferry_message_create(&message, &err));
    OK(ferry_message_set_bytes(message, body, sizeof body, &err));
    OK(ferry_message_set_string_property(message, "region", "eu-west", &err));
    OK(ferry_message_set_int_property(message, "qty", 3, &err));
    return message;
}

static void send_fields(void) {
    ferry_message message = create();
    OK(ferry_producer_send_nowait(producer, message, &err));
    ferry_dispose(message);
}

static void send_record(void) {
    ferry_entry properties[] = {{"region", ferry_string("eu-west")}, {"qty", ferry_int(3)}};
    ferry_record record = {
        .body = ferry_bytes(body, sizeof body), .properties = properties, .property_count = 2};
    OK(ferry_producer_send_record(producer, &record, &err));
}

static void receive_fields(void) {
    ferry_message message;
    char room[sizeof body];
    size_t size;
    int64_t qty;
    OK(ferry_consumer_receive(consumer, 60000, &message, &err));
    OK(ferry_message_read_body(message, 0, room, sizeof room, &size, &err));
    OK(ferry_message_get_long_property(message, "qty", &qty, &err));
    CHECK(size == sizeof body && qty == 3);
    OK(ferry_message_ack(message, &err));
    ferry_dispose(message);
}

static void receive_record(void) {
    ferry_message message;
    ferry_record record;
    _Alignas(ferry_entry) char room[1024];
    ferry_space space = {.data = room, .size = sizeof room};
    OK(ferry_consumer_receive_record(consumer, 60000, &message, &record, &space, &err));
    CHECK(record.body.len == sizeof body && record.property_count == 2);
    OK(ferry_message_ack(message, &err));
    ferry_dispose(message);
}

static void round_trip(void) {
    ferry_message message = create();
    OK(ferry_producer_send(producer, message, &err));
    ferry_dispose(message);
    receive_fields();
}

static void repeat(void (*step)(void), int count) {
    for (int n = 0; n < count; n++) {
        step();
    }
    OK(ferry_producer_flush(producer, -1, &err));
}

/* The first pass lets buffers reach their working size. */
static void phase(const char *name, void (*step)(void), int count) {
    repeat(step, count / 2);
    puts("begin");
    long before = allocations;
    repeat(step, count);
    printf("%s %d %ld\n", name, count, allocations - before);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    setvbuf(stdout, NULL, _IOLBF, 0);
    ferry_client client;
    OK(ferry_client_create(argv[1], 0, &client, &err));
    OK(ferry_producer_create(client, "costs", 0, &producer, &err));
    CHECK(allocations > 0);
    phase("send_fields", send_fields, 4000);
    phase("send_record", send_record, 4000);
    OK(ferry_consumer_create(client, "costs", 0, &consumer, &err));
    phase("receive_fields", receive_fields, 4000);
    phase("receive_record", receive_record, 4000);
    phase("round_trip", round_trip, 300);
    OK(ferry_close(client, -1, &err));
    return 0;
}
