// A connection to the admin socket. It reads whole requests, and has the routes answer each.
#pragma once

#include "admin/admin.h"

// Takes the socket, and stays in `callers` until it frees itself.
void caller_start(const struct admin_options *admin, struct list *callers, int socket);

void caller_free_all(struct list *callers);
