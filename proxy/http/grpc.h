// What the gateway knows of gRPC, whose calls are otherwise requests like any other.
#pragma once

#include "base/buffer.h"
#include "http/head.h"

bool grpc_is_call(const struct head *request);

// From trailers, or from a response that ends with its head.
bool grpc_find_status(const struct head *head, unsigned *status);

// The gRPC status that means what the HTTP status of a refusal does.
unsigned grpc_status_for(unsigned status);

// Appends text as a grpc-message field spells it.
void grpc_append_message(struct buffer *out, struct slice text);
