/* The features, from C: see ../README.md. */
#include <ferrymq.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "workload.h"

#define QUEUE "features"
#define CALL(function, ...)                                                                        \
    do {                                                                                           \
        ferry_error error;                                                                         \
        require(function(__VA_ARGS__, &error) == FERRY_OK, error.message);                         \
    } while (0)
#define TIMED(...)                                                                                 \
    do {                                                                                           \
        stopwatch start = stopwatch_start();                                                       \
        __VA_ARGS__;                                                                               \
        stopwatch_report(start, operation, count);                                                 \
    } while (0)
#define CHANGED "a message has changed"

enum { MAX_SIZE = 2000, MAX_LINE = 128 << 10 };

/* The request in hand. */
static char operation[32], url[512], *body;
static int size, count;
static size_t word_count, body_size;
static ferry_entry entries[MAX_SIZE];
static ferry_value items[MAX_SIZE];
static ferry_client client;
static ferry_producer producer, producers[MAX_SIZE];
static ferry_consumer consumers[MAX_SIZE];
static ferry_message plain;

static void parse(char *line) {
    static char words[MAX_LINE];
    int end;
    line[strcspn(line, "\n")] = '\0';
    require(sscanf(line, "%31s %511s %d %d %n", operation, url, &size, &count, &end) == 4,
            "usage: OPERATION URL SIZE COUNT WORD...");
    body_size = strlen(body = line + end);
    word_count = 0;
    for (char *word = strtok(strcpy(words, body), " "); word != NULL; word = strtok(NULL, " ")) {
        int n = (int)word_count++;
        require(n < MAX_SIZE, "too many words");
        ferry_value kinds[] = {ferry_int(n), ferry_string(word), ferry_double(n / 2.0)};
        entries[n] = (ferry_entry){word, items[n] = kinds[strlen(word) % 3]};
    }
}

static void check_value(const ferry_value *got, const ferry_value *sent) {
    require(got->type == sent->type && got->integer == sent->integer && got->real == sent->real &&
                got->len == sent->len && (!got->len || !memcmp(got->data, sent->data, got->len)),
            CHANGED);
}

static void check_collection(ferry_message message) {
    static _Alignas(ferry_entry) char room[4 * MAX_LINE];
    ferry_space space = {.data = room, .size = sizeof room};
    ferry_value got;
    if (strcmp(operation, "properties") == 0) {
        CALL(ferry_message_get_properties, message, &got, &space);
    } else {
        CALL(ferry_message_get_body, message, FERRY_TYPE_ANY, &got, &space);
    }
    require(got.len == word_count, CHANGED);
    for (size_t n = 0; n < word_count; n++) {
        check_value(got.type == FERRY_TYPE_MAP ? &((const ferry_entry *)got.data)[n].value
                                               : &((const ferry_value *)got.data)[n],
                    &items[n]);
    }
}

static void check_text(ferry_message message) {
    char room[body_size + 1];
    size_t length;
    CALL(ferry_message_read_body, message, 0, room, sizeof room, &length);
    require(length == body_size && memcmp(room, body, length) == 0, CHANGED);
}

static ferry_consumer open_consumer(const char *queue, ferry_options options) {
    ferry_consumer consumer;
    CALL(ferry_consumer_create, client, queue, options, &consumer);
    return consumer;
}

static void take(ferry_consumer consumer, void (*use)(ferry_message)) {
    ferry_message message;
    CALL(ferry_consumer_receive, consumer, 60000, &message);
    use(message);
    CALL(ferry_message_ack, message);
    ferry_dispose(message);
}

static void drain(int total, void (*use)(ferry_message), ferry_options options) {
    ferry_consumer consumer = open_consumer(QUEUE, options);
    for (int n = 0; n < total; n++) {
        take(consumer, use);
    }
    CALL(ferry_close, consumer, -1);
}

static void fill(ferry_record record) {
    for (int n = 0; n < count; n++) {
        CALL(ferry_producer_send_record, producer, &record);
    }
    CALL(ferry_producer_flush, producer, -1);
}

static void there_and_back(ferry_record record, void (*check)(ferry_message)) {
    TIMED(fill(record); drain(count, check, 0));
}

static void map(void) {
    there_and_back((ferry_record){.body = ferry_map(entries, word_count)}, check_collection);
}

static void stream(void) {
    there_and_back((ferry_record){.body = ferry_stream(items, word_count)}, check_collection);
}

static void properties(void) {
    there_and_back((ferry_record){.properties = entries, .property_count = word_count},
                   check_collection);
}

static void text(void) { there_and_back((ferry_record){.body = ferry_string(body)}, check_text); }

static pthread_t workers[MAX_SIZE];

/* Each thread is given its place in `consumers`. */
static void start_workers(void *(*work)(void *)) {
    for (int n = 0; n < size; n++) {
        require(pthread_create(&workers[n], NULL, work, &consumers[n]) == 0, "too many threads");
    }
}

static void join_workers(void) {
    for (int n = 0; n < size; n++) {
        pthread_join(workers[n], NULL);
    }
}

static void *send_share(void *unused) {
    for (int n = 0; n < count / size; n++) {
        CALL(ferry_producer_send, producer, plain);
    }
    return unused;
}

static void threads(void) {
    TIMED(start_workers(send_share); join_workers());
    drain(count, check_text, 0);
}

static ferry_options options_of(const char *list) {
    ferry_options options;
    CALL(ferry_options_create, list, &options);
    return options;
}

static void transact(ferry_session session, ferry_consumer consumer) {
    ferry_send_options sending = {.transaction = session};
    ferry_receive_options receiving = {.transaction = session};
    for (int n = 0; n < size; n++) {
        CALL(ferry_producer_post, producer, plain, &sending, -1, NULL);
    }
    CALL(ferry_session_commit, session);
    for (int n = 0; n < size; n++) {
        ferry_message message;
        CALL(ferry_consumer_receive_batch, consumer, &receiving, 60000, &message, 1, &(size_t){0});
        check_text(message);
        ferry_dispose(message);
    }
    CALL(ferry_session_commit, session);
}

static void transactions(void) {
    ferry_session session;
    CALL(ferry_session_create, client, options_of("acknowledge=transacted"), &session);
    ferry_consumer consumer = open_consumer(QUEUE, 0);
    TIMED(for (int n = 0; n < count / size; n++) { transact(session, consumer); });
}

static void check_bucket(ferry_message message) {
    int64_t bucket;
    CALL(ferry_message_get_long_property, message, "bucket", &bucket);
    require(bucket == 99, CHANGED);
}

static void selector(void) {
    for (int n = 0; n < count; n++) {
        CALL(ferry_message_set_int_property, plain, "bucket", n % 100);
        CALL(ferry_producer_send_nowait, producer, plain);
    }
    CALL(ferry_producer_flush, producer, -1);
    TIMED(drain(count / 100, check_bucket, options_of("selector=bucket = 99,prefetch=1")));
    drain(count - count / 100, check_text, 0);
}

static ferry_producer replies;

static void answer(ferry_message request) {
    ferry_message reply;
    CALL(ferry_message_reply, request, &reply);
    CALL(ferry_message_set_text, reply, body, body_size);
    CALL(ferry_producer_send_nowait, replies, reply);
    ferry_dispose(reply);
}

static void request_all(ferry_consumer service) {
    ferry_request pending[size];
    for (int n = 0; n < size; n++) {
        CALL(ferry_producer_start_request, producer, plain, &pending[n]);
    }
    for (int n = 0; n < size; n++) {
        take(service, answer);
    }
    for (int n = 0; n < size; n++) {
        ferry_message reply;
        CALL(ferry_request_reply, pending[n], 60000, &reply);
        check_text(reply);
        ferry_dispose(reply);
        ferry_dispose(pending[n]);
    }
}

static void requests(void) {
    CALL(ferry_producer_open_anonymous, client, 0, &replies);
    CALL(ferry_wait, replies, -1);
    ferry_consumer service = open_consumer(QUEUE, 0);
    TIMED(for (int n = 0; n < count / size; n++) { request_all(service); });
}

static atomic_int handled;
static sem_t all_handled;

static void count_handled(void) {
    if (++handled == count) {
        sem_post(&all_handled);
    }
}

/* Runs until its consumer is closed. */
static void *handle(void *consumer) {
    ferry_receive_options options = {.flags = FERRY_RECEIVE_FOR_HANDLER};
    ferry_message message;
    ferry_error cause;
    while (ferry_consumer_receive_batch(*(ferry_consumer *)consumer, &options, -1, &message, 1,
                                        &(size_t){0}, &cause) == FERRY_OK) {
        check_text(message);
        CALL(ferry_message_handled, message, true);
        ferry_dispose(message);
        count_handled();
    }
    require(cause.status == FERRY_DISPOSED, cause.message);
    return NULL;
}

static void close_all(const ferry_handle *handles, int total) {
    for (int n = 0; n < total; n++) {
        CALL(ferry_close, handles[n], -1);
    }
}

static void handlers(void) {
    fill((ferry_record){.body = ferry_string(body)});
    ferry_consumer shared = open_consumer(QUEUE, 0);
    for (int n = 0; n < size; n++) {
        consumers[n] = shared;
    }
    TIMED(start_workers(handle); sem_wait(&all_handled); close_all(&shared, 1); join_workers());
}

static bool operate(void *name, const ferry_value *got, ferry_message message,
                    ferry_message *reply) {
    (void)message, (void)reply;
    require(got->len == strlen(name) && memcmp(got->data, name, got->len) == 0, CHANGED);
    count_handled();
    return true;
}

static void dispatch(void) {
    ferry_dispatcher dispatcher;
    CALL(ferry_dispatcher_create, &dispatcher);
    for (int n = 0; n < size; n++) {
        CALL(ferry_dispatcher_on, dispatcher, entries[n].name, operate, (void *)entries[n].name);
    }
    for (int n = 0; n < count; n++) {
        ferry_field_value type = {FERRY_FIELD_TYPE, ferry_string(entries[n % size].name)};
        ferry_record record = {.body = type.value, .fields = &type, .field_count = 1};
        CALL(ferry_producer_send_record, producer, &record);
    }
    CALL(ferry_producer_flush, producer, -1);
    ferry_consumer consumer = open_consumer(QUEUE, 0);
    TIMED(while (sem_trywait(&all_handled) != 0) {
        require(ferry_dispatcher_run(dispatcher, consumer, 1, NULL) == FERRY_TIMEOUT, CHANGED);
    });
    ferry_dispose(dispatcher);
}

static void open_links(void) {
    for (int n = 0; n < size; n++) {
        char name[32];
        snprintf(name, sizeof name, QUEUE "%d", n);
        CALL(ferry_producer_create, client, name, 0, &producers[n]);
        consumers[n] = open_consumer(name, 0);
    }
}

static void send_in_turn(bool and_take) {
    for (int n = 0; n < count; n++) {
        CALL(ferry_producer_send, producers[n % size], plain);
        if (and_take) {
            take(consumers[n % size], check_text);
        }
    }
}

static void listeners(void) {
    open_links();
    start_workers(handle);
    TIMED(send_in_turn(false); sem_wait(&all_handled));
    close_all(consumers, size);
    join_workers();
}

static void queues(void) {
    TIMED(open_links(); send_in_turn(true); close_all(producers, size); close_all(consumers, size));
}

static void connect_all(void) {
    ferry_client clients[count];
    for (int n = 0; n < count; n++) {
        CALL(ferry_client_create, url, 0, &clients[n]);
        CALL(ferry_producer_create, clients[n], QUEUE, 0, &producers[n]);
        CALL(ferry_producer_send, producers[n], plain);
    }
    close_all(clients, count);
}

static void connections(void) {
    TIMED(connect_all());
    drain(count, check_text, 0);
}

static void reopen(void) {
    ferry_message first;
    CALL(ferry_client_create, url, 0, &client);
    CALL(ferry_consumer_receive, open_consumer(QUEUE, 0), 60000, &first);
    CALL(ferry_close, client, -1);
    ferry_dispose(first);
}

static const struct {
    const char *name;
    void (*run)(void);
} OPERATIONS[] = {
    {"map", map},
    {"stream", stream},
    {"properties", properties},
    {"text", text},
    {"threads", threads},
    {"transactions", transactions},
    {"selector", selector},
    {"requests", requests},
    {"handlers", handlers},
    {"listeners", listeners},
    {"queues", queues},
    {"dispatch", dispatch},
    {"connections", connections},
};

static void run_connected(void) {
    size_t index = 0;
    while (strcmp(OPERATIONS[index].name, operation) != 0) {
        require(++index < sizeof OPERATIONS / sizeof *OPERATIONS, "unknown operation");
    }
    handled = 0;
    CALL(ferry_client_create, url, 0, &client);
    CALL(ferry_producer_create, client, QUEUE, 0, &producer);
    CALL(ferry_message_from_record, &(ferry_record){.body = ferry_string(body)}, &plain);
    OPERATIONS[index].run();
    ferry_dispose(plain);
    CALL(ferry_close, client, -1);
}

int main(void) {
    static char line[MAX_LINE];
    sem_init(&all_handled, 0, 0);
    while (fgets(line, sizeof line, stdin) != NULL) {
        parse(line);
        if (strcmp(operation, "reopen") == 0) {
            TIMED(reopen());
        } else {
            run_connected();
        }
        fflush(stdout);
    }
    return 0;
}
