// The admin API, on the socket in the state directory. It runs on the thread that changes tasks.
#pragma once

#include "net/loop.h"
#include "settings/settings.h"
#include "task/registry.h"

struct admin;

// All of these outlive the admin.
struct admin_options {
    struct loop *loop;
    const struct settings *settings;
    struct registry *registry;
    const struct destination *proxy; // as sandboxes reach it
    const char *ca_file;             // the gateway's root certificate alone
    const char *ca_bundle;           // the same, merged with the roots that the gateway trusts
};

// The caller holds the state directory's lock, so a socket that is there already is stale.
MUST_USE struct admin *admin_open(const struct admin_options *options, struct error *error);
void admin_close(struct admin *admin);
