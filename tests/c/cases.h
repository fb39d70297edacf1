/* Reading tests/cases/fields.jsonl, from the top of the checkout. */

#include <ctype.h>
#include <ferrymq.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LINE = 1024, COLUMNS = 5, PATH = 8 };

static int line_number;

static void require(bool condition, const char *what) {
    if (!condition) {
        fprintf(stderr, "fields.jsonl:%d: %s\n", line_number, what);
        exit(1);
    }
}

/* The constant for a field's name, from the header itself. */
static ferry_field field_named(const char *name) {
    FILE *header = fopen("include/ferrymq.h", "r");
    require(header != NULL, "cannot open include/ferrymq.h");
    char line[LINE], constant[LINE];
    unsigned number = 0;
    bool found = false;
    while (!found && fgets(line, sizeof line, header)) {
        if (sscanf(line, "#define FERRY_FIELD_%s %u", constant, &number) == 2) {
            for (char *letter = constant; *letter; letter++) {
                *letter = (char)tolower(*letter);
            }
            found = strcmp(constant, name) == 0;
        }
    }
    fclose(header);
    require(found, "the header has no constant for the field");
    return number;
}

static ferry_value run(ferry_type type, const void *data, size_t len) {
    return (ferry_value){.type = type, .data = data, .len = len};
}

static ferry_value unhex(ferry_type type, char *digits) {
    size_t len = strlen(digits) / 2;
    for (size_t i = 0; i < len; i++) {
        char pair[] = {digits[2 * i], digits[2 * i + 1], 0};
        digits[i] = (char)strtol(pair, NULL, 16);
    }
    return run(type, digits, len);
}

/* The value points into `text`, which is overwritten, and into `path`. */
static ferry_value parse(char *text, ferry_value path[PATH]) {
    char *rest = strchr(text, ':');
    if (!rest) {
        return run(FERRY_TYPE_ABSENT, NULL, 0);
    }
    *rest++ = 0;
    if (strcmp(text, "bool") == 0) {
        return ferry_bool(strcmp(rest, "true") == 0);
    } else if (strcmp(text, "text") == 0) {
        return ferry_string(rest);
    } else if (strcmp(text, "int") == 0) {
        return ferry_long(strtoimax(rest, NULL, 10));
    } else if (strcmp(text, "ulong") == 0) {
        return (ferry_value){.type = FERRY_TYPE_ULONG,
                             .integer = (int64_t)strtoumax(rest, NULL, 10)};
    } else if (strcmp(text, "bytes") == 0) {
        return unhex(FERRY_TYPE_BYTES, rest);
    } else if (strcmp(text, "uuid") == 0) {
        return unhex(FERRY_TYPE_UUID, rest);
    } else if (strcmp(text, "destination") == 0) {
        return run(FERRY_TYPE_DESTINATION, rest, strlen(rest));
    }
    require(strcmp(text, "path") == 0, "unknown kind of value");
    size_t count = 0;
    for (char *entry = strtok(rest, ","); entry && count < PATH; entry = strtok(NULL, ",")) {
        path[count++] = run(FERRY_TYPE_DESTINATION, entry, strlen(entry));
    }
    return ferry_stream(path, count);
}

static bool same(ferry_value a, ferry_value b) {
    if (a.type != b.type || a.integer != b.integer || a.len != b.len) {
        return false;
    }
    if (a.type != FERRY_TYPE_STREAM) {
        return a.len == 0 || memcmp(a.data, b.data, a.len) == 0;
    }
    const ferry_value *left = a.data, *right = b.data;
    size_t matched = 0;
    while (matched < a.len && same(left[matched], right[matched])) {
        matched++;
    }
    return matched == a.len;
}

static void require_field(ferry_message message, ferry_field field, ferry_value expected) {
    char memory[LINE];
    ferry_space space = {.data = memory, .size = sizeof memory};
    ferry_value value;
    ferry_error err;
    require(!ferry_message_get_field(message, field, FERRY_TYPE_ANY, &value, &space, &err),
            err.message);
    require(same(value, expected), "the field reads as something else");
}

/* Splits the next line into its columns. False at the end. */
static bool next_case(FILE *cases, char line[LINE], char *columns[COLUMNS]) {
    require(cases != NULL, "cannot open the cases");
    if (!fgets(line, LINE, cases)) {
        require(line_number > 0, "there are no cases");
        return false;
    }
    line_number++;
    strtok(line, "\"");
    for (int i = 0; i < COLUMNS; i++) {
        columns[i] = strtok(NULL, "\"");
        require(strtok(NULL, "\"") != NULL, "too few columns");
    }
    return true;
}
