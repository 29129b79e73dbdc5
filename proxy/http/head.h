// The head of a request or response, or a set of trailers, whatever the version of HTTP.
// Codecs take framing and hop-by-hop fields out on the way in, and derive them on the way out.
#pragma once

#include "base/slice.h"
#include "http/reason.h"

struct field {
    struct slice name, value;
    bool sensitive; // holds a secret: never logged, never put in a compression table
};

enum http_version {
    HTTP_NONE, // it did not come as HTTP
    HTTP_1_0,
    HTTP_1_1,
    HTTP_2,
};

struct head {
    enum http_version version; // as it came
    bool is_websocket;         // a request that asks to switch to that, or a 101 that does

    // A request:
    struct slice method;
    struct slice scheme;    // empty unless the request itself stated one
    struct slice authority; // from the target, or else the Host field
    struct slice host;      // the Host field, if the target had an authority too
    struct slice target;    // the path and query as sent, or "*"; empty in CONNECT
    bool accepts_trailers;

    // A response:
    unsigned status;
    struct slice phrase;
    enum reason refusal; // if the gateway made it
    bool ends_with_tls;  // only the way that its TLS session closes can show that the body is whole

    // The declared length stays even where no body follows, as in a reply to HEAD.
    bool has_length;
    uint64_t length;
    bool has_body;
    bool expects_trailers; // which in HTTP/2 can follow a body of declared length

    struct field *fields;
    size_t field_count;
};

// The first field of that name, or NULL.
const struct field *head_find(const struct head *head, struct slice name);
// Removes every field of that name.
void head_remove(struct head *head, struct slice name);

// The target's two halves. The query is without its "?".
struct slice head_path(const struct head *head);
struct slice head_query(const struct head *head);

static inline bool head_method_is(const struct head *head, const char *method) {
    return slice_equal(head->method, slice_of(method));
}

static inline bool head_is_interim(const struct head *head) {
    return head->status >= 100 && head->status < 200;
}

// Whether it is fit to stand in a request line.
bool http_is_target(struct slice text);
// Whether it is a path, or the "*" of OPTIONS, as opposed to a URL.
bool http_is_local_target(struct slice target, struct slice method);

// What RFC 9110 allows as a method or field name, and as a field value.
bool http_is_token(struct slice text);
bool http_is_field_value(struct slice text);

// Whether a comma-separated value has this item, in any case.
bool http_list_contains(struct slice list, struct slice item);

// Fields that describe one connection or a message's framing, and so are never relayed.
bool http_is_hop_field(struct slice name);

// Whether a server could take two field names for one: CGI and its heirs read "_" and "." as "-".
bool http_names_alike(struct slice a, struct slice b);
