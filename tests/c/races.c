/* Every call is made in a loop while all of its handles are disposed. `make test-c` checks that
 * this file names each function that the library exports. */
#define _POSIX_C_SOURCE 200809L

#include "check.h"
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#define THREADS 8
#define ROUNDS 8

/* They are the same for all threads, and so are written only between rounds. */
static ferry_handle bus, options, client, session, producer, consumer, temporary, request, own,
    received, buffer, selector, graph, dispatcher, answer, mediation, running, jndi, queue, closing;
static ferry_handle *const all[] = {&bus,      &options,   &client,  &session,    &producer,
                                    &consumer, &temporary, &request, &own,        &received,
                                    &buffer,   &selector,  &graph,   &dispatcher, &mediation,
                                    &running,  &answer,    &jndi,    &queue,      &closing};
#define HANDLES (sizeof all / sizeof *all)
static char url[64];
static atomic_int warm_threads;
static atomic_bool is_over;

static bool echo(void *context, const ferry_value *body, ferry_message m, ferry_message *reply) {
    (void)context, (void)body;
    *reply = m;
    return true;
}

static ferry_step_outcome pass(void *context, ferry_message m, const char **text) {
    (void)context, (void)m, (void)text;
    return FERRY_STEP_CONTINUE;
}

static void open_all(void) {
    ferry_handle other;
    OK(ferry_bus_create(&bus, &err));
    OK(ferry_bus_url(bus, url, sizeof url, &err));
    OK(ferry_options_create("retry_delay=0", &options, &err));
    OK(ferry_client_create(url, options, &client, &err));
    OK(ferry_options_create("acknowledge=transacted", &other, &err));
    OK(ferry_session_create(client, other, &session, &err));
    ferry_dispose(other);
    OK(ferry_producer_create(client, "q", 0, &producer, &err));
    OK(ferry_consumer_create(client, "q", 0, &consumer, &err));
    OK(ferry_temporary_queue_create(client, &temporary, &err));
    OK(ferry_message_create(&own, &err));
    OK(ferry_message_set_text(own, "{}", 2, &err));
    OK(ferry_message_body_buffer(own, &buffer, &err));
    OK(ferry_producer_start_request(producer, own, &request, &err));
    OK(ferry_consumer_receive(consumer, -1, &received, &err));
    OK(ferry_selector_create("n > 1", 5, &selector, &err));
    OK(ferry_graph_create("JSON:", NULL, 0, &graph, &err));
    OK(ferry_dispatcher_create(&dispatcher, &err));
    OK(ferry_dispatcher_on(dispatcher, "handleText", echo, NULL, &err));
    OK(ferry_dispatcher_reply(received, own, &answer, &err));
    OK(ferry_mediation_create(client, "q", 0, "out", 0, &mediation, &err));
    OK(ferry_mediation_create(client, "q", 0, "out", 0, &running, &err));
    OK(ferry_jndi_create("queue.a\0b", 10, &jndi, &err));
    OK(ferry_queue_create(&queue, &err));
    OK(ferry_producer_create(client, "q", 0, &other, &err));
    OK(ferry_close_start(other, -1, &closing, &err));
}

/* Makes the calls whose turn this thread has. A call that gives a handle puts it in `out`. */
static void make_calls(int thread) {
    int turn = 0;
    ferry_error e;
    ferry_handle out = 0;
#define RACE(call)                                                                                 \
    if (turn++ % THREADS == thread) {                                                              \
        ferry_status status = (call);                                                              \
        CHECK(status != FERRY_INTERNAL && status != FERRY_PROTOCOL);                               \
        ferry_dispose(out);                                                                        \
        out = 0;                                                                                   \
    }
    _Alignas(16) char room[4096];
    const size_t cap = sizeof room;
    ferry_space space = {room, cap, 0};
    size_t size;
    bool flag;
    int descriptor;
    uint32_t kind;
    int64_t number;
    double real;
    uint64_t sequence = 0, counters[FERRY_COUNTERS];
    const void *data;
    ferry_body_type type;
    ferry_value value, one = ferry_int(1);
    ferry_entry entry = {"n", one};
    ferry_record record, plain = {.body = ferry_string("{}")};
    ferry_receipt receipt;
    ferry_outcome outcome;
    ferry_change change;
    ferry_notice notice;
    ferry_preview preview;
    ferry_answered answered = {0};
    ferry_mediation_state state;
    ferry_send_options joined = {.transaction = session};
    ferry_receive_options taken = {.transaction = session};

    RACE(ferry_bus_url(bus, room, cap, &e))
    RACE(ferry_bus_listen(bus, room, cap, &e))
    RACE(ferry_bus_cut_connections(bus, NULL, &e))
    RACE(ferry_bus_set_refusing(bus, false, &e))
    RACE(ferry_options_set(options, "send_window", "5", &e))

    RACE(ferry_client_create("mem://races", options, &out, &e))
    RACE(ferry_client_open("mem://races", options, &out, &e))
    RACE(ferry_client_check(client, &e))
    RACE(ferry_client_set_stopped(client, false, &e))
    RACE(ferry_client_name(client, room, cap, &e))
    RACE(ferry_client_reply_prefix(client, room, cap, &e))
    RACE(ferry_client_unsubscribe(client, "s", &e))
    RACE(ferry_client_start_unsubscribe(client, "s", &out, &e))
    RACE(ferry_client_next_change(client, 1, &change, &e))
    RACE(ferry_client_await_token_request(client, 1, &e))
    RACE(ferry_client_provide_token(client, "token", NULL, &e))
    RACE(ferry_counters(client, counters, FERRY_COUNTERS, &e))
    RACE(ferry_temporary_queue_create(client, &out, &e))
    RACE(ferry_temporary_queue_open(client, &out, &e))
    RACE(ferry_temporary_topic_create(client, &out, &e))
    RACE(ferry_temporary_topic_open(client, &out, &e))
    RACE(ferry_temporary_destination(temporary, room, cap, &e))

    RACE(ferry_session_create(client, options, &out, &e))
    RACE(ferry_session_open(client, options, &out, &e))
    RACE(ferry_session_commit(session, &e))
    RACE(ferry_session_rollback(session, &e))
    RACE(ferry_session_end_transaction(session, true, &e))
    RACE(ferry_session_acknowledge(session, &e))
    RACE(ferry_session_recover(session, &e))

    RACE(ferry_producer_create(session, "q", options, &out, &e))
    RACE(ferry_producer_open(client, "q", options, &out, &e))
    RACE(ferry_producer_open_anonymous(client, options, &out, &e))
    RACE(ferry_producer_send(producer, own, &e))
    RACE(ferry_producer_send_nowait(producer, received, &e))
    RACE(ferry_producer_send_record(producer, &plain, &e))
    RACE(ferry_producer_post(producer, own, &joined, 1, &receipt, &e))
    RACE(ferry_producer_confirm(producer, 2, 1, &e))
    RACE((ferry_producer_abandon(producer, 1000000), FERRY_OK))
    RACE(ferry_producer_flush(producer, 1, &e))
    RACE(ferry_producer_flush_through(producer, &sequence, 1, &e))
    RACE(ferry_producer_next_outcome(producer, 1, &outcome, &e))
    RACE(ferry_producer_request(producer, own, 1, &out, &e))
    RACE(ferry_producer_start_request(producer, own, &out, &e))
    RACE(ferry_request_reply(request, 1, &out, &e))
    RACE((ferry_python_post(producer, own), FERRY_OK))
    RACE(ferry_python_post_past_window(producer, own, &sequence, &e))

    RACE(ferry_consumer_create(session, "q", options, &out, &e))
    RACE(ferry_consumer_open(client, "topic://t", options, &out, &e))
    RACE(ferry_consumer_receive(consumer, 1, &out, &e))
    RACE(ferry_consumer_receive_batch(consumer, &taken, 1, &out, 1, &size, &e))
    RACE(ferry_consumer_receive_record(consumer, 1, &out, &record, &space, &e))
    RACE(ferry_consumer_receive_packed(consumer, NULL, 1, "pB", 2, room, cap, &answered, &e))
    ferry_dispose(answered.message);
    RACE((out = ferry_python_receive(consumer, NULL, &preview), FERRY_OK))
    RACE(ferry_consumer_recover(consumer, &e))
    RACE(ferry_span_describe(consumer, FERRY_SPAN_RECEIVE, received, &out, &e))
    RACE(ferry_message_ack(received, &e))
    RACE(ferry_message_nack(received, &e))
    RACE(ferry_message_reject(received, "why", &e))
    RACE(ferry_message_handled(received, true, &e))
    RACE(ferry_message_reply(received, &out, &e))

    RACE(ferry_wait(session, 1, &e))
    RACE(ferry_wait(closing, 1, &e))
    RACE(ferry_wait(answer, 1, &e))
    RACE(ferry_await(consumer, FERRY_EVENT_MESSAGE, session, 1, &e))
    RACE(ferry_watch(consumer, FERRY_EVENT_MESSAGE, 0, queue, 1, &e))
    RACE(ferry_watch(answer, FERRY_EVENT_READY, 0, queue, 2, &e))
    RACE((ferry_unwatch(consumer, queue, 1), ferry_unwatch(answer, queue, 2), FERRY_OK))
    RACE(ferry_queue_descriptor(queue, &descriptor, &e))
    RACE(ferry_queue_take(queue, 1, &notice, 1, &size, &e))
    RACE(ferry_queue_forward_logs(queue, FERRY_LOG_DEBUG, &e))

    RACE(ferry_dispatcher_on(dispatcher, "handleBytes", echo, NULL, &e))
    RACE(ferry_dispatcher_add(dispatcher, "other", FERRY_ANY_BODY, &e))
    RACE(ferry_dispatcher_choose(dispatcher, received, &size, &e))
    RACE(ferry_dispatcher_dispatch(dispatcher, received, NULL, &e))
    RACE(ferry_dispatcher_refuse(dispatcher, received, &out, &e))
    RACE(ferry_dispatcher_reply(received, own, &out, &e))
    RACE(ferry_mediation_create(client, "idle", 0, "out", options, &out, &e))
    RACE(ferry_mediation_next(mediation, 1, &out, &e))
    RACE(ferry_mediation_conclude(mediation, own, FERRY_STEP_CONTINUE, NULL, &e))
    RACE(ferry_mediation_get_state(running, &state, &e))

    RACE(ferry_selector_matches(selector, own, &flag, &e))
    RACE(ferry_buffer_data(buffer, &data, &size, &e))
    RACE(ferry_jndi_names(jndi, &out, &e))
    RACE(ferry_jndi_kind(jndi, "a", &kind, &e))
    RACE(ferry_jndi_lookup(jndi, "a", &out, &e))

    RACE(ferry_graph_convert(graph, NULL, &out, &e))
    RACE(ferry_graph_set(graph, "a", one, &e))
    RACE(ferry_graph_get(graph, "", 0, &value, &space, &e))
    RACE(ferry_graph_delete(graph, "a", &e))
    RACE(ferry_graph_format(graph, room, cap, &size, &e))
    RACE(ferry_graph_bytes(graph, &out, &e))
    RACE(ferry_graph_query(graph, "py", 2, room, cap, &size, &e))
    RACE(ferry_graph_apply(graph, "x\1\0\0\0a", 6, NULL, 0, &e))
    RACE(ferry_message_graph(received, "JSON:", &out, &e))
    RACE(ferry_message_set_graph(own, graph, NULL, &e))
    RACE(ferry_message_graph_bytes(own, &out, &e))
    RACE(ferry_message_is_well_formed(own, &flag, &e))
    RACE(ferry_message_check_format(own, &e))

    RACE(ferry_message_get_body_type(own, &type, &e))
    RACE(ferry_message_set_bytes(own, "{}", 2, &e))
    RACE(ferry_message_append_body(own, " ", 1, &e))
    RACE(ferry_message_clear_body(own, &e))
    RACE(ferry_message_set_body(own, plain.body, &e))
    RACE(ferry_message_set_text(own, "{}", 2, &e))
    RACE(ferry_message_get_body(own, 0, &value, &space, &e))
    RACE(ferry_message_body_length(own, &size, &e))
    RACE(ferry_message_read_body(own, 0, room, cap, &size, &e))
    RACE(ferry_message_body_buffer(own, &out, &e))
    RACE(ferry_message_set_attachment(own, "a", 1, &e))
    RACE(ferry_message_append_attachment(own, "a", 1, &e))
    RACE(ferry_message_clear_attachment(own, &e))
    RACE(ferry_message_has_attachment(own, &flag, &e))
    RACE(ferry_message_attachment_length(own, &size, &e))
    RACE(ferry_message_read_attachment(own, 0, room, cap, &size, &e))
    RACE(ferry_message_attachment_buffer(own, &out, &e))

    RACE(ferry_message_set_field(own, FERRY_FIELD_PRIORITY, one, &e))
    RACE(ferry_message_set_string_field(own, FERRY_FIELD_CORRELATION_ID, "a", &e))
    RACE(ferry_message_set_long_field(own, FERRY_FIELD_PRIORITY, 2, &e))
    RACE(ferry_message_set_bool_field(own, FERRY_FIELD_ACK_IMMEDIATELY, true, &e))
    RACE(ferry_message_get_field(own, FERRY_FIELD_PRIORITY, 0, &value, &space, &e))
    RACE(ferry_message_get_string_field(own, FERRY_FIELD_CORRELATION_ID, room, cap, &size, &e))
    RACE(ferry_message_get_long_field(own, FERRY_FIELD_PRIORITY, &number, &e))
    RACE(ferry_message_get_bool_field(own, FERRY_FIELD_ACK_IMMEDIATELY, &flag, &e))
    RACE(ferry_message_has_field(own, FERRY_FIELD_PRIORITY, &flag, &e))
    RACE(ferry_message_clear_field(own, FERRY_FIELD_PRIORITY, &e))
    RACE(ferry_message_clear_reply_fields(own, &e))

    RACE(ferry_message_set_property(own, "n", one, &e))
    RACE(ferry_message_set_string_property(own, "n", "1", &e))
    RACE(ferry_message_set_int_property(own, "n", 1, &e))
    RACE(ferry_message_set_long_property(own, "n", 1, &e))
    RACE(ferry_message_set_bool_property(own, "n", true, &e))
    RACE(ferry_message_set_double_property(own, "n", 1, &e))
    RACE(ferry_message_get_property(own, "n", 0, &value, &space, &e))
    RACE(ferry_message_get_string_property(own, "n", room, cap, &size, &e))
    RACE(ferry_message_get_long_property(own, "n", &number, &e))
    RACE(ferry_message_get_bool_property(own, "n", &flag, &e))
    RACE(ferry_message_get_double_property(own, "n", &real, &e))
    RACE(ferry_message_has_property(own, "n", &flag, &e))
    RACE(ferry_message_delete_property(own, "n", &e))
    RACE(ferry_message_get_property_names(own, &value, &space, &e))
    RACE(ferry_message_get_properties(own, &value, &space, &e))
    RACE(ferry_message_set_properties(own, &entry, 1, &e))
    RACE(ferry_message_clear_properties(own, &e))
    RACE(ferry_message_set_qualified(own, "user.n", one, &e))
    RACE(ferry_message_get_qualified(own, "user.n", 0, &value, &space, &e))
    RACE(ferry_message_delete_qualified(own, "user.n", &e))
    RACE(ferry_message_clear_qualified(own, &e))
    RACE(ferry_message_set_trace_context(own, NULL, "a=b", &e))
    RACE(ferry_message_trace_context(own, "tracestate", room, cap, &e))

    RACE(ferry_message_apply(own, "R", 1, NULL, 0, &e))
    RACE(ferry_message_query(own, "pPB", 3, room, cap, &size, &e))
    RACE(ferry_message_get_record(own, &record, &space, &e))
    RACE(ferry_message_clone(received, &out, &e))
    RACE(ferry_message_reset(own, &e))
    RACE(ferry_message_set_read_only(received, &e))
    RACE(ferry_message_is_read_only(own, &flag, &e))
    RACE(ferry_message_footprint(own, &size, &e))
    RACE(ferry_message_dump(own, true, room, cap, &size, &e))
    RACE(ferry_message_encode(own, &out, &e))
}

/* These take no handle: ferry_abi_version, ferry_bool, ferry_bus_destroy, ferry_bytes,
 * ferry_counter_name, ferry_double, ferry_jndi_open, ferry_long, ferry_map, ferry_message_decode,
 * ferry_message_from_packed, ferry_message_from_record, ferry_python_message,
 * ferry_schema_register, ferry_stream, ferry_system_id_compare. */

/* Its first calls find every handle live, and its last find none. */
static void *call_until_over(void *thread) {
    make_calls((int)(intptr_t)thread);
    warm_threads++;
    for (bool is_last = false; !is_last;) {
        is_last = is_over;
        make_calls((int)(intptr_t)thread);
        nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
    }
    return NULL;
}

static void *dispatch(void *unused) {
    CHECK(ferry_dispatcher_run(dispatcher, consumer, -1, NULL) != FERRY_INTERNAL);
    return unused;
}

static void *mediate(void *unused) {
    CHECK(ferry_mediation_run(running, &(ferry_step){pass, NULL}, 1, NULL) != FERRY_INTERNAL);
    return unused;
}

static void *dispose_all(void *start) {
    unsigned seed = (unsigned)(intptr_t)start;
    for (size_t i = 0, first = (size_t)rand_r(&seed); i < HANDLES; i++) {
        ferry_handle handle = *all[(first + i) % HANDLES];
        switch (rand_r(&seed) % 4) {
        case 0:
            ferry_dispose_later(handle);
            break;
        case 1:
            ferry_close(handle, 0, NULL);
            break;
        case 2:
            ferry_mediation_stop(handle, NULL);
        }
        ferry_dispose(handle);
        CHECK(ferry_is_disposed(handle));
        nanosleep(&(struct timespec){.tv_nsec = rand_r(&seed) % 500000}, NULL);
    }
    return NULL;
}

static pthread_t start(void *(*work)(void *), intptr_t argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, work, (void *)argument) == 0);
    return thread;
}

int main(void) {
    for (int round = 0; round < ROUNDS; round++) {
        open_all();
        warm_threads = 0;
        is_over = false;
        pthread_t threads[THREADS + 2] = {start(dispatch, 0), start(mediate, 0)};
        for (int i = 0; i < THREADS; i++) {
            threads[2 + i] = start(call_until_over, i);
        }
        while (warm_threads < THREADS) {
            nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
        }
        pthread_t other = start(dispose_all, 2 * round);
        dispose_all((void *)(intptr_t)(2 * round + 1));
        pthread_join(other, NULL);
        is_over = true;
        for (int i = 0; i < THREADS + 2; i++) {
            pthread_join(threads[i], NULL);
        }
        CHECK(ferry_live_handles() == 0);
    }
    return 0;
}
