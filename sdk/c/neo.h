// JSON in and out, for a Neo neuro in C. Nothing is ever freed, since each call has a fresh instance.

#ifndef NEO_H
#define NEO_H

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef enum { NEO_NULL, NEO_BOOLEAN, NEO_NUMBER, NEO_STRING, NEO_LIST, NEO_OBJECT } neo_kind;

typedef struct neo_json {
    neo_kind kind;
    // A string as UTF-8, or a number, a boolean or null as it is written. It ends with a zero byte.
    const char *text;
    // The bytes of `text`, or the items of a list or an object.
    size_t length;
    struct neo_json **items;
    // An object's keys, as strings.
    struct neo_json **keys;
} neo_json;

// The call's params: an object that Neo has checked against [inputs].
static inline neo_json *neo_params(void);
// An object's value, or NULL if it has none.
static inline neo_json *neo_get(const neo_json *object, const char *key);
// These read NULL as "", 0 and false.
static inline const char *neo_as_string(const neo_json *value);
static inline long long neo_as_integer(const neo_json *value);
static inline double neo_as_number(const neo_json *value);
static inline bool neo_as_boolean(const neo_json *value);

static inline neo_json *neo_string(const char *text);
__attribute__((format(printf, 1, 2))) static inline neo_json *neo_format(const char *format, ...);
static inline neo_json *neo_integer(long long number);
static inline neo_json *neo_number(double number);
static inline neo_json *neo_boolean(bool truth);
static inline neo_json *neo_list(void);
static inline neo_json *neo_object(void);
// Both take NULL as null.
static inline void neo_push(neo_json *list, neo_json *item);
static inline void neo_set(neo_json *object, const char *key, neo_json *value);

// Writes the output. End `main` with `return neo_return(output);`.
static inline int neo_return(const neo_json *output);
// Ends the call as a failure.
__attribute__((noreturn, format(printf, 1, 2))) static inline void neo_fail(const char *format, ...);

// The rest is how they work.

static inline void *neo__resize(void *old, size_t size) {
    void *block = realloc(old, size);
    if (!block) abort();
    return block;
}

static inline neo_json *neo__new(neo_kind kind, const char *text, size_t length) {
    neo_json *value = neo__resize(NULL, sizeof *value);
    *value = (neo_json){.kind = kind, .length = length};
    char *copy = memcpy(neo__resize(NULL, length + 1), text, length);
    copy[length] = 0;
    value->text = copy;
    return value;
}

static inline void neo__add(neo_json *to, neo_json *key, neo_json *item) {
    // The room doubles each time that the length reaches a power of two.
    if ((to->length & (to->length - 1)) == 0) {
        size_t room = (to->length ? to->length * 2 : 1) * sizeof item;
        to->items = neo__resize(to->items, room);
        if (key) to->keys = neo__resize(to->keys, room);
    }
    if (key) to->keys[to->length] = key;
    to->items[to->length++] = item ? item : neo__new(NEO_NULL, "null", 4);
}

// Neo sends valid JSON with no spaces, and uses \u only for control characters.
static inline neo_json *neo__parse(char **at) {
    char *start = (*at)++;
    if (*start == '"') {
        char *end = start;
        for (; **at && **at != '"'; (*at)++) {
            if (**at != '\\') {
                *end++ = **at;
            } else if (*++*at == 'u') {
                *end++ = (char)strtol((char[]){(*at)[3], (*at)[4], 0}, NULL, 16);
                *at += 4;
            } else {
                const char *letters = "bfnrt", *found = strchr(letters, **at);
                *end++ = found ? "\b\f\n\r\t"[found - letters] : **at;
            }
        }
        (*at)++;
        return neo__new(NEO_STRING, start, (size_t)(end - start));
    }
    if (*start == '[' || *start == '{') {
        neo_json *whole = *start == '[' ? neo_list() : neo_object();
        while (**at && **at != ']' && **at != '}') {
            neo_json *key = whole->kind == NEO_OBJECT ? neo__parse(at) : NULL;
            if (key) (*at)++;
            neo__add(whole, key, neo__parse(at));
            if (**at == ',') (*at)++;
        }
        (*at)++;
        return whole;
    }
    *at = start + strcspn(start, ",]}");
    neo_kind kind = *start == 'n' ? NEO_NULL : *start == 't' || *start == 'f' ? NEO_BOOLEAN : NEO_NUMBER;
    return neo__new(kind, start, (size_t)(*at - start));
}

static inline void neo__write(FILE *to, const neo_json *value) {
    if (value->kind == NEO_STRING) {
        fputc('"', to);
        for (size_t index = 0; index < value->length; index++) {
            unsigned char byte = (unsigned char)value->text[index];
            if (byte < ' ' || byte == '"' || byte == '\\') {
                fprintf(to, "\\u%04x", byte);
            } else {
                fputc(byte, to);
            }
        }
        fputc('"', to);
    } else if (value->kind == NEO_LIST || value->kind == NEO_OBJECT) {
        fputc(value->kind == NEO_LIST ? '[' : '{', to);
        for (size_t index = 0; index < value->length; index++) {
            if (index > 0) fputc(',', to);
            if (value->kind == NEO_OBJECT) {
                neo__write(to, value->keys[index]);
                fputc(':', to);
            }
            neo__write(to, value->items[index]);
        }
        fputc(value->kind == NEO_LIST ? ']' : '}', to);
    } else {
        fputs(value->text, to);
    }
}

static inline neo_json *neo__format(const char *format, va_list values) {
    va_list again;
    va_copy(again, values);
    size_t length = (size_t)vsnprintf(NULL, 0, format, values);
    char *text = neo__resize(NULL, length + 1);
    vsnprintf(text, length + 1, format, again);
    va_end(again);
    neo_json *string = neo_string("");
    string->text = text;
    string->length = length;
    return string;
}

static inline neo_json *neo_params(void) {
    static neo_json *params;
    if (params) return params;
    size_t length = 0, room = 4096;
    char *text = neo__resize(NULL, room + 1);
    while ((length += fread(text + length, 1, room - length, stdin)) == room) {
        text = neo__resize(text, (room *= 2) + 1);
    }
    text[length] = 0;
    return params = neo__parse(&text);
}

static inline neo_json *neo_get(const neo_json *object, const char *key) {
    for (size_t index = 0; object && object->kind == NEO_OBJECT && index < object->length; index++) {
        if (strcmp(object->keys[index]->text, key) == 0) return object->items[index];
    }
    return NULL;
}

static inline const char *neo_as_string(const neo_json *value) { return value ? value->text : ""; }
static inline long long neo_as_integer(const neo_json *value) { return atoll(neo_as_string(value)); }
static inline double neo_as_number(const neo_json *value) { return atof(neo_as_string(value)); }
static inline bool neo_as_boolean(const neo_json *value) { return !strcmp(neo_as_string(value), "true"); }

static inline neo_json *neo_string(const char *text) { return neo__new(NEO_STRING, text, strlen(text)); }
static inline neo_json *neo_list(void) { return neo__new(NEO_LIST, "", 0); }
static inline neo_json *neo_object(void) { return neo__new(NEO_OBJECT, "", 0); }

static inline neo_json *neo_format(const char *format, ...) {
    va_list values;
    va_start(values, format);
    neo_json *string = neo__format(format, values);
    va_end(values);
    return string;
}

static inline neo_json *neo_integer(long long number) {
    neo_json *value = neo_format("%lld", number);
    value->kind = NEO_NUMBER;
    return value;
}

static inline neo_json *neo_number(double number) {
    if (number - number != 0) neo_fail("JSON cannot hold %g", number);
    neo_json *value = neo_format("%.17g", number);
    value->kind = NEO_NUMBER;
    return value;
}

static inline neo_json *neo_boolean(bool truth) {
    return truth ? neo__new(NEO_BOOLEAN, "true", 4) : neo__new(NEO_BOOLEAN, "false", 5);
}

static inline void neo_push(neo_json *list, neo_json *item) { neo__add(list, NULL, item); }

static inline void neo_set(neo_json *object, const char *key, neo_json *value) {
    for (size_t index = 0; index < object->length; index++) {
        if (strcmp(object->keys[index]->text, key) == 0) {
            object->items[index] = value ? value : neo__new(NEO_NULL, "null", 4);
            return;
        }
    }
    neo__add(object, neo_string(key), value);
}

static inline int neo_return(const neo_json *output) {
    neo__write(stdout, output);
    return fflush(stdout) != 0;
}

static inline void neo_fail(const char *format, ...) {
    va_list values;
    va_start(values, format);
    neo_json *failure = neo_object();
    neo_set(failure, "message", neo__format(format, values));
    va_end(values);
    neo_return(failure);
    exit(1);
}

#endif
