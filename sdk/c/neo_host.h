// HTTP, the model and the store, for a Neo neuro in C. Each needs its right in neuro.toml.

#ifndef NEO_HOST_H
#define NEO_HOST_H

#include <stdint.h>

#include "neo.h"

typedef struct {
    // 0 if the request failed or was refused, and then the body says why.
    int status;
    // An object of strings, with their names in lower case.
    neo_json *headers;
    // A string, which may hold any bytes.
    neo_json *body;
} neo_response;

// Sends one request, and follows no redirect. `headers` is an object of strings, and `body` a string. Both may be NULL.
static inline neo_response neo_fetch(const char *method, const char *url, const neo_json *headers, const neo_json *body);

// The rest end the call if they fail.

// Calls one of Neo's own functions by name. Its status is 404 if there is nothing to give.
static inline neo_response neo_call(const char *function, const neo_json *arguments, const neo_json *body);
// Asks the model one question. `system` may be NULL.
static inline const char *neo_ask(const char *question, const char *system);
// A stored string, or NULL if there is none.
static inline neo_json *neo_store_get(const char *key);
// The string is kept if the call succeeds.
static inline void neo_store_set(const char *key, const neo_json *string);

// The rest is how they work.

__attribute__((import_module("neo"), import_name("send")))
uint32_t neo__send(const char *request, uint32_t length, int64_t timeout_ms, uint32_t *reply_length);
__attribute__((import_module("neo"), import_name("receive"))) uint32_t neo__receive(char *buffer, uint32_t length);

static inline void neo__put_number(FILE *to, uint32_t number) { fwrite(&number, sizeof number, 1, to); }

static inline void neo__put_field(FILE *to, const neo_json *string) {
    neo__put_number(to, string ? string->length : 0);
    if (string) fwrite(string->text, 1, string->length, to);
}

static inline uint32_t neo__take_number(char **at) {
    uint32_t number;
    memcpy(&number, *at, sizeof number);
    *at += sizeof number;
    return number;
}

static inline neo_json *neo__take_field(char **at) {
    uint32_t length = neo__take_number(at);
    *at += length;
    return neo__new(NEO_STRING, *at - length, length);
}

static inline neo_response neo_fetch(const char *method, const char *url, const neo_json *headers, const neo_json *body) {
    char *request;
    size_t size, count = headers ? headers->length : 0;
    FILE *to = open_memstream(&request, &size);
    neo__put_field(to, neo_string(method));
    neo__put_field(to, neo_string(url));
    neo__put_number(to, count);
    for (size_t index = 0; index < count; index++) {
        neo__put_field(to, headers->keys[index]);
        neo__put_field(to, headers->items[index]);
    }
    neo__put_field(to, body);
    fclose(to);

    uint32_t length, code = neo__send(request, size, -1, &length);
    char *reply = neo__resize(NULL, length + 1);
    neo__receive(reply, length);
    if (code != 0) return (neo_response){0, neo_object(), neo__new(NEO_STRING, reply, length)};
    neo_response response = {neo__take_number(&reply), neo_object(), NULL};
    for (uint32_t left = neo__take_number(&reply); left > 0; left--) {
        neo_json *name = neo__take_field(&reply);
        neo__add(response.headers, name, neo__take_field(&reply));
    }
    response.body = neo__take_field(&reply);
    return response;
}

static inline neo_response neo_call(const char *function, const neo_json *arguments, const neo_json *body) {
    neo_response response = neo_fetch("POST", neo_format("neo:%s", function)->text, arguments, body);
    if (response.status == 0 || response.status == 400) neo_fail("%s", response.body->text);
    return response;
}

static inline neo_json *neo__with(const char *key, neo_json *value) {
    neo_json *object = neo_object();
    neo_set(object, key, value);
    return object;
}

static inline const char *neo_ask(const char *question, const char *system) {
    neo_json *messages = neo_list();
    const char *roles[] = {"system", "user"}, *texts[] = {system, question};
    for (size_t index = system ? 0 : 1; index < 2; index++) {
        neo_json *message = neo__with("role", neo_string(roles[index]));
        neo_set(message, "text", neo_string(texts[index]));
        neo_push(messages, message);
    }
    char *request;
    size_t size;
    FILE *to = open_memstream(&request, &size);
    neo__write(to, neo__with("messages", messages));
    fclose(to);

    neo_json *completion = neo__with("completion", neo_call("model.ask", NULL, neo_string(request)).body);
    for (;;) {
        char *json = (char *)neo_call("model.next", completion, NULL).body->text;
        neo_json *piece = neo__parse(&json);
        if (neo_get(piece, "tool_calls")) return neo_as_string(neo_get(piece, "text"));
    }
}

static inline neo_json *neo_store_get(const char *key) {
    neo_response response = neo_call("store.get", neo__with("key", neo_string(key)), NULL);
    return response.status == 404 ? NULL : response.body;
}

static inline void neo_store_set(const char *key, const neo_json *string) {
    neo_call("store.set", neo__with("key", neo_string(key)), string);
}

#endif
