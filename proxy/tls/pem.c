#include "tls/pem.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <sys/stat.h>

#include "base/file.h"

void certificate_list_free(certificate_list **list) {
    sk_X509_pop_free(*list, X509_free);
    *list = NULL;
}

bool error_set_openssl(struct error *error, const char *what) {
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    error_set(error, "%s: %s", what, reason ? reason : "out of memory");
    ERR_clear_error();
    return false;
}

// Without this, OpenSSL would prompt on the terminal.
static int refuse_pass_phrase(char *phrase, int size, int writing, void *asked) {
    (void)writing;
    memset(phrase, 0, (size_t)size);
    *(bool *)asked = true;
    return -1;
}

// A BIO that reads from `contents`, into which the file is loaded.
static BIO *load(const char *path, struct buffer *contents, struct error *error) {
    if (!file_read(path, PEM_FILE_LIMIT, contents, error))
        return NULL;
    const char *text = buffer_string(contents);
    BIO *input = text ? BIO_new_mem_buf(text, (int)buffer_length(contents)) : NULL;
    if (!input)
        error_no_memory(error);
    return input;
}

static bool read_certificates(BIO *input, const char *path, certificate_list *list,
                              struct error *error) {
    bool asked = false;
    for (X509 *next; (next = PEM_read_bio_X509(input, NULL, refuse_pass_phrase, &asked));) {
        if (!sk_X509_push(list, next)) {
            X509_free(next);
            return error_no_memory(error);
        }
    }
    if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE)
        return error_set(error, "certificate %d in %s is damaged", sk_X509_num(list) + 1, path);
    return sk_X509_num(list) > 0 ||
           error_set(error, "%s has no certificate in PEM form (BEGIN CERTIFICATE)", path);
}

certificate_list *pem_read_certificates(const char *path, struct error *error) {
    SCOPED(buffer_wipe) struct buffer contents = {0}; // a key may share the file
    BIO *input = load(path, &contents, error);
    if (!input)
        return NULL;
    certificate_list *list = sk_X509_new_null();
    if (!list)
        error_no_memory(error);
    else if (!read_certificates(input, path, list, error))
        certificate_list_free(&list);
    BIO_free(input);
    ERR_clear_error();
    return list;
}

EVP_PKEY *pem_read_key(const char *path, struct error *error) {
    mode_t mode = file_mode(path);
    if (mode & S_IRWXO) {
        error_set(error, "the key %s is open to other users (mode %04o): chmod it to 600", path,
                  mode);
        return NULL;
    }
    SCOPED(buffer_wipe) struct buffer contents = {0};
    BIO *input = load(path, &contents, error);
    if (!input)
        return NULL;
    bool asked = false;
    EVP_PKEY *key = PEM_read_bio_PrivateKey(input, NULL, refuse_pass_phrase, &asked);
    if (!key && asked)
        error_set(error, "the key %s is encrypted: decrypt it with `openssl pkey`", path);
    else if (!key)
        error_set(error, "%s has no private key in PEM form (BEGIN PRIVATE KEY)", path);
    BIO_free(input);
    ERR_clear_error();
    return key;
}

// Takes the BIO.
static void append_output(struct buffer *out, BIO *output, bool written) {
    char *text = NULL;
    long length = written ? BIO_get_mem_data(output, &text) : 0;
    buffer_append(out, (struct slice){text, (size_t)length});
    out->failed |= !written;
    BIO_free(output);
}

void pem_append_certificate(struct buffer *out, const X509 *certificate) {
    BIO *output = BIO_new(BIO_s_mem());
    append_output(out, output, output && PEM_write_bio_X509(output, certificate));
}

void pem_append_key(struct buffer *out, const EVP_PKEY *key) {
    BIO *output = BIO_new(BIO_s_secmem());
    append_output(out, output,
                  output && PEM_write_bio_PrivateKey(output, key, NULL, NULL, 0, NULL, NULL));
}

// SSL_CERT_FILE is not consulted. In a shell that has loaded a task's environment it names our own
// bundle, and upstreams would be checked against our own authority.
const char *pem_system_roots_file(void) {
    const char *const places[] = {"/etc/ssl/certs/ca-certificates.crt",
                                  "/etc/pki/tls/certs/ca-bundle.crt", X509_get_default_cert_file()};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        struct stat status;
        if (stat(places[i], &status) == 0 && status.st_size > 0)
            return places[i];
    }
    return NULL;
}
