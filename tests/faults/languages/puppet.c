/* The C puppet; see conftest.py. */

#include "../../c/check.h"

#include <pthread.h>

static const char *path, *word;
static char body[1 << 20];
/* By the first letter of their names. */
static ferry_handle links[128];
static ferry_message last;

static ferry_status send_file(ferry_producer producer, bool is_text, bool waits) {
    FILE *file = fopen(path, "rb");
    CHECK(file);
    ferry_value value = ferry_bytes(body, fread(body, 1, sizeof body, file));
    fclose(file);
    ferry_message message;
    OK(ferry_message_create(&message, &err));
    if (is_text) {
        value.type = FERRY_TYPE_STRING;
        OK(ferry_message_set_property(message, "same", value, &err));
    }
    OK(ferry_message_set_body(message, value, &err));
    ferry_status status =
        (waits ? ferry_producer_send : ferry_producer_send_nowait)(producer, message, &err);
    ferry_dispose(message);
    return status;
}

static void save_last(void) {
    ferry_body_type type;
    char same[64];
    size_t size, same_size;
    OK(ferry_message_get_body_type(last, &type, &err));
    OK(ferry_message_read_body(last, 0, body, sizeof body, &size, &err));
    word = type == FERRY_BODY_TEXT ? "text" : "bytes";
    if (type == FERRY_BODY_TEXT) {
        OK(ferry_message_get_string_property(last, "same", same, sizeof same, &same_size, &err));
        CHECK(same_size == size && memcmp(same, body, size) == 0);
    }
    FILE *file = fopen(path, "wb");
    CHECK(file && fwrite(body, 1, size, file) == size && fclose(file) == 0);
}

static ferry_status reply(void) {
    ferry_message message;
    ferry_producer producer;
    OK(ferry_message_reply(last, &message, &err));
    OK(ferry_producer_open_anonymous(links['c'], 0, &producer, &err));
    OK(ferry_wait(producer, -1, &err));
    return ferry_producer_send(producer, message, &err);
}

static void *provide_tokens(void *handle) {
    ferry_client client = (uintptr_t)handle;
    while (ferry_client_await_token_request(client, -1, NULL) == FERRY_OK) {
        char token[64];
        FILE *file = fopen(path, "r");
        CHECK(file && fgets(token, sizeof token, file) && fclose(file) == 0);
        ferry_client_provide_token(client, token, NULL, NULL);
    }
    return NULL;
}

static ferry_status log_in(const char *url, ferry_client *client) {
    ferry_options options;
    pthread_t provider;
    OK(ferry_options_create("token_provider=true", &options, &err));
    OK(ferry_client_open(url, options, client, &err));
    CHECK(pthread_create(&provider, NULL, provide_tokens, (void *)(uintptr_t)*client) == 0);
    pthread_detach(provider);
    return ferry_wait(*client, -1, &err);
}

static ferry_status obey(const char *call, const char *name) {
#define IS(text) (strcmp(call, text) == 0)
    ferry_handle *link = &links[name[0] & 127];
    if (IS("connect")) {
        return ferry_client_create(name, 0, &links['c'], &err);
    } else if (IS("login")) {
        return log_in(name, &links['c']);
    } else if (IS("producer")) {
        return ferry_producer_create(links['c'], name, 0, link, &err);
    } else if (IS("consumer")) {
        ferry_options options;
        OK(ferry_options_create("selector=TRUE", &options, &err));
        return ferry_consumer_create(links['c'], name, options, link, &err);
    } else if (IS("text") || IS("bytes") || IS("post")) {
        return send_file(*link, IS("text"), !IS("post"));
    } else if (IS("receive")) {
        OK(ferry_consumer_receive(*link, -1, &last, &err));
        save_last();
        return FERRY_OK;
    } else if (IS("ack") || IS("nack")) {
        return (IS("ack") ? ferry_message_ack : ferry_message_nack)(last, &err);
    } else if (IS("reply")) {
        return reply();
    } else if (IS("forward")) {
        return ferry_producer_send(*link, last, &err);
    }
    CHECK(IS("close"));
    return ferry_close(*link, -1, &err);
}

int main(int count, char **arguments) {
    CHECK(count == 2);
    path = arguments[1];
    for (char call[16], name[512]; scanf("%15s %511s", call, name) == 2; fflush(stdout)) {
        word = "";
        if (obey(call, name) == FERRY_OK) {
            printf("ok %s\n", word);
        } else {
            printf("error %d %s\n", err.status, err.message);
        }
    }
    return 0;
}
