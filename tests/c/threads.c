/* Eight threads use and dispose the same handles; and handles that are misused.
 */
#define _POSIX_C_SOURCE 200809L

#include <ferrymq.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define THREADS 8
#define ROUNDS 60

#define EXPECT(condition)                                                                          \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition);                        \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)
#define OK(call) EXPECT((call) == FERRY_OK)

typedef struct {
    ferry_client client;
    ferry_producer producer;
    ferry_consumer consumer;
    ferry_session transaction;
    ferry_message message;
} handles;

typedef struct {
    handles shared;
    int number;
    unsigned seed;
} worker;

static handles open_all(const char *url, const char *queue) {
    handles h;
    ferry_options transacted;
    OK(ferry_options_create("acknowledge=transacted,retry_delay=0", &transacted, NULL));
    OK(ferry_client_create(url, 0, &h.client, NULL));
    OK(ferry_producer_create(h.client, queue, 0, &h.producer, NULL));
    OK(ferry_consumer_create(h.client, queue, 0, &h.consumer, NULL));
    OK(ferry_session_create(h.client, transacted, &h.transaction, NULL));
    OK(ferry_message_create(&h.message, NULL));
    OK(ferry_message_set_text(h.message, "hello", 5, NULL));
    ferry_dispose(transacted);
    return h;
}

static ferry_status receive_one(const handles *h, int64_t timeout_ms) {
    ferry_message received;
    char body[8];
    size_t size;
    ferry_status status = ferry_consumer_receive(h->consumer, timeout_ms, &received, NULL);
    if (status == FERRY_OK) {
        status = ferry_message_ack(received, NULL);
        OK(ferry_message_read_body(received, 0, body, sizeof body, &size, NULL));
        EXPECT(size == 5 && memcmp(body, "hello", 5) == 0);
        ferry_dispose(received);
    }
    return status == FERRY_TIMEOUT ? FERRY_OK : status;
}

static ferry_status transact(const handles *h, bool commit) {
    ferry_send_options options = {.transaction = h->transaction};
    ferry_status status = ferry_producer_post(h->producer, h->message, &options, -1, NULL, NULL);
    if (status == FERRY_OK) {
        status = commit ? ferry_session_commit(h->transaction, NULL)
                        : ferry_session_rollback(h->transaction, NULL);
    }
    /* A dispose cut the commit short. */
    return status == FERRY_IN_DOUBT || status == FERRY_ROLLED_BACK ? FERRY_DISPOSED : status;
}

static ferry_status use_once(worker *w) {
    const handles *h = &w->shared;
    switch (w->number) {
    case 0:
        return ferry_producer_send(h->producer, h->message, NULL);
    case 1:
        return ferry_producer_send_nowait(h->producer, h->message, NULL);
    case 2:
        return receive_one(h, -1);
    case 3:
        return receive_one(h, 1);
    case 4:
        return ferry_message_set_int_property(h->message, "n", rand_r(&w->seed), NULL);
    default:
        return transact(h, rand_r(&w->seed) % 2);
    }
}

/* Six threads work until a handle is gone, two wait a moment, and all dispose
 * everything. */
static void *work(void *argument) {
    worker *w = argument;
    if (w->number < THREADS - 2) {
        ferry_status status;
        while ((status = use_once(w)) == FERRY_OK) {
        }
        EXPECT(status == FERRY_DISPOSED);
    } else {
        nanosleep(&(struct timespec){.tv_nsec = rand_r(&w->seed) % 5000000}, NULL);
    }
    const handles *h = &w->shared;
    ferry_handle all[] = {h->client, h->producer, h->consumer, h->transaction, h->message};
    int first = rand_r(&w->seed) % 5;
    for (int i = 0; i < 5; i++) {
        ferry_dispose(all[(first + i) % 5]);
        EXPECT(ferry_is_disposed(all[(first + i) % 5]));
    }
    return NULL;
}

static void race(const char *url) {
    for (int round = 0; round < ROUNDS; round++) {
        char queue[64];
        snprintf(queue, sizeof queue, "race-%d-%d", (int)getpid(), round);
        handles shared = open_all(url, queue);
        worker workers[THREADS];
        pthread_t threads[THREADS];
        for (int i = 0; i < THREADS; i++) {
            workers[i] = (worker){shared, i, (unsigned)(round * THREADS + i)};
            EXPECT(pthread_create(&threads[i], NULL, work, &workers[i]) == 0);
        }
        for (int i = 0; i < THREADS; i++) {
            pthread_join(threads[i], NULL);
        }
        EXPECT(ferry_live_handles() == 0);
    }
}

static void misuse(void) {
    ferry_error error;
    ferry_handle out;
    handles h = open_all("mem://misuse", "q");
    EXPECT(ferry_client_create(NULL, 0, &out, &error) == FERRY_INVALID_ARGUMENT &&
           strstr(error.message, "url is a null"));
    EXPECT(ferry_client_create("mem://\xff", 0, &out, &error) == FERRY_INVALID_ARGUMENT &&
           strstr(error.message, "UTF-8"));
    EXPECT(ferry_client_create("nonsense", 0, &out, &error) == FERRY_INVALID_ARGUMENT &&
           strstr(error.message, "malformed URL"));
    EXPECT(ferry_producer_send(h.consumer, h.message, &error) == FERRY_INVALID_ARGUMENT &&
           strstr(error.message, "is a consumer"));
    EXPECT(ferry_producer_send(h.producer, h.client, &error) == FERRY_INVALID_ARGUMENT &&
           strstr(error.message, "is a client"));
    EXPECT(ferry_message_ack(h.message, NULL) == FERRY_ILLEGAL_STATE);
    for (int bit = 0; bit < 64; bit++) {
        EXPECT(ferry_producer_send(h.producer ^ 1ull << bit, h.message, NULL) != FERRY_OK);
    }

    /* A null output costs no message, and a received message outlives its client.
     */
    OK(ferry_producer_send(h.producer, h.message, NULL));
    EXPECT(ferry_consumer_receive(h.consumer, -1, NULL, NULL) == FERRY_INVALID_ARGUMENT);
    OK(ferry_consumer_receive(h.consumer, -1, &out, NULL));
    OK(ferry_close(h.client, 5000, NULL));
    EXPECT(ferry_is_disposed(h.producer) && ferry_is_disposed(h.transaction) &&
           ferry_is_disposed(0));
    EXPECT(ferry_producer_send(h.producer, h.message, NULL) == FERRY_DISPOSED);
    EXPECT(ferry_message_ack(out, &error) == FERRY_DISPOSED &&
           strstr(error.message, "will be redelivered"));
    EXPECT(ferry_producer_flush(0, 0, NULL) == FERRY_INVALID_ARGUMENT);
    OK(ferry_close(h.client, 0, NULL));
    size_t length;
    OK(ferry_message_body_length(out, &length, NULL));
    EXPECT(length == 5);
    ferry_dispose(out);
    ferry_dispose(h.message);
}

static ferry_notice next_notice(ferry_queue queue) {
    struct pollfd readable = {.events = POLLIN};
    ferry_notice notice;
    size_t count;
    OK(ferry_queue_descriptor(queue, &readable.fd, NULL));
    EXPECT(poll(&readable, 1, 20000) == 1);
    OK(ferry_queue_take(queue, 0, &notice, 1, &count, NULL));
    EXPECT(count == 1 && poll(&readable, 1, 0) == 0);
    return notice;
}

static void completion_queue(void) {
    handles h = open_all("mem://watched", "q");
    ferry_queue queue;
    ferry_message batch[4];
    size_t count;
    OK(ferry_queue_create(&queue, NULL));
    OK(ferry_queue_forward_logs(queue, 2, NULL));
    EXPECT(ferry_consumer_receive(h.consumer, 0, batch, NULL) == FERRY_TIMEOUT);
    OK(ferry_watch(h.consumer, FERRY_EVENT_MESSAGE, 0, queue, 6, NULL));
    OK(ferry_watch(h.consumer, FERRY_EVENT_MESSAGE, 0, queue, 7, NULL));
    ferry_unwatch(h.consumer, queue, 6);
    OK(ferry_producer_send_nowait(h.producer, h.message, NULL));
    OK(ferry_producer_send(h.producer, h.message, NULL));
    EXPECT(next_notice(queue).token == 7);
    OK(ferry_consumer_receive_batch(h.consumer, NULL, 0, batch, 4, &count, NULL));
    EXPECT(count == 2);

    ferry_dispose(batch[0]);
    ferry_dispose(batch[1]);
    EXPECT(strstr(next_notice(queue).text, "without being acknowledged"));
    OK(ferry_watch(h.consumer, FERRY_EVENT_MESSAGE, 0, queue, 8, NULL));
    ferry_dispose_later(h.client);
    EXPECT(next_notice(queue).token == 8);
    ferry_dispose(h.client);
    ferry_dispose(h.message);
    ferry_dispose(queue);
}

static void forking(void) {
    handles h = open_all("mem://forked", "q");
    pid_t child = fork();
    if (child == 0) {
        EXPECT(ferry_producer_send(h.producer, h.message, NULL) == FERRY_FORKED);
        ferry_dispose(h.client);
        handles own = open_all("mem://forked", "q");
        OK(ferry_producer_send(own.producer, h.message, NULL));
        OK(receive_one(&own, -1));
        /* Not `exit`, at which a memory checker would count what the parent's
         * threads held. */
        execlp("true", "true", (char *)NULL);
    }
    int status;
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
    OK(ferry_producer_send(h.producer, h.message, NULL));
    OK(receive_one(&h, -1));
    ferry_dispose(h.client);
    ferry_dispose(h.message);
}

int main(void) {
    const char *url = getenv("FERRYMQ_TEST_URL");
    misuse();
    completion_queue();
    forking();
    race(url ? url : "mem://");
    return 0;
}
