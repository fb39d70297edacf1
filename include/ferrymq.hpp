// ferrymq for C++17: types that own the handles of ferrymq.h. It needs only that library.
// SPDX-License-Identifier: Apache-2.0
//
// - Each object disposes its handle when it is destroyed. It can be moved, and not copied.
// - Any thread may use any object, and `dispose` or `close` it, at once. Moving and destroying it
//   need the usual care.
// - A client or session takes its producers and consumers with it, so keep it while they are used.
// - A call that fails throws `Error`. One that finds nothing in time gives an empty optional.
// - `get()` gives the handle, for the calls of ferrymq.h that have no method here.

#ifndef FERRYMQ_HPP
#define FERRYMQ_HPP

#include "ferrymq/fields.hpp"
#include "ferrymq/values.hpp"

#include <algorithm>
#include <initializer_list>
#include <utility>

namespace ferrymq {

/// How long a call may wait: any `std::chrono` duration, or by default for ever.
class Timeout {
  public:
    Timeout() = default;

    /// A deadline that has passed gives a negative duration, which never waits.
    template <class Rep, class Period>
    Timeout(std::chrono::duration<Rep, Period> limit)
        : milliseconds_(std::max<std::int64_t>(0, detail::milliseconds(limit))) {}

    std::int64_t get() const noexcept { return milliseconds_; }

  private:
    std::int64_t milliseconds_ = -1;
};

/// Marks a constructor that takes over a handle of ferrymq.h.
inline constexpr struct Adopt {
} adopt{};

/// The owner of a handle.
class Handle {
  public:
    Handle(Adopt, ferry_handle handle) noexcept : handle_(handle) {}
    Handle(Handle &&other) noexcept : handle_(other.release()) {}
    Handle &operator=(Handle &&other) noexcept {
        ferry_handle taken = other.release();
        ferry_dispose(std::exchange(handle_, taken));
        return *this;
    }
    ~Handle() { dispose(); }

    ferry_handle get() const noexcept { return handle_; }
    /// Gives the handle to the caller, who must dispose it.
    [[nodiscard]] ferry_handle release() noexcept { return std::exchange(handle_, 0); }
    /// Wakes the calls that wait on it, flushes and frees. Later calls throw `FERRY_DISPOSED`.
    void dispose() const noexcept { ferry_dispose(handle_); }
    bool is_disposed() const noexcept { return ferry_is_disposed(handle_); }
    /// `dispose`, but it throws what could not be flushed. The default is the `close_timeout`.
    void close(Timeout timeout = {}) const { detail::call(ferry_close, handle_, timeout.get()); }

  protected:
    template <class T, class Function, class... Arguments>
    T make(Function function, Arguments... arguments) const {
        return T(adopt, detail::result<ferry_handle>(function, handle_, arguments...));
    }

    template <class Function> std::string copied_text(Function function) const {
        std::string text(256, '\0');
        while (!detail::attempt(FERRY_TOO_SMALL, function, handle_, text.data(), text.size())) {
            text.resize(4 * text.size());
        }
        return text.c_str();
    }

    /// Makes a handle that has no parent, in a library that this header fits.
    template <class Function, class... Arguments>
    static ferry_handle create(Function function, Arguments... arguments) {
        if (ferry_abi_version() != FERRY_ABI_VERSION) {
            throw Error(FERRY_UNSUPPORTED, "the loaded library has ABI version " +
                                               std::to_string(ferry_abi_version()) + ", not " +
                                               std::to_string(FERRY_ABI_VERSION));
        }
        return detail::result<ferry_handle>(function, arguments...);
    }

  private:
    ferry_handle handle_;
};

/// Options by name, as in `{{"prefetch", 10}, {"retry_delay", 250ms}, {"selector", "qty > 2"}}`.
class Options : public Handle {
  public:
    /// One option, with its value as text.
    struct Setting {
        Setting(std::string_view option, std::string_view value)
            : name(detail::terminated(option)), text(detail::terminated(value)) {}

        template <class T, std::enable_if_t<std::is_integral_v<T>, int> = 0>
        Setting(std::string_view option, T value)
            : Setting(option, !std::is_same_v<T, bool> ? std::to_string(value)
                              : value                  ? "true"
                                                       : "false") {}

        template <class Rep, class Period>
        Setting(std::string_view option, std::chrono::duration<Rep, Period> value)
            : Setting(option, std::to_string(detail::milliseconds(value)) + "ms") {}

        std::string name, text;
    };

    Options() noexcept : Handle(adopt, 0) {}

    Options(std::initializer_list<Setting> settings) : Options() {
        for (const Setting &setting : settings) {
            set(setting);
        }
    }

    Options &set(const Setting &setting) {
        if (!get()) {
            Handle::operator=({adopt, create(ferry_options_create, "")});
        }
        detail::call(ferry_options_set, get(), setting.name.c_str(), setting.text.c_str());
        return *this;
    }
};

/// Bytes that stay as they are for as long as this lives, whatever becomes of their message.
class Buffer : public Handle {
  public:
    using Handle::Handle;

    std::string_view view() const & {
        const void *data = nullptr;
        auto size = detail::result<std::size_t>(ferry_buffer_data, get(), &data);
        return {static_cast<const char *>(data), size};
    }
    std::string_view view() const && = delete;
};

/// A body, properties and fields. A received message is read-only; its `clone` is not.
///
/// A getter that takes a type `T` converts where nothing is lost, and otherwise throws.
class Message : public Handle, public Fields<Message> {
  public:
    using Handle::Handle;
    Message() : Handle(adopt, create(ferry_message_create)) {}
    /// Text, `Bytes`, a `Map` or a `Stream`.
    explicit Message(const Argument &body) : Message() { set_body(body); }

    Message &set_body(const Argument &body) { return change(ferry_message_set_body, body.get()); }
    Message &set_bytes(const void *data, std::size_t size) {
        return change(ferry_message_set_bytes, data, size);
    }
    Message &append_body(std::string_view data) {
        return change(ferry_message_append_body, data.data(), data.size());
    }
    template <class T = Value> T body() const {
        return detail::read<T>(ferry_message_get_body, get(), detail::type_of<T>()).value();
    }
    /// The bytes of a text, bytes or object body. A large one is not copied.
    Buffer body_buffer() const { return make<Buffer>(ferry_message_body_buffer); }

    Message &set_attachment(std::string_view data) {
        return change(ferry_message_set_attachment, data.data(), data.size());
    }
    std::optional<Buffer> attachment() const {
        if (!detail::result<bool>(ferry_message_has_attachment, get())) {
            return std::nullopt;
        }
        return make<Buffer>(ferry_message_attachment_buffer);
    }

    Message &set_property(std::string_view name, const Argument &value) {
        return change(ferry_message_set_property, detail::terminated(name).c_str(), value.get());
    }
    Message &delete_property(std::string_view name) {
        return change(ferry_message_delete_property, detail::terminated(name).c_str());
    }
    template <class T = Value> std::optional<T> property(std::string_view name) const {
        return detail::read<T>(ferry_message_get_property, get(), detail::terminated(name).c_str(),
                               detail::type_of<T>());
    }
    Map properties() const {
        return detail::read<Map>(ferry_message_get_properties, get()).value();
    }

    /// Sets a `FERRY_FIELD_*`. `std::nullopt` clears it.
    Message &set_field(ferry_field which, const Argument &value) {
        return change(ferry_message_set_field, which, value.get());
    }
    template <class T = Value> std::optional<T> field(ferry_field which) const {
        // The library gives a time as a number.
        using Asked = std::conditional_t<std::is_same_v<T, Time>, Duration, T>;
        return detail::read<T>(ferry_message_get_field, get(), which, detail::type_of<Asked>());
    }

    /// Acknowledges a received message. None of these three waits.
    void ack() const { detail::call(ferry_message_ack, get()); }
    /// Hands it back, to be tried again after the retry delay.
    void nack() const { detail::call(ferry_message_nack, get()); }
    /// Sends it to the dead-letter queue.
    void reject(std::string_view reason) const {
        detail::call(ferry_message_reject, get(), detail::terminated(reason).c_str());
    }

    /// A reply to this request, for an anonymous producer to send.
    Message reply(const Argument &body = {}) const {
        return std::move(make<Message>(ferry_message_reply).set_body(body));
    }
    Message clone() const { return make<Message>(ferry_message_clone); }
    /// Makes it empty and writable, and keeps its memory.
    Message &reset() { return change(ferry_message_reset); }

    /// The message in the AMQP 1.0 encoding.
    Buffer encode() const { return make<Buffer>(ferry_message_encode); }
    static Message decode(std::string_view data) {
        return {adopt, create(ferry_message_decode, data.data(), data.size())};
    }

    /// Describes it for people: in full, or on one line.
    std::string dump(bool full = true) const {
        return copied_text([full](ferry_message m, char *text, std::size_t size, ferry_error *e) {
            return ferry_message_dump(m, full, text, size, nullptr, e);
        });
    }

  private:
    template <class Function, class... Arguments>
    Message &change(Function function, Arguments... arguments) {
        detail::call(function, get(), arguments...);
        return *this;
    }
};

/// A compiled condition in the selector language of JMS, such as `qty > 2`.
class Selector : public Handle {
  public:
    explicit Selector(std::string_view text)
        : Handle(adopt, create(ferry_selector_create, text.data(), text.size())) {}

    bool matches(const Message &message) const {
        return detail::result<bool>(ferry_selector_matches, get(), message.get());
    }
};

/// Sends to one destination, in the order of the calls. No send changes its message.
class Producer : public Handle {
  public:
    using Handle::Handle;

    /// Returns once the broker has accepted the message. In a transaction it returns at once.
    ferry_receipt send(const Message &message) const {
        ferry_receipt receipt = post(message, FERRY_SEND_CONFIRMED);
        if (!receipt.in_transaction) {
            detail::call(ferry_producer_confirm, get(), receipt.sequence, -1);
        }
        return receipt;
    }

    /// Waits only for room in the window. The next `flush` or `close` throws if it failed.
    ferry_receipt send_nowait(const Message &message) const { return post(message, 0); }

    void flush(Timeout timeout = {}) const {
        detail::call(ferry_producer_flush, get(), timeout.get());
    }

    /// Sends a request, and gives its reply. Without one, the request may still be acted on.
    std::optional<Message> request(const Message &message, Timeout timeout = {}) const {
        ferry_message reply = 0;
        if (!detail::attempt(FERRY_TIMEOUT, ferry_producer_request, get(), message.get(),
                             timeout.get(), &reply)) {
            return std::nullopt;
        }
        return Message(adopt, reply);
    }

  private:
    ferry_receipt post(const Message &message, std::uint32_t flags) const {
        ferry_send_options options{};
        options.flags = flags;
        return detail::result<ferry_receipt>(ferry_producer_post, get(), message.get(), &options,
                                             -1);
    }
};

/// Receives from one destination. Disposing it hands back all that is not acknowledged.
class Consumer : public Handle {
  public:
    using Handle::Handle;

    /// The next message; nothing if the time runs out, or at the end of a browse.
    [[nodiscard]] std::optional<Message> receive(Timeout timeout = {}) const {
        return take(0, timeout);
    }

    /// Calls `handler(Message &)` for each message, on this thread, until the consumer is disposed.
    /// A message is acknowledged after its handler returns. If that throws, the message is retried
    /// and `on_failure(std::exception_ptr)` is called, which may throw to end the loop.
    template <class Handler, class OnFailure>
    void run(Handler handler, OnFailure on_failure) const {
        while (std::optional<Message> message = take_unless_disposed()) {
            ferry_message handled = message->get();
            // These fail only for a message that will be delivered again.
            try {
                handler(*message);
                ferry_message_handled(handled, true, nullptr);
            } catch (...) {
                ferry_message_handled(handled, false, nullptr);
                on_failure(std::current_exception());
            }
        }
    }

    /// Has all that was received and not acknowledged delivered again, in order.
    void recover() const { detail::call(ferry_consumer_recover, get()); }

  private:
    std::optional<Message> take(std::uint32_t flags, Timeout timeout,
                                ferry_status allowed = FERRY_TIMEOUT) const {
        ferry_receive_options options{};
        options.flags = flags;
        ferry_message message = 0;
        std::size_t count = 0;
        ferry_error error;
        ferry_status status = ferry_consumer_receive_batch(get(), &options, timeout.get(), &message,
                                                           1, &count, &error);
        if (status == allowed || status == FERRY_EMPTY) {
            return std::nullopt;
        }
        if (status != FERRY_OK) {
            throw Error(status, error.message);
        }
        return Message(adopt, message);
    }

    std::optional<Message> take_unless_disposed() const {
        return take(FERRY_RECEIVE_FOR_HANDLER, {}, FERRY_DISPOSED);
    }
};

/// A queue or topic that only its client can receive from, and that is deleted with this.
class Temporary : public Handle {
  public:
    using Handle::Handle;

    std::string destination() const { return copied_text(ferry_temporary_destination); }
};

/// What makes producers and consumers: a client, or a session.
class Parent : public Handle {
  public:
    using Handle::Handle;

    /// For a destination such as `orders` or `topic://prices/eu`.
    Producer producer(std::string_view destination, const Options &options = {}) const {
        return make<Producer>(ferry_producer_create, detail::terminated(destination).c_str(),
                              options.get());
    }

    /// A producer that sends each message to its own `destination`, as a reply has.
    Producer anonymous_producer(const Options &options = {}) const {
        auto opened = make<Producer>(ferry_producer_open_anonymous, options.get());
        detail::call(ferry_wait, opened.get(), -1);
        return opened;
    }

    Consumer consumer(std::string_view destination, const Options &options = {}) const {
        return make<Consumer>(ferry_consumer_create, detail::terminated(destination).c_str(),
                              options.get());
    }
};

/// Producers and consumers that are acknowledged, recovered or committed together. Destroying a
/// transacted one rolls back what is not committed.
class Session : public Parent {
  public:
    using Parent::Parent;

    /// After `FERRY_ROLLED_BACK` nothing took effect; after `FERRY_IN_DOUBT`, all or nothing did.
    void commit() const { detail::call(ferry_session_commit, get()); }
    void rollback() const { detail::call(ferry_session_rollback, get()); }
    void acknowledge() const { detail::call(ferry_session_acknowledge, get()); }
    void recover() const { detail::call(ferry_session_recover, get()); }
};

/// A connection to a bus or broker.
class Client : public Parent {
  public:
    using Parent::Parent;

    /// Connects to `mem://name`, `file:///folder`, `amqp://[user:password@]host[:port]` and so on.
    explicit Client(std::string_view url, const Options &options = {})
        : Parent(adopt,
                 create(ferry_client_create, detail::terminated(url).c_str(), options.get())) {}

    /// Its options are the defaults of its producers and consumers.
    Session session(const Options &options = {}) const {
        return make<Session>(ferry_session_create, options.get());
    }
    /// A session whose sends and receives take effect together, at each `commit`.
    Session transacted_session() const { return session({{"acknowledge", "transacted"}}); }

    Temporary temporary_queue() const { return make<Temporary>(ferry_temporary_queue_create); }
    Temporary temporary_topic() const { return make<Temporary>(ferry_temporary_topic_create); }

    /// Deletes a durable subscription that has no consumer, with its messages.
    void unsubscribe(std::string_view subscription) const {
        detail::call(ferry_client_unsubscribe, get(), detail::terminated(subscription).c_str());
    }

    /// The next change in the state of the connection.
    std::optional<ferry_change> next_change(Timeout timeout = {}) const {
        ferry_change change{};
        if (!detail::attempt(FERRY_TIMEOUT, ferry_client_next_change, get(), timeout.get(),
                             &change)) {
            return std::nullopt;
        }
        return change;
    }

    std::string name() const { return copied_text(ferry_client_name); }
    /// Throws the cause if the client has lost its connection and is not reconnecting.
    void check() const { detail::call(ferry_client_check, get()); }
};

/// Tells an event loop, through one descriptor, which calls would no longer wait.
class CompletionQueue : public Handle {
  public:
    CompletionQueue() : Handle(adopt, create(ferry_queue_create)) {}

    /// Readable while there are tokens to take. Do not read or close it.
    int descriptor() const { return detail::result<int>(ferry_queue_descriptor, get()); }

    /// Posts `token`, once, when a `FERRY_EVENT_*` has happened to `object`.
    void watch(const Handle &object, ferry_event event, std::uint64_t token,
               std::uint64_t argument = 0) const {
        detail::call(ferry_watch, object.get(), event, argument, get(), token);
    }

    /// The next token that was posted.
    std::optional<std::uint64_t> take(Timeout timeout = {}) const {
        ferry_notice notice;
        if (!detail::result<std::size_t>(ferry_queue_take, get(), timeout.get(), &notice, 1u)) {
            return std::nullopt;
        }
        return notice.token;
    }
};

/// An empty bus in memory, for a test. It can listen on a port, and break the connections to that.
class Bus : public Handle {
  public:
    Bus() : Handle(adopt, create(ferry_bus_create)) {}

    /// Its `mem://` URL, for clients in this process.
    std::string url() const { return copied_text(ferry_bus_url); }
    /// Listens on a free loopback port, unless it does already, and gives the `amqp://` URL.
    std::string listen() const { return copied_text(ferry_bus_listen); }
    /// Hangs up on every client of its port, and says how many there were.
    std::size_t cut_connections() const {
        return detail::result<std::size_t>(ferry_bus_cut_connections, get());
    }
    /// Hangs up on each new client of its port at once, or stops doing so.
    void set_refusing(bool refusing) const {
        detail::call(ferry_bus_set_refusing, get(), refusing);
    }
};

} // namespace ferrymq

#endif
