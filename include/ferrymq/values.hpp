// Errors and values for ferrymq.hpp, which is the header to include.
// SPDX-License-Identifier: Apache-2.0

#ifndef FERRYMQ_VALUES_HPP
#define FERRYMQ_VALUES_HPP

#include "../ferrymq.h"

#include <chrono>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

namespace ferrymq {

/// What every call throws when it fails.
class Error : public std::runtime_error {
  public:
    Error(ferry_status status, const std::string &cause) : runtime_error(cause), status_(status) {}
    ferry_status status() const noexcept { return status_; }

  private:
    ferry_status status_;
};

using Duration = std::chrono::milliseconds;
using Time = std::chrono::time_point<std::chrono::system_clock, Duration>;
using Bytes = std::vector<std::uint8_t>;

/// A UUID, a destination, a serialized Java object or another AMQP value, as `ferry_value` has it.
struct Tagged {
    ferry_type type;
    std::string data;

    bool operator==(const Tagged &other) const { return type == other.type && data == other.data; }
    bool operator!=(const Tagged &other) const { return !(*this == other); }
};

struct Value;
struct Entry;
using Map = std::vector<Entry>;
using Stream = std::vector<Value>;
using Variant =
    std::variant<std::monostate, bool, std::int8_t, std::int16_t, std::int32_t, std::int64_t,
                 std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t, float, double, char32_t,
                 std::string, Bytes, Time, Tagged, Map, Stream>;

/// Any value of a message, in the type that it travels as. `std::monostate` is null.
struct Value : Variant {
    using Variant::Variant;
    Value() = default;
    Value(const char *text) : Variant(std::string(text)) {}
};

/// A property, or an entry of a map.
struct Entry {
    std::string name;
    Value value;

    bool operator==(const Entry &other) const { return name == other.name && value == other.value; }
    bool operator!=(const Entry &other) const { return !(*this == other); }
};

namespace detail {

/// Makes a call that takes a `ferry_error` last. False stands for the status `allowed`.
template <class Function, class... Arguments>
bool attempt(ferry_status allowed, Function function, Arguments... arguments) {
    ferry_error error;
    ferry_status status = function(arguments..., &error);
    if (status != FERRY_OK && status != allowed) {
        throw Error(status, error.message);
    }
    return status == FERRY_OK;
}

template <class Function, class... Arguments> void call(Function function, Arguments... arguments) {
    attempt(FERRY_OK, function, arguments...);
}

/// Makes a call that writes one result.
template <class T, class Function, class... Arguments>
T result(Function function, Arguments... arguments) {
    T out{};
    call(function, arguments..., &out);
    return out;
}

/// Text that C will not cut short.
inline std::string terminated(std::string_view text) {
    if (text.find('\0') != text.npos) {
        throw Error(FERRY_INVALID_ARGUMENT, "a name, URL or option holds a NUL character");
    }
    return std::string(text);
}

/// Rounds away from zero, which means "never" or "at once", and stops at what fits.
template <class Rep, class Period>
std::int64_t milliseconds(std::chrono::duration<Rep, Period> duration) {
    using Wide = std::chrono::duration<long double, std::milli>;
    if (!(std::chrono::abs(Wide(duration)) < Wide(Duration::max()))) {
        return duration.count() < 0 ? INT64_MIN : INT64_MAX;
    }
    using std::chrono::ceil, std::chrono::floor;
    return (duration.count() < 0 ? floor<Duration>(duration) : ceil<Duration>(duration)).count();
}

/// The type that a `T` travels as, and is asked for as.
template <class T> constexpr ferry_type type_of() {
    if constexpr (std::is_same_v<T, bool>) {
        return FERRY_TYPE_BOOL;
    } else if constexpr (std::is_same_v<T, char32_t>) {
        return FERRY_TYPE_CHAR;
    } else if constexpr (std::is_integral_v<T>) {
        ferry_type width = (sizeof(T) > 1) + (sizeof(T) > 2) + (sizeof(T) > 4);
        return width + (std::is_signed_v<T> ? FERRY_TYPE_BYTE : FERRY_TYPE_UBYTE);
    } else if constexpr (std::is_floating_point_v<T>) {
        return std::is_same_v<T, float> ? FERRY_TYPE_FLOAT : FERRY_TYPE_DOUBLE;
    } else if constexpr (std::is_same_v<T, std::string>) {
        return FERRY_TYPE_STRING;
    } else if constexpr (std::is_same_v<T, Bytes>) {
        return FERRY_TYPE_BYTES;
    } else if constexpr (std::is_same_v<T, Time>) {
        return FERRY_TYPE_TIMESTAMP;
    } else if constexpr (std::is_same_v<T, Duration>) {
        return FERRY_TYPE_LONG;
    } else if constexpr (std::is_same_v<T, Map>) {
        return FERRY_TYPE_MAP;
    } else if constexpr (std::is_same_v<T, Stream>) {
        return FERRY_TYPE_STREAM;
    } else {
        static_assert(std::is_same_v<T, Value>, "a message cannot hold this type");
        return FERRY_TYPE_ANY;
    }
}

template <class T> T copy_of(const ferry_value &value);

/// The value as whichever of these types it has.
template <class... Types> Value one_of(const ferry_value &value) {
    Value found;
    bool is_known =
        value.type == FERRY_TYPE_NULL ||
        ((value.type == type_of<Types>() && (found = copy_of<Types>(value), true)) || ...);
    if (!is_known) {
        found = Tagged{value.type, copy_of<std::string>(value)};
    }
    return found;
}

/// Copies a value that was asked for as `type_of<T>()`.
template <class T> T copy_of(const ferry_value &value) {
    if constexpr (std::is_integral_v<T> || std::is_same_v<T, Duration>) {
        return static_cast<T>(value.integer);
    } else if constexpr (std::is_floating_point_v<T>) {
        return static_cast<T>(value.real);
    } else if constexpr (std::is_same_v<T, Time>) {
        return Time(Duration(value.integer));
    } else if constexpr (std::is_same_v<T, Map> || std::is_same_v<T, Stream>) {
        T items;
        items.reserve(value.len);
        for (std::size_t i = 0; i < value.len; i++) {
            if constexpr (std::is_same_v<T, Map>) {
                const ferry_entry &entry = static_cast<const ferry_entry *>(value.data)[i];
                items.push_back({entry.name, copy_of<Value>(entry.value)});
            } else {
                items.push_back(copy_of<Value>(static_cast<const ferry_value *>(value.data)[i]));
            }
        }
        return items;
    } else if constexpr (std::is_same_v<T, Value>) {
        return one_of<bool, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
                      std::uint16_t, std::uint32_t, std::uint64_t, float, double, char32_t,
                      std::string, Bytes, Time, Map, Stream>(value);
    } else {
        auto start = static_cast<const typename T::value_type *>(value.data);
        return T(start, start + value.len);
    }
}

/// Makes a call that copies a value into a `ferry_space`. Nothing, if the value is absent.
template <class T, class Function, class... Arguments>
std::optional<T> read(Function function, Arguments... arguments) {
    char small[512];
    std::vector<char> large;
    ferry_space space{small, sizeof small, 0};
    ferry_value value;
    while (!attempt(FERRY_TOO_SMALL, function, arguments..., &value, &space)) {
        large.resize(space.needed);
        space = {large.data(), large.size(), 0};
    }
    if (value.type == FERRY_TYPE_ABSENT) {
        return std::nullopt;
    }
    return copy_of<T>(value);
}

} // namespace detail

/// What a setter takes: a view of any value, which lasts for one call. Never keep one.
class Argument {
  public:
    Argument(std::monostate = {}) { value_.type = FERRY_TYPE_NULL; }
    Argument(std::nullopt_t) : Argument() {}
    Argument(const char *text) : value_(ferry_string(text)) {}
    Argument(std::string_view text) { view(FERRY_TYPE_STRING, text); }
    Argument(const std::string &text) { view(FERRY_TYPE_STRING, text); }
    Argument(const Bytes &bytes) { view(FERRY_TYPE_BYTES, bytes); }
    Argument(const Tagged &tagged) { view(tagged.type, tagged.data); }

    template <class T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0> Argument(T number) {
        value_.type = detail::type_of<T>();
        if constexpr (std::is_integral_v<T>) {
            value_.integer = static_cast<std::int64_t>(number);
        } else {
            value_.real = static_cast<double>(number);
        }
    }

    template <class Rep, class Period>
    Argument(std::chrono::duration<Rep, Period> duration)
        : Argument(detail::milliseconds(duration)) {}

    template <class Unit>
    Argument(std::chrono::time_point<std::chrono::system_clock, Unit> time)
        : Argument(std::chrono::floor<Duration>(time.time_since_epoch())) {
        value_.type = FERRY_TYPE_TIMESTAMP;
    }

    Argument(const Map &map) {
        parts_.reserve(map.size());
        for (const Entry &entry : map) {
            detail::terminated(entry.name);
            entries_.push_back({entry.name.c_str(), parts_.emplace_back(entry.value).get()});
        }
        view(FERRY_TYPE_MAP, entries_);
    }

    Argument(const Stream &stream) {
        parts_.reserve(stream.size());
        for (const Value &item : stream) {
            items_.push_back(parts_.emplace_back(item).get());
        }
        view(FERRY_TYPE_STREAM, items_);
    }

    Argument(const Value &value)
        : Argument(std::visit([](const auto &held) { return Argument(held); },
                              static_cast<const Variant &>(value))) {}

    Argument(Argument &&) = default;

    const ferry_value &get() const noexcept { return value_; }

  private:
    template <class Items> void view(ferry_type type, const Items &items) {
        value_ = {type, 0, 0, items.data(), items.size()};
    }

    ferry_value value_{};
    std::vector<Argument> parts_;
    std::vector<ferry_entry> entries_;
    std::vector<ferry_value> items_;
};

} // namespace ferrymq

#endif
