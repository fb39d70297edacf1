/* Subscriptions, request and reply, dead letters, changes of the connection, and tokens. */
#define _POSIX_C_SOURCE 200809L

#include "check.h"
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE = 60000, NAME = 256 };

static pid_t server;

static void stop_server(void) {
    if (server > 0) {
        kill(server, SIGKILL);
        waitpid(server, NULL, 0);
        server = 0;
    }
}

/* Starts `ferrymq serve`, which make puts on the path, and replaces `url` by where it listens. */
static void start_server(char url[NAME]) {
    int ends[2];
    CHECK(pipe(ends) == 0 && (server = fork()) >= 0);
    if (server == 0) {
        dup2(ends[1], STDOUT_FILENO);
        execlp("ferrymq", "ferrymq", "serve", "--memory", "--listen", url, (char *)NULL);
        _exit(1);
    }
    close(ends[1]);
    FILE *output = fdopen(ends[0], "r");
    CHECK(output && fscanf(output, "listening on %255s", url) == 1);
    fclose(output);
}

static ferry_message text(const char *body) {
    ferry_message message;
    OK(ferry_message_create(&message, &err));
    OK(ferry_message_set_text(message, body, strlen(body), &err));
    return message;
}

static void publish(ferry_client client, const char *destination, const char *body) {
    ferry_producer producer;
    ferry_message message = text(body);
    OK(ferry_producer_create(client, destination, 0, &producer, &err));
    OK(ferry_producer_send(producer, message, &err));
    ferry_dispose(message);
    ferry_dispose(producer);
}

/* Checks the body of a received message, and is done with it. */
static void finish(ferry_message message, const char *body) {
    char found[NAME] = "";
    size_t copied;
    OK(ferry_message_read_body(message, 0, found, sizeof found - 1, &copied, &err));
    CHECK(strcmp(found, body) == 0);
    OK(ferry_message_ack(message, &err));
    ferry_dispose(message);
}

static ferry_message next(ferry_consumer consumer) {
    ferry_message message;
    OK(ferry_consumer_receive(consumer, PATIENCE, &message, &err));
    return message;
}

static void a_subscription_keeps_messages_until_it_is_deleted(ferry_client client) {
    ferry_options named;
    ferry_consumer audit;
    OK(ferry_options_create("subscription=audit", &named, &err));
    OK(ferry_consumer_create(client, "topic://prices/>", named, &audit, &err));
    ferry_dispose(audit);
    publish(client, "topic://other", "other");
    publish(client, "topic://prices/eu", "kept");
    OK(ferry_consumer_create(client, "topic://prices/>", named, &audit, &err));
    finish(next(audit), "kept");
    ferry_dispose(audit);
    OK(ferry_client_unsubscribe(client, "audit", &err));
    CHECK(ferry_client_unsubscribe(client, "audit", &err) == FERRY_NOT_FOUND);
    ferry_dispose(named);
}

static void a_temporary_topic_is_a_destination(ferry_client client) {
    ferry_temporary topic;
    ferry_consumer subscriber;
    char name[NAME];
    OK(ferry_temporary_topic_create(client, &topic, &err));
    OK(ferry_temporary_destination(topic, name, sizeof name, &err));
    OK(ferry_consumer_create(client, name, 0, &subscriber, &err));
    publish(client, name, "hello");
    finish(next(subscriber), "hello");
}

static void a_request_gets_its_reply(ferry_client client) {
    ferry_producer asker, replier;
    ferry_consumer requests;
    ferry_request pending;
    ferry_message question = text("tea"), answer, reply;
    OK(ferry_producer_create(client, "quotes", 0, &asker, &err));
    OK(ferry_consumer_create(client, "quotes", 0, &requests, &err));
    OK(ferry_producer_open_anonymous(client, 0, &replier, &err));
    OK(ferry_wait(replier, PATIENCE, &err));
    OK(ferry_producer_start_request(asker, question, &pending, &err));
    CHECK(ferry_request_reply(pending, 0, &reply, &err) == FERRY_TIMEOUT);

    ferry_message request = next(requests);
    OK(ferry_message_reply(request, &answer, &err));
    OK(ferry_message_set_text(answer, "250", 3, &err));
    OK(ferry_producer_send(replier, answer, &err));
    finish(request, "tea");

    OK(ferry_request_reply(pending, PATIENCE, &reply, &err));
    finish(reply, "250");
    CHECK(ferry_producer_request(asker, question, 10, &reply, &err) == FERRY_TIMEOUT);
    ferry_dispose(pending);
    ferry_dispose(answer);
    ferry_dispose(question);
}

static void a_message_that_always_fails_is_dead_lettered(ferry_client client) {
    ferry_options options;
    ferry_consumer consumer, letters;
    OK(ferry_options_create("retry_delay=0", &options, &err));
    OK(ferry_consumer_create(client, "poisoned", options, &consumer, &err));
    OK(ferry_consumer_create(client, "DLQ", 0, &letters, &err));
    publish(client, "poisoned", "bad");
    for (int tries = 0; tries < 10; tries++) {
        ferry_message message = next(consumer);
        bool redelivered;
        OK(ferry_message_get_bool_field(message, FERRY_FIELD_REDELIVERED, &redelivered, &err));
        CHECK(redelivered == (tries > 0));
        OK(ferry_message_nack(message, &err));
        ferry_dispose(message);
    }
    finish(next(letters), "bad");
    publish(client, "poisoned", "good");
    finish(next(consumer), "good");
    ferry_dispose(options);
}

static void messaging_works(const char *url) {
    ferry_client client;
    OK(ferry_client_create(url, 0, &client, &err));
    a_subscription_keeps_messages_until_it_is_deleted(client);
    a_temporary_topic_is_a_destination(client);
    a_request_gets_its_reply(client);
    a_message_that_always_fails_is_dead_lettered(client);
    ferry_dispose(client);
}

static void give_token(ferry_client client, const char *token, const char *failure) {
    OK(ferry_client_await_token_request(client, PATIENCE, &err));
    OK(ferry_client_provide_token(client, token, failure, &err));
}

static void expect_change(ferry_client client, uint32_t kind, const char *words) {
    ferry_change change;
    OK(ferry_client_next_change(client, PATIENCE, &change, &err));
    CHECK(change.kind == kind && strstr(change.detail.message, words));
}

static void a_silent_server_fails_a_waiting_call(const char *url) {
    ferry_options options;
    ferry_client client;
    ferry_consumer consumer;
    OK(ferry_options_create("idle_timeout=3s,reconnect=false", &options, &err));
    OK(ferry_client_create(url, options, &client, &err));
    CHECK(kill(server, SIGSTOP) == 0 && waitpid(server, NULL, WUNTRACED) == server);
    CHECK(ferry_consumer_create(client, "q", 0, &consumer, &err) == FERRY_CONNECTION);
    expect_change(client, FERRY_CHANGE_FAILED, "idle timeout");
    CHECK(kill(server, SIGCONT) == 0);
    ferry_dispose(client);
    ferry_dispose(options);
}

static void each_attempt_asks_for_a_token_and_changes_are_told(char url[NAME]) {
    ferry_options options;
    ferry_client client;
    OK(ferry_options_create("user=ann,token_provider=true", &options, &err));
    OK(ferry_client_open(url, options, &client, &err));
    give_token(client, "first", NULL);
    OK(ferry_wait(client, PATIENCE, &err));

    stop_server();
    start_server(url);
    expect_change(client, FERRY_CHANGE_INTERRUPTED, "");
    give_token(client, "second", NULL);
    expect_change(client, FERRY_CHANGE_RESTORED, "127.0.0.1");

    stop_server();
    expect_change(client, FERRY_CHANGE_INTERRUPTED, "");
    give_token(client, NULL, "the vault is sealed");
    expect_change(client, FERRY_CHANGE_FAILED, "the vault is sealed");
    CHECK(ferry_client_check(client, &err) == FERRY_UNAUTHORIZED);
    ferry_dispose(client);
    ferry_dispose(options);
}

int main(void) {
    char url[NAME] = "127.0.0.1:0";
    atexit(stop_server);
    start_server(url);
    messaging_works("mem://");
    messaging_works(url);
    a_silent_server_fails_a_waiting_call(url);
    each_attempt_asks_for_a_token_and_changes_are_told(url);
    CHECK(ferry_live_handles() == 0);
    return 0;
}
