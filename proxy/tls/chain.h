// Finds a CA's chain among the certificates of a file, and checks that it can issue.
#pragma once

#include "tls/pem.h"

// The certificate that belongs to `key`, then its issuer, and so on as far as `certificates` go.
// They may be in any order. The error does not name the file.
MUST_USE certificate_list *chain_build(const certificate_list *certificates, const EVP_PKEY *key,
                                       struct error *error);

// When the first of its certificates expires.
time_t chain_expiry(const certificate_list *chain);

bool certificate_is_root(X509 *certificate);

// Whether clients would accept its dates now, and its key and signature.
MUST_USE bool certificate_check_dates(const X509 *certificate, struct error *error);
MUST_USE bool certificate_check_strength(X509 *certificate, struct error *error);
