// ferrymq.hpp.

#include <ferrymq.hpp>
#include <functional>
#include <poll.h>
#include <thread>

#include "check.h"

using namespace ferrymq;
using namespace std::chrono_literals;
using namespace std::string_literals;

template <class... Types>
constexpr bool are_move_only = ((std::is_nothrow_move_constructible_v<Types> &&
                                 std::is_nothrow_move_assignable_v<Types> &&
                                 !std::is_copy_constructible_v<Types> &&
                                 !std::is_copy_assignable_v<Types> &&
                                 sizeof(Types) == sizeof(ferry_handle)) &&
                                ...);
static_assert(are_move_only<Client, Session, Producer, Consumer, Message, Options, Buffer, Selector,
                            Temporary, CompletionQueue, Bus>);

template <class Call> static bool throws(ferry_status status, std::string_view words, Call call) {
    try {
        call();
    } catch (const Error &error) {
        snprintf(err.message, sizeof err.message, "%s", error.what());
        return error.status() == status && std::string_view(error.what()).find(words) != words.npos;
    }
    return false;
}

static void values_keep_their_types() {
    Stream all{{},
               true,
               std::int8_t{-1},
               std::int16_t{-2},
               -3,
               INT64_MIN,
               std::uint8_t{1},
               std::uint16_t{2},
               3u,
               UINT64_MAX,
               1.5f,
               2.5,
               U'\U0001F680',
               "a\0b"s,
               std::string(5000, 'x'),
               Bytes{0, 255},
               Time(1234ms),
               Tagged{FERRY_TYPE_UUID, "0123456789abcdef"}};
    Map body{{"all", all}, {"nested", Map{{"text", "tea"}}}};
    Buffer encoded = Message(body).encode();
    CHECK(Message::decode(encoded.view()).body<Map>() == body);
    CHECK(Message().body() == Value());

    Message message("12");
    message.set_property("qty", 300).set_property("wide", 1LL).set_property("name", "tea"s);
    CHECK((message.properties() == Map{{"qty", 300}, {"wide", std::int64_t{1}}, {"name", "tea"}}));
    CHECK(message.property<long long>("qty") == 300 &&
          message.property<std::string>("qty") == "300");
    CHECK(!message.delete_property("name").property("name"));
    CHECK(throws(FERRY_CONVERSION, "qty", [&] { message.property<std::int8_t>("qty"); }));
    CHECK(throws(FERRY_INVALID_ARGUMENT, "NUL", [&] { message.set_property("a\0b"s, 1); }));
    CHECK(throws(FERRY_INVALID_ARGUMENT, "NUL", [&] { Message(Map{{"a\0b"s, 1}}); }));
    CHECK(throws(FERRY_INVALID_ARGUMENT, "UTF-8", [&] { message.set_body("\xff"); }));
    CHECK(Selector("qty > 2").matches(message) && !Selector("qty < 2").matches(message));

    CHECK(!message.attachment());
    Buffer attachment = *message.set_attachment("\0!"s).attachment();
    Buffer text = message.append_body(std::string_view("345", 2)).body_buffer();
    CHECK(message.set_bytes("abc", 2).body<Bytes>() == (Bytes{'a', 'b'}));
    CHECK(message.set_property("long", std::string(900, 'x')).dump().size() > 900);
    message.dispose();
    CHECK(text.view() == "1234" && attachment.view() == "\0!"s);
}

static void fields_are_typed() {
    Message message;
    CHECK(!message.ttl() && !message.priority() && !message.reliability() && !message.id());
    CHECK(message.reply_priority() == 4 && message.delivery_mode() == DeliveryMode::persistent);
    message.set_ttl(2min).set_priority(7).set_type(std::string_view("orders", 5));
    message.set_reliability(Reliability::express).set_id(UINT64_MAX).set_user_data({1, 2});
    message.set_timestamp(std::chrono::system_clock::time_point(1500us)).set_reply_to("topic://t");
    message.set_forward_path({"a", "topic://b"}).set_is_reply(true).set_correlation_key(2.5);
    CHECK(message.ttl() == 120s && message.priority() == 7 && message.type() == "order");
    CHECK(message.reliability() == Reliability::express && !message.persistent());
    CHECK(message.id() == Value(UINT64_MAX) && message.user_data() == (Bytes{1, 2}));
    CHECK(message.timestamp() == Time(1ms) && message.reply_to() == "topic://t");
    CHECK(message.forward_path()->size() == 2 && message.is_reply());
    CHECK(message.correlation_key() == Value(2.5) && message.body_type() == BodyType::none);
    CHECK(message.set_ttl(1ns).ttl() == 1ms);
    CHECK(!message.set_field(FERRY_FIELD_TTL, std::nullopt).ttl());
    CHECK(throws(FERRY_INVALID_ARGUMENT, "priority", [&] { message.set_priority(256); }));
    CHECK(
        throws(FERRY_INVALID_ARGUMENT, "ttl", [&] { message.set_ttl(std::chrono::hours::max()); }));
    CHECK(Timeout(-5s).get() == 0 && Timeout(0.0001s).get() == 1 && Timeout().get() == -1);
    CHECK(Timeout(std::chrono::seconds::max()).get() == INT64_MAX);
}

static void objects_own_their_handles() {
    Message first("first"), second("second");
    ferry_handle kept = first.get(), replaced = second.get();
    second = std::move(first);
    CHECK(second.get() == kept && first.is_disposed() && ferry_is_disposed(replaced));
    Message &same = second;
    second = std::move(same);
    CHECK(Message(adopt, second.release()).body<std::string>() == "first");
    CHECK(ferry_is_disposed(kept));
}

static void messages_are_sent_and_settled() {
    Bus bus;
    Client client(bus.url(), {{"retry_delay", 0ms}, {"reconnect", false}, {"client_id", "shop"}});
    Producer producer = client.producer("q");
    Consumer consumer = client.consumer("q", {{"selector", "qty > 2"}, {"prefetch", 5}});
    CHECK(client.name() == "shop" && !consumer.receive(1ms));
    producer.send_nowait(Message("small").set_property("qty", 1));
    producer.flush(1min);
    ferry_receipt receipt = producer.send(Message("large").set_property("qty", 3));
    consumer.receive()->nack();
    Message message = *consumer.receive();
    CHECK(message.id() == Value(+receipt.id) && message.redelivered());
    CHECK(message.destination() == "queue://q" && message.receive_timestamp());
    CHECK(throws(FERRY_READ_ONLY, "", [&] { message.set_type("x"); }));
    CHECK(message.clone().set_type("x").reset().properties().empty());
    message.reject("too large");
    CHECK(client.consumer("DLQ").receive()->dead_letter_reason() == "too large");
    Consumer browser = client.consumer("q", {{"browse", true}});
    CHECK(browser.receive() && !browser.receive());
    CHECK(throws(FERRY_INVALID_ARGUMENT, "prefetch", [&] { Options{{"prefech", 1}}; }));
    client.close(1min);
    CHECK(throws(FERRY_DISPOSED, "producer", [&] { producer.send(message); }));
}

static void an_exception_rolls_back() {
    Bus bus;
    Client client(bus.url(), {{"retry_delay", 0ms}});
    client.producer("in").send(Message("order"));
    for (bool fails : {true, false}) {
        try {
            Session session = client.transacted_session();
            Consumer in = session.consumer("in");
            Producer out = session.producer("out");
            out.send(in.receive()->clone().set_property("failed", fails));
            fails ? throw std::logic_error("no stock") : session.commit();
        } catch (const std::logic_error &) {
        }
    }
    Consumer out = client.consumer("out");
    CHECK(out.receive()->property<bool>("failed") == false);
    CHECK(!out.receive(10ms) && !client.consumer("in").receive(10ms));
}

static void a_handler_answers_until_it_is_disposed() {
    Bus bus;
    Client client(bus.url(), {{"retry_delay", 0ms}});
    Consumer requests = client.consumer("q");
    Producer replies = client.anonymous_producer();
    int failures = 0;
    auto answer = [&](Message &request) {
        if (!request.redelivered()) {
            throw std::logic_error("not yet");
        }
        replies.send(request.reply(request.body<std::string>() + "!"));
    };
    std::thread service([&] { requests.run(answer, [&](std::exception_ptr) { failures++; }); });
    CHECK(client.producer("q").request(Message("tea"))->body<std::string>() == "tea!");
    CHECK(!client.producer("nobody").request(Message(), 1ms));
    requests.dispose();
    service.join();
    CHECK(failures == 1);
}

static void a_poll_loop_outlasts_a_cut() {
    Bus bus;
    Client client(bus.listen(), {{"reconnect_delay", 10ms}});
    Consumer consumer = client.consumer("q");
    CompletionQueue queue;
    queue.watch(consumer, FERRY_EVENT_MESSAGE, 7);
    CHECK(bus.cut_connections() == 1 && !queue.take(0ms));
    CHECK(client.next_change()->kind == FERRY_CHANGE_INTERRUPTED);
    Client(bus.url()).producer("q").send(Message("late"));
    pollfd readable{queue.descriptor(), POLLIN, 0};
    CHECK(poll(&readable, 1, -1) == 1 && queue.take(0ms) == 7u && consumer.receive(0ms));
    CHECK(client.temporary_queue().destination().rfind("temp-queue://", 0) == 0);
}

static void dispose_races_every_other_call(std::size_t first) {
    Bus bus;
    Client client(bus.url(), {{"retry_delay", 0ms}});
    Session session = client.transacted_session();
    Producer producer = client.producer("q"), joined = session.producer("q");
    Consumer consumer = client.consumer("q");
    Temporary inbox = client.temporary_queue();
    Message own("a");
    producer.send(own.set_reply_to(inbox.destination()));
    Message received = *consumer.receive();
    Selector selector("n > 1");
    CompletionQueue queue;
    std::vector<const Handle *> all = {&bus,   &client, &session,  &producer, &joined, &consumer,
                                       &inbox, &own,    &received, &selector, &queue};
    std::function<void()> calls[] = {
        [&] { bus.listen(), bus.url(), bus.cut_connections(), bus.set_refusing(false); },
        [&] { client.session().consumer("q"), client.anonymous_producer().close(); },
        [&] { client.temporary_topic().destination(), inbox.destination(), client.name(); },
        [&] { client.check(), client.next_change(1ms), client.unsubscribe("s"); },
        [&] { joined.send(own), session.commit(), session.rollback(), session.recover(); },
        [&] { producer.send(own), producer.send_nowait(received), producer.flush(); },
        [&] { producer.request(own, 1ms), (void)consumer.receive(1ms), consumer.recover(); },
        [&] { consumer.run([](Message &message) { message.nack(); }, [](std::exception_ptr) {}); },
        [&] {
            received.reply("b").encode(), received.ack(), received.dump(), received.reject("no");
        },
        [&] { own.set_body("b").append_body("c").set_attachment("d").set_property("n", 2); },
        [&] { own.body(), own.body_buffer(), own.attachment(), own.properties(), own.ttl(); },
        [&] { own.clone().reset(), own.property("n"), own.delete_property("n"); },
        [&] {
            selector.matches(own), queue.watch(consumer, FERRY_EVENT_MESSAGE, 1), queue.take(1ms);
        },
    };
    auto is_live = [](const Handle *each) { return !each->is_disposed(); };
    std::vector<std::thread> threads;
    for (auto &call : calls) {
        threads.emplace_back([&] {
            while (std::any_of(all.begin(), all.end(), is_live)) {
                try {
                    call();
                } catch (const Error &error) {
                    CHECK(error.status() != FERRY_INTERNAL);
                }
                std::this_thread::sleep_for(100us);
            }
        });
    }
    for (std::size_t i = 0; i < all.size(); i++) {
        std::this_thread::sleep_for(500us);
        all[(first + i) % all.size()]->dispose();
    }
    for (std::thread &thread : threads) {
        thread.join();
    }
}

int main() {
    values_keep_their_types();
    fields_are_typed();
    objects_own_their_handles();
    messages_are_sent_and_settled();
    an_exception_rolls_back();
    a_handler_answers_until_it_is_disposed();
    a_poll_loop_outlasts_a_cut();
    for (std::size_t first = 0; first < 11; first++) {
        dispose_races_every_other_call(first);
    }
    CHECK(ferry_live_handles() == 0);
}
