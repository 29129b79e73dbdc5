// The opening handshake of a WebSocket (RFC 6455).
#pragma once

#include "http/head.h"

// What is wrong with a request that asks for WebSocket, as a constant phrase, or NULL.
const char *websocket_check_request(const struct head *request);

// The same of the 101 that answers it. Only a server that means to switch can get this right.
const char *websocket_check_response(const struct head *request, const struct head *response);

bool websocket_has_extensions(const struct head *response);
