/* The C peer: Qpid Proton's connection driver on one blocking socket, which has
 * no threads or locks to pay for. One message object and one buffer serve every
 * message. */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <proton/connection_driver.h>
#include <proton/engine.h>
#include <proton/message.h>
#include <proton/sasl.h>

#include "workload.h"

#define LITERAL(text) pn_bytes(sizeof(text) - 1, text)

enum {
    MAX_FRAME = 1 << 20,
    /* Write once this much is waiting, so that large bodies are still in the
       cache. */
    WRITE_BATCH = 256 << 10,
    ROOM_FOR_HEADERS = 4096,
};

typedef struct {
    const workload *work;
    int socket;
    pn_connection_driver_t driver;
    pn_session_t *session;
    pn_message_t *message;
    pn_rwbytes_t buffer;
    size_t buffered;
    uint64_t last_sent_id, last_received_id;
    int32_t confirmed, received;
    pn_link_t *sender, *receiver;
} client;

static bool equal(pn_bytes_t a, pn_bytes_t b) {
    return a.size == b.size && memcmp(a.start, b.start, a.size) == 0;
}

static void send_message(client *c, pn_link_t *link, int32_t sequence) {
    pn_message_t *message = c->message;
    /* Without this, Proton would first decode the last message's properties and
     * body again. */
    pn_message_clear(message);
    pn_message_set_durable(message, true);
    pn_message_set_inferred(message, true);
    pn_message_set_id(message, (pn_msgid_t){.type = PN_ULONG, .u.as_ulong = ++c->last_sent_id});

    pn_data_t *properties = pn_message_properties(message);
    pn_data_put_map(properties);
    pn_data_enter(properties);
    pn_data_put_string(properties, LITERAL("region"));
    pn_data_put_string(properties, LITERAL(REGION));
    pn_data_put_string(properties, LITERAL("sequence"));
    pn_data_put_int(properties, sequence);
    pn_data_put_string(properties, LITERAL("urgent"));
    pn_data_put_bool(properties, is_urgent(sequence));
    pn_data_exit(properties);

    pn_data_put_binary(pn_message_body(message), pn_bytes(c->work->size, c->work->body));

    pn_delivery(link, pn_dtag((const char *)&sequence, sizeof sequence));
    require(pn_message_send(message, link, &c->buffer) >= 0, "cannot encode a message");
}

static void verify_message(client *c) {
    pn_message_t *message = c->message;
    require(pn_message_decode(message, c->buffer.start, c->buffered) == 0, "undecodable message");
    pn_msgid_t id = pn_message_get_id(message);
    received got = {.id_is_new = id.type == PN_ULONG && id.u.as_ulong != c->last_received_id,
                    .sequence = -1};
    c->last_received_id = id.u.as_ulong;

    pn_data_t *properties = pn_message_properties(message);
    pn_data_rewind(properties);
    pn_data_next(properties);
    pn_data_enter(properties);
    while (pn_data_next(properties)) {
        pn_bytes_t name = pn_data_get_string(properties);
        pn_data_next(properties);
        if (equal(name, LITERAL("region"))) {
            pn_bytes_t region = pn_data_get_string(properties);
            got.region = region.start;
            got.region_size = region.size;
        } else if (equal(name, LITERAL("sequence"))) {
            got.sequence = pn_data_get_int(properties);
        } else if (equal(name, LITERAL("urgent"))) {
            got.urgent = pn_data_get_bool(properties);
        }
    }

    pn_data_t *body = pn_message_body(message);
    pn_data_rewind(body);
    pn_data_next(body);
    pn_bytes_t bytes = pn_data_get_binary(body);
    got.body = bytes.start;
    got.body_size = bytes.size;
    workload_verify(c->work, c->received, &got);
}

static void on_outcome(client *c, pn_delivery_t *delivery) {
    require(pn_delivery_remote_state(delivery) == PN_ACCEPTED, "a message was not accepted");
    pn_delivery_settle(delivery);
    c->confirmed++;
}

static void on_transfer(client *c, pn_link_t *link, pn_delivery_t *delivery) {
    if (!pn_delivery_readable(delivery)) {
        return;
    }
    size_t pending = pn_delivery_pending(delivery);
    require(pending <= c->buffer.size - c->buffered, "a message is too large");
    pn_link_recv(link, c->buffer.start + c->buffered, pending);
    c->buffered += pending;
    if (!pn_delivery_partial(delivery)) {
        verify_message(c);
        c->buffered = 0;
        pn_delivery_update(delivery, PN_ACCEPTED);
        pn_delivery_settle(delivery);
        c->received++;
    }
}

static void require_no_error(pn_condition_t *condition) {
    if (pn_condition_is_set(condition)) {
        fprintf(stderr, "%s\n", pn_condition_get_description(condition));
        require(false, pn_condition_get_name(condition));
    }
}

static void handle_events(client *c) {
    pn_event_t *event;
    while ((event = pn_connection_driver_next_event(&c->driver)) != NULL) {
        switch (pn_event_type(event)) {
        case PN_DELIVERY:
            if (pn_link_is_sender(pn_event_link(event))) {
                on_outcome(c, pn_event_delivery(event));
            } else {
                on_transfer(c, pn_event_link(event), pn_event_delivery(event));
            }
            break;
        case PN_LINK_REMOTE_CLOSE:
        case PN_SESSION_REMOTE_CLOSE:
        case PN_CONNECTION_REMOTE_CLOSE:
        case PN_TRANSPORT_ERROR:
            if (pn_event_condition(event) != NULL) {
                require_no_error(pn_event_condition(event));
            }
            break;
        default:
            break;
        }
    }
}

static void write_all(client *c) {
    handle_events(c);
    pn_bytes_t output;
    while ((output = pn_connection_driver_write_buffer(&c->driver)).size > 0) {
        ssize_t written = send(c->socket, output.start, output.size, 0);
        require(written > 0, "the connection was lost");
        pn_connection_driver_write_done(&c->driver, (size_t)written);
    }
}

/* Writes what is waiting, then waits for input and handles it. */
static void exchange(client *c) {
    write_all(c);
    pn_rwbytes_t input = pn_connection_driver_read_buffer(&c->driver);
    ssize_t size = recv(c->socket, input.start, input.size, 0);
    require(size > 0, "the connection was lost");
    pn_connection_driver_read_done(&c->driver, (size_t)size);
    handle_events(c);
}

static void open_link(client *c, pn_link_t *link, const char *queue) {
    pn_terminus_t *node = pn_link_is_sender(link) ? pn_link_target(link) : pn_link_source(link);
    pn_terminus_set_address(node, queue);
    pn_data_put_symbol(pn_terminus_capabilities(node), LITERAL("queue"));
    pn_link_set_snd_settle_mode(link, PN_SND_UNSETTLED);
    pn_link_open(link);
    c->confirmed = c->received = 0;
    while (pn_link_state(link) & PN_REMOTE_UNINIT) {
        exchange(c);
    }
}

static void close_link(client *c, pn_link_t *link) {
    write_all(c);
    pn_link_close(link);
    while (!(pn_link_state(link) & PN_REMOTE_CLOSED)) {
        exchange(c);
    }
    pn_link_free(link);
}

static void send_pass(const workload *work, void *state, const char *queue, int32_t count) {
    client *c = state;
    pn_link_t *link = pn_sender(c->session, queue);
    open_link(c, link, queue);
    int32_t sent = 0;
    while (c->confirmed < count) {
        while (sent < count && sent - c->confirmed < work->window && pn_link_credit(link) > 0) {
            send_message(c, link, sent++);
            if (pn_session_outgoing_bytes(c->session) >= WRITE_BATCH) {
                write_all(c);
            }
        }
        exchange(c);
    }
    close_link(c, link);
}

static void top_up(const workload *work, pn_link_t *link) {
    if (pn_link_credit(link) <= work->window / 2) {
        pn_link_flow(link, work->window - pn_link_credit(link));
    }
}

static void receive_pass(const workload *work, void *state, const char *queue, int32_t count) {
    client *c = state;
    pn_link_t *link = pn_receiver(c->session, queue);
    open_link(c, link, queue);
    c->last_received_id = 0;
    while (c->received < count) {
        top_up(work, link);
        exchange(c);
    }
    close_link(c, link);
}

static void trip(const workload *work, void *state, int32_t sequence) {
    client *c = state;
    top_up(work, c->receiver);
    send_message(c, c->sender, sequence);
    while (c->received <= sequence) {
        exchange(c);
    }
}

static void echo(client *c, const char *queue) {
    open_link(c, c->sender = pn_sender(c->session, "there"), queue);
    open_link(c, c->receiver = pn_receiver(c->session, "back"), queue);
    workload_echo(c->work, c, trip);
    close_link(c, c->receiver);
}

/* The harness's proof that another program acknowledged everything that it
 * received. */
static void require_empty(client *c, const char *queue) {
    pn_link_t *link = pn_receiver(c->session, queue);
    open_link(c, link, queue);
    pn_link_drain(link, 1);
    while (pn_link_draining(link)) {
        exchange(c);
    }
    require(c->received == 0 && c->buffered == 0, "a message is left on the queue");
    close_link(c, link);
}

static int connect_to(const char *url) {
    char host[INET_ADDRSTRLEN];
    unsigned short port;
    struct sockaddr_in address = {.sin_family = AF_INET};
    require(sscanf(url, "amqp://%15[0-9.]:%hu", host, &port) == 2 &&
                inet_pton(AF_INET, host, &address.sin_addr) == 1,
            "the URL must be amqp://IPV4:PORT");
    address.sin_port = htons(port);
    int connection = socket(AF_INET, SOCK_STREAM, 0);
    require(connect(connection, (struct sockaddr *)&address, sizeof address) == 0,
            "cannot connect");
    setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return connection;
}

int main(int argc, char **argv) {
    workload work = workload_parse(argc, argv);
    size_t capacity = work.size + ROOM_FOR_HEADERS;
    client c = {.work = &work,
                .socket = connect_to(work.url),
                .message = pn_message(),
                .buffer = pn_rwbytes(capacity, malloc(capacity))};
    require(c.buffer.start != NULL && pn_connection_driver_init(&c.driver, NULL, NULL) == 0,
            "out of memory");
    pn_sasl_allowed_mechs(pn_sasl(c.driver.transport), "ANONYMOUS");
    pn_transport_set_max_frame(c.driver.transport, MAX_FRAME);
    pn_connection_set_container(c.driver.connection, "proton-c");
    pn_connection_open(c.driver.connection);
    c.session = pn_session(c.driver.connection);
    pn_session_open(c.session);

    if (strcmp(work.direction, "empty") == 0) {
        require_empty(&c, work.queue);
    } else if (workload_is_echo(&work)) {
        echo(&c, work.queue);
    } else {
        workload_run(&work, &c, send_pass, receive_pass);
    }

    pn_connection_close(c.driver.connection);
    while (!(pn_connection_state(c.driver.connection) & PN_REMOTE_CLOSED)) {
        exchange(&c);
    }
    return EXIT_SUCCESS;
}
