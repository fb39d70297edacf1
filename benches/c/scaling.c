/* Whether the cost of an append, a property or a clone depends on how many
 * there are. */
#include <ferrymq.h>

#include "workload.h"

#define PART "0123456789abcdef"

static ferry_error error;
static char (*names)[16];
static ferry_message original;

static void check(ferry_status status) { require(status == FERRY_OK, error.message); }

static void append(int count) {
    ferry_message message;
    size_t length;
    check(ferry_message_create(&message, &error));
    for (int i = 0; i < count; i++) {
        check(ferry_message_append_body(message, PART, strlen(PART), &error));
    }
    check(ferry_message_body_length(message, &length, &error));
    require(length == (size_t)count * strlen(PART), "the body has the wrong length");
    ferry_dispose(message);
}

static void properties(int count) {
    ferry_message message;
    int64_t last;
    check(ferry_message_create(&message, &error));
    for (int i = 0; i < count; i++) {
        check(ferry_message_set_int_property(message, names[i], i, &error));
    }
    check(ferry_message_get_long_property(message, names[count - 1], &last, &error));
    require(last == count - 1, "the last property has changed");
    ferry_dispose(message);
}

static void clone(int size) {
    (void)size;
    ferry_message copy;
    check(ferry_message_clone(original, &copy, &error));
    ferry_dispose(copy);
}

int main(int argc, char **argv) {
    require(argc == 4, "usage: scaling append|properties|clone N REPEATS");
    int count = atoi(argv[2]), repeats = atoi(argv[3]);
    void (*work)(int) = append;
    if (strcmp(argv[1], "properties") == 0) {
        work = properties;
        names = calloc((size_t)count, sizeof *names);
        for (int i = 0; i < count; i++) {
            snprintf(names[i], sizeof *names, "p%d", i);
        }
    } else if (strcmp(argv[1], "clone") == 0) {
        work = clone;
        check(ferry_message_create(&original, &error));
        check(ferry_message_set_bytes(original, calloc((size_t)count, 1), (size_t)count, &error));
    } else {
        require(strcmp(argv[1], "append") == 0, "unknown operation");
    }
    stopwatch start;
    for (int pass = 0; pass < 2; pass++) {
        start = stopwatch_start();
        for (int i = 0; i < repeats; i++) {
            work(count);
        }
    }
    stopwatch_report(start, argv[1], work == clone ? repeats : (long long)count * repeats);
    return 0;
}
