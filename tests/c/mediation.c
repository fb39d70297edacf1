/* The dispatcher, mediations and routing paths. */
#include "check.h"

enum { PATIENCE = 60000, TEXT = 512 };

static ferry_client client;

static ferry_message with_body(ferry_value body, const char *type) {
    ferry_message message;
    OK(ferry_message_create(&message, &err));
    OK(ferry_message_set_body(message, body, &err));
    if (type) {
        OK(ferry_message_set_string_field(message, FERRY_FIELD_TYPE, type, &err));
    }
    return message;
}

static ferry_message routed(ferry_message message, ferry_field field, const char *const *stops) {
    ferry_value path[8];
    size_t count = 0;
    for (; stops[count]; count++) {
        path[count] = ferry_string(stops[count]);
    }
    OK(ferry_message_set_field(message, field, ferry_stream(path, count), &err));
    return message;
}
#define PATH(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Sends a message, and gives it up. */
static void post(const char *destination, ferry_message message) {
    ferry_producer producer;
    OK(ferry_producer_create(client, destination, 0, &producer, &err));
    OK(ferry_producer_send(producer, message, &err));
    ferry_dispose(message);
    ferry_dispose(producer);
}

/* Takes the next message of a queue, and checks its text. */
static ferry_message take(const char *queue, const char *body) {
    ferry_consumer consumer;
    ferry_message message;
    char found[TEXT] = "";
    size_t copied;
    OK(ferry_consumer_create(client, queue, 0, &consumer, &err));
    OK(ferry_consumer_receive(consumer, PATIENCE, &message, &err));
    OK(ferry_message_read_body(message, 0, found, sizeof found - 1, &copied, &err));
    CHECK(strcmp(found, body) == 0);
    OK(ferry_message_ack(message, &err));
    ferry_dispose(consumer);
    return message;
}

static void expect_letter(const char *body, const char *words) {
    char memory[TEXT];
    ferry_space space = {.data = memory, .size = sizeof memory};
    ferry_value reason;
    ferry_message letter = take("DLQ", body);
    OK(ferry_message_get_field(letter, FERRY_FIELD_DEAD_LETTER_REASON, FERRY_TYPE_STRING, &reason,
                               &space, &err));
    CHECK(strstr(reason.data, words));
    ferry_dispose(letter);
}

/* What a handler was last called with. */
typedef struct {
    int calls;
    ferry_type type;
    size_t len;
} seen;

static bool note(void *context, const ferry_value *body, ferry_message m, ferry_message *reply) {
    (void)m, (void)reply;
    seen *last = context;
    *last = (seen){last->calls + 1, body->type, body->len};
    return true;
}

static void every_body_type_is_dispatched(void) {
    static char large[5000];
    const char *names[] = {"handleBase", "handleText",   "handleBytes",
                           "handleMap",  "handleStream", "handleObject"};
    const ferry_entry entries[] = {{"qty", ferry_int(3)}};
    const ferry_value items[] = {ferry_int(1), ferry_string("two")};
    const ferry_value bodies[] = {
        {.type = FERRY_TYPE_NULL}, ferry_string("abc"),
        ferry_bytes(large, 5000),  ferry_map(entries, 1),
        ferry_stream(items, 2),    {.type = FERRY_TYPE_OBJECT, .data = "\xac\xed\0\5p", .len = 5}};
    seen untyped[6] = {{0}}, typed = {0};
    ferry_dispatcher dispatcher;
    OK(ferry_dispatcher_create(&dispatcher, &err));
    OK(ferry_dispatcher_on(dispatcher, "created", note, &typed, &err));
    CHECK(ferry_dispatcher_on(dispatcher, "created", note, NULL, &err) == FERRY_INVALID_ARGUMENT);
    CHECK(ferry_dispatcher_on(dispatcher, "none", NULL, NULL, &err) == FERRY_INVALID_ARGUMENT);
    for (int i = 0; i < 6; i++) {
        ferry_message plain = with_body(bodies[i], NULL), named = with_body(bodies[i], "created");
        ferry_message other = with_body(bodies[i], "deleted"), reply;
        CHECK(ferry_dispatcher_dispatch(dispatcher, plain, NULL, &err) == FERRY_UNKNOWN_OPERATION);
        CHECK(strstr(err.message, names[i]) && strstr(err.message, "created"));
        OK(ferry_dispatcher_on(dispatcher, names[i], note, &untyped[i], &err));
        OK(ferry_dispatcher_dispatch(dispatcher, plain, &reply, &err));
        OK(ferry_dispatcher_dispatch(dispatcher, named, NULL, &err));
        CHECK(ferry_dispatcher_dispatch(dispatcher, other, NULL, &err) == FERRY_UNKNOWN_OPERATION);
        CHECK(reply == 0 && untyped[i].calls == 1 && typed.calls == i + 1);
        CHECK(untyped[i].type == bodies[i].type && untyped[i].len == bodies[i].len);
        CHECK(typed.type == bodies[i].type && typed.len == bodies[i].len);
        ferry_dispose(plain), ferry_dispose(named), ferry_dispose(other);
    }
    ferry_dispose(dispatcher);
}

/* Fails once, and then replies with the body and a mark. */
static bool answer(void *context, const ferry_value *body, ferry_message m, ferry_message *reply) {
    (void)m;
    *reply = with_body(*body, NULL);
    OK(ferry_message_append_body(*reply, "!", 1, &err));
    return ++*(int *)context > 1;
}

typedef struct {
    ferry_mediation mediation;
    int calls, last_call;
} run;

static ferry_step_outcome count(void *context, ferry_message m, const char **text) {
    (void)m, (void)text;
    run *state = context;
    if (++state->calls == state->last_call) {
        OK(ferry_mediation_stop(state->mediation, &err));
    }
    return FERRY_STEP_CONTINUE;
}

static ferry_step_outcome sign(void *context, ferry_message m, const char **text) {
    (void)text;
    OK(ferry_message_append_body(m, context, strlen(context), &err));
    return FERRY_STEP_CONTINUE;
}

static ferry_mediation open_mediation(const char *from, const char *to) {
    ferry_options options;
    ferry_mediation mediation;
    OK(ferry_options_create("allow=b c service back answers,max_hops=3,batch=1", &options, &err));
    OK(ferry_mediation_create(client, from, 0, to, options, &mediation, &err));
    ferry_dispose(options);
    return mediation;
}

/* Runs a mediation for some turns, and gives it up. */
static ferry_mediation_state mediate(ferry_mediation mediation, int turns, ferry_step step) {
    run state = {mediation, 0, turns};
    ferry_mediation_state done;
    OK(ferry_mediation_run(mediation, (ferry_step[]){{count, &state}, step}, 2, &err));
    OK(ferry_mediation_get_state(mediation, &done, &err));
    ferry_dispose(mediation);
    return done;
}

static void a_path_of_three_hops_and_its_reply(void) {
    ferry_mediation on_b = open_mediation("b", NULL), on_back = open_mediation("back", NULL);
    ferry_message request = with_body(ferry_string(">"), NULL);
    routed(request, FERRY_FIELD_FORWARD_PATH, PATH("b", "c", "service"));
    routed(request, FERRY_FIELD_REVERSE_PATH, PATH("c", "back", "answers"));
    OK(ferry_message_set_field(request, FERRY_FIELD_REPLY_PRIORITY, ferry_int(8), &err));
    post("service", with_body(ferry_string("odd"), "deleted"));
    post("a", request);
    CHECK(mediate(on_b, 1, (ferry_step){sign, "b"}).forwarded == 1);

    int calls = 0;
    ferry_dispatcher dispatcher;
    ferry_consumer consumer;
    OK(ferry_dispatcher_create(&dispatcher, &err));
    OK(ferry_dispatcher_on(dispatcher, "handleText", answer, &calls, &err));
    OK(ferry_consumer_create(client, "service", 0, &consumer, &err));
    while (calls < 2) {
        CHECK(ferry_dispatcher_run(dispatcher, consumer, 20, &err) == FERRY_TIMEOUT);
    }
    ferry_dispose(consumer);
    CHECK(ferry_dispatcher_run(dispatcher, consumer, 0, &err) == FERRY_DISPOSED);
    ferry_dispose(dispatcher);
    expect_letter("odd", "\"deleted\"; the operations are: handleText");

    CHECK(mediate(on_back, 1, (ferry_step){sign, "r"}).is_transacted);
    ferry_value priority;
    ferry_message reply = take("answers", ">b!r");
    OK(ferry_message_get_field(reply, FERRY_FIELD_PRIORITY, FERRY_TYPE_INT, &priority, NULL, &err));
    CHECK(priority.integer == 8);
    ferry_dispose(reply);
}

static void loops_are_dead_lettered(void) {
    ferry_message message = with_body(ferry_string("round"), NULL);
    post("x", routed(message, FERRY_FIELD_FORWARD_PATH, PATH("y", "z", "x")));
    expect_letter("round", "a routing loop");
    post("self", with_body(ferry_string("again"), NULL));
    CHECK(mediate(open_mediation("self", "self"), 4, (ferry_step){sign, "+"}).dead_lettered == 1);
    expect_letter("again+++", "a routing loop");
}

/* The body is the number of the outcome. An outage ends after one try. */
static ferry_step_outcome obey(void *context, ferry_message m, const char **text) {
    char digit;
    size_t copied;
    OK(ferry_message_read_body(m, 0, &digit, 1, &copied, &err));
    ferry_step_outcome outcome = (ferry_step_outcome)(digit - '0');
    if (outcome == FERRY_STEP_UNAVAILABLE && (*(int *)context)++) {
        return FERRY_STEP_CONTINUE;
    }
    *text = outcome == FERRY_STEP_INVALID ? "it is wrong" : "elsewhere";
    return outcome;
}

static void each_outcome_has_its_effect(void) {
    int outages = 0;
    for (const char *const *body = PATH("0", "1", "2", "3", "4"); *body; body++) {
        post("in", with_body(ferry_string(*body), NULL));
    }
    ferry_mediation_state done =
        mediate(open_mediation("in", "out"), 6, (ferry_step){obey, &outages});
    CHECK(done.forwarded == 3 && done.dropped == 1 && done.dead_lettered == 1);
    ferry_dispose(take("elsewhere", "0"));
    ferry_dispose(take("elsewhere", "1"));
    ferry_dispose(take("out", "4"));
    expect_letter("3", "it is wrong");
}

int main(void) {
    OK(ferry_client_create("mem://mediation?retry_delay=1ms", 0, &client, &err));
    every_body_type_is_dispatched();
    a_path_of_three_hops_and_its_reply();
    loops_are_dead_lettered();
    each_outcome_has_its_effect();
    ferry_mediation left = open_mediation("in", NULL);
    ferry_dispose(client);
    CHECK(ferry_is_disposed(left) && ferry_live_handles() == 0);
    OK(ferry_bus_destroy("mem://mediation", &err));
    return 0;
}
