// Where in a request other people's credentials are looked for. Injection shares these.
#pragma once

#include "http/query.h"
#include "secret/credentials.h"

// The strictest choice among the secrets of the scope's destination. PASS if it has none.
enum other_credentials screen_strictness(const struct credential_scope *scope);

// Whether a field or query parameter is where APIs commonly take a key, or where this secret goes.
bool screen_is_usual_slot(struct slice name, bool in_query);
bool screen_is_slot_of(const struct secret *secret, struct slice name, bool in_query);

bool screen_field_is_foreign(const struct credential_scope *scope, const struct field *field);
bool screen_parameter_is_foreign(const struct credential_scope *scope,
                                 const struct parameter *parameter);

static inline bool screen_is_cookie(const struct field *field) {
    return slice_equal_folded(field->name, SLICE("Cookie"));
}

static inline bool screen_is_subprotocols(const struct field *field) {
    return http_names_alike(field->name, SLICE("Sec-WebSocket-Protocol"));
}
