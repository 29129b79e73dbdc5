// Certificates and keys in PEM files. These block, and never ask for a pass phrase.
#pragma once

#include <openssl/x509.h>

#include "base/buffer.h"
#include "base/error.h"

enum {
    PEM_FILE_LIMIT = 16 * 1024 * 1024
};

typedef STACK_OF(X509) certificate_list;

// For SCOPED(). The list may be NULL.
void certificate_list_free(certificate_list **list);

// Every certificate in the file, of which there must be one. Anything else in it is passed over.
MUST_USE certificate_list *pem_read_certificates(const char *path, struct error *error);

// The private key in a file that is closed to other users.
MUST_USE EVP_PKEY *pem_read_key(const char *path, struct error *error);

// A failure of either sets the buffer's `failed`.
void pem_append_certificate(struct buffer *out, const X509 *certificate);
void pem_append_key(struct buffer *out, const EVP_PKEY *key);

// The file with the system's trusted roots, or NULL if there is none.
const char *pem_system_roots_file(void);

// Sets the error to `what` and OpenSSL's reason, clears OpenSSL's errors, and returns false.
bool error_set_openssl(struct error *error, const char *what);
