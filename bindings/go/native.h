// The calls of each message, with typed pointers: cgo checks every void pointer as it runs.

#include <ferrymq.h>

static inline enum ferry_status go_from_packed(const char *changes, size_t len, const char *side,
                                               size_t side_len, ferry_message *out,
                                               ferry_error *err) {
    return ferry_message_from_packed(changes, len, side, side_len, out, err);
}

static inline enum ferry_status go_apply(ferry_message m, const char *changes, size_t len,
                                         const char *side, size_t side_len, ferry_error *err) {
    return ferry_message_apply(m, changes, len, side, side_len, err);
}

static inline enum ferry_status go_query(ferry_message m, const char *request, size_t len,
                                         char *buf, size_t cap, size_t *size, ferry_error *err) {
    return ferry_message_query(m, request, len, buf, cap, size, err);
}

static inline enum ferry_status go_receive(ferry_consumer c, const ferry_receive_options *options,
                                           int64_t timeout_ms, const char *request, size_t len,
                                           char *buf, size_t cap, ferry_answered *out,
                                           ferry_error *err) {
    return ferry_consumer_receive_packed(c, options, timeout_ms, request, len, buf, cap, out, err);
}
