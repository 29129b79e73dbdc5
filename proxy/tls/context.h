// The TLS settings of one worker, for both sides, with its cache of minted leaves.
#pragma once

#include <openssl/ssl.h>

#include "http/host.h"
#include "tls/authority.h"
#include "tls/identity.h"

struct tls_context;

// The roots that upstreams are verified against: the system's, and `extra_roots_file` unless that
// is NULL. All are read now, so that no worker waits on a disk. Free with X509_STORE_free().
MUST_USE X509_STORE *tls_load_roots(const char *extra_roots_file, struct error *error);

// `authority` outlives the context, which takes its own reference to `roots`.
MUST_USE struct tls_context *tls_context_new(const struct authority *authority, X509_STORE *roots,
                                             struct error *error);
void tls_context_free(struct tls_context *context);

// Each returns a session that is ready for its handshake and has no BIO yet, or NULL.

// Faces a client, with a leaf for `host`.
MUST_USE SSL *tls_session_for_client(struct tls_context *context, const struct host *host,
                                     int64_t now_ms);
// Faces a client of the proxy port itself, with `identity`, or if that is NULL a leaf for `host`.
MUST_USE SSL *tls_session_for_listener(struct tls_context *context, const struct identity *identity,
                                       const struct host *host, int64_t now_ms);
// Faces an upstream. The handshake fails unless its chain is trusted and names `host`.
MUST_USE SSL *tls_session_for_upstream(struct tls_context *context, const struct host *host);

// Has any of those offer HTTP/2 beside HTTP/1.1. Takes the session, which may be NULL.
MUST_USE SSL *tls_session_offer_h2(SSL *session);
