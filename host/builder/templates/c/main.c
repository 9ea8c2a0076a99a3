#include "neo.h"

// The output goes to stdout, so write logs to stderr.
int main(void) {
    const char *name = neo_as_string(neo_get(neo_params(), "name"));

    neo_json *output = neo_object();
    neo_set(output, "reply", neo_format("Hello, %s!", name));
    return neo_return(output);
}
