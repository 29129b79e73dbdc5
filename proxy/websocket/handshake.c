#include "websocket/handshake.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include "base/encoding.h"

#define KEY_SUFFIX "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"

// NULL unless there is exactly one.
static const struct field *find_only(const struct head *head, struct slice name) {
    const struct field *found = NULL;
    for (size_t i = 0; i < head->field_count; i++) {
        if (!slice_equal_folded(head->fields[i].name, name))
            continue;
        if (found)
            return NULL;
        found = &head->fields[i];
    }
    return found;
}

const char *websocket_check_request(const struct head *request) {
    const struct field *key = find_only(request, SLICE("Sec-WebSocket-Key"));
    return key && key->value.length ? NULL : "a WebSocket handshake needs one Sec-WebSocket-Key";
}

static bool is_answer_to(struct slice accept, struct slice key) {
    SCOPED(buffer_free) struct buffer text = {0};
    SCOPED(buffer_free) struct buffer answer = {0};
    unsigned char digest[SHA_DIGEST_LENGTH];
    buffer_append(&text, key);
    buffer_append(&text, SLICE(KEY_SUFFIX));
    return !text.failed && base64_decode(&answer, accept) &&
           EVP_Digest(buffer_slice(&text).data, buffer_length(&text), digest, NULL, EVP_sha1(),
                      NULL) &&
           slice_equal(buffer_slice(&answer), (struct slice){(char *)digest, sizeof digest});
}

const char *websocket_check_response(const struct head *request, const struct head *response) {
    const struct field *key = find_only(request, SLICE("Sec-WebSocket-Key"));
    const struct field *accept = find_only(response, SLICE("Sec-WebSocket-Accept"));
    if (!response->is_websocket)
        return "it switched to another protocol than WebSocket";
    if (!key || !accept || !is_answer_to(accept->value, key->value))
        return "its Sec-WebSocket-Accept does not answer the request's key";
    return NULL;
}

bool websocket_has_extensions(const struct head *response) {
    return head_find(response, SLICE("Sec-WebSocket-Extensions")) != NULL;
}
