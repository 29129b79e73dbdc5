// The listeners of `listen.transparent` and `listen.dns`.
#pragma once

#include "gateway/worker.h"

// Fills the gateway's `redirects`, and notes them as its own. They take no connection yet.
MUST_USE bool server_bind_redirects(struct gateway *gateway, struct error *error);
MUST_USE bool server_open_redirects(struct gateway *gateway, struct error *error);
// Says on standard error where they are.
void server_announce_redirects(const struct gateway *gateway);
