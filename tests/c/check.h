/* Checks that end the test, with the last error. */

#include <ferrymq.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static ferry_error err;

#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: %s (last error: %s)\n", __FILE__, __LINE__, #condition,        \
                    err.message);                                                                  \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)
#define OK(call) CHECK((call) == FERRY_OK)
