#include "cli/api.h"

#include <curl/curl.h>
#include <errno.h>
#include <stdlib.h>

#include "admin/socket.h"
#include "base/encoding.h"
#include "base/file.h"

enum {
    ANSWER_WAIT_SECONDS = 60,
    ANSWER_MOST = 1024 * 1024 * 1024,
};

struct transfer {
    const char *state_dir;
    struct sockaddr_un address;
    const char *method, *target, *body;
    long status;
    struct buffer answer;
};

void api_task_path(struct buffer *target, const char *id) {
    buffer_append(target, SLICE("/v1/tasks/"));
    percent_encode(target, slice_of(id));
}

void api_pass_option(struct buffer *target, const struct invocation *invocation, const char *option,
                     const char *parameter) {
    size_t cursor = 0;
    for (const char *value; (value = invocation_next(invocation, option, &cursor));) {
        char separator = slice_contains(buffer_slice(target), '?') ? '&' : '?';
        buffer_format(target, "%c%s=", separator, parameter);
        percent_encode(target, slice_of(value));
    }
}

static size_t collect(const char *bytes, size_t size, size_t count, void *context) {
    struct buffer *answer = context;
    buffer_append(answer, (struct slice){bytes, size * count});
    return answer->failed || buffer_length(answer) > ANSWER_MOST ? 0 : size * count;
}

static bool configure(CURL *curl, struct transfer *transfer, struct curl_slist *fields) {
    // The target is set apart from the URL, in which "." and ".." would not survive.
    return !curl_easy_setopt(curl, CURLOPT_URL, "http://localhost/") &&
           !curl_easy_setopt(curl, CURLOPT_REQUEST_TARGET, transfer->target) &&
           !curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, transfer->method) &&
           !curl_easy_setopt(curl, CURLOPT_PROXY, "") && // whatever the environment says
           !curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, transfer->address.sun_path) &&
           !curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect) &&
           !curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer->answer) &&
           !curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)ANSWER_WAIT_SECONDS) &&
           (!transfer->body || (!curl_easy_setopt(curl, CURLOPT_POSTFIELDS, transfer->body) &&
                                !curl_easy_setopt(curl, CURLOPT_HTTPHEADER, fields)));
}

// Says why the socket is out of reach, from errno.
static bool explain_absence(const char *state_dir, struct error *error) {
    if (errno != ENOENT && errno != ECONNREFUSED)
        return error_set_errno(error, "cannot connect to %s/" ADMIN_SOCKET_NAME, state_dir);
    return error_set(error,
                     "no gateway is running on the state directory %s: start one with `tollhouse "
                     "serve`, or name its configuration with -c",
                     state_dir);
}

static bool perform(struct transfer *transfer, struct error *error) {
    SCOPED(file_close) int directory = -1;
    if (!admin_socket_locate(transfer->state_dir, ADMIN_SOCKET_NAME, &transfer->address,
                             &directory))
        return explain_absence(transfer->state_dir, error);
    CURL *curl = curl_easy_init();
    struct curl_slist *fields = curl_slist_append(NULL, "Content-Type: application/json");
    CURLcode code = curl && fields && configure(curl, transfer, fields) ? curl_easy_perform(curl)
                                                                        : CURLE_OUT_OF_MEMORY;
    if (code == CURLE_OK)
        code = curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &transfer->status);
    long cause = 0;
    if (code == CURLE_COULDNT_CONNECT)
        curl_easy_getinfo(curl, CURLINFO_OS_ERRNO, &cause);
    curl_easy_cleanup(curl);
    curl_slist_free_all(fields);
    errno = (int)cause;
    if (cause)
        return explain_absence(transfer->state_dir, error);
    return code == CURLE_OK ||
           error_set(error, "no answer from the gateway: %s", curl_easy_strerror(code));
}

static enum status interpret(const struct invocation *invocation, const struct transfer *transfer,
                             json_t **answer) {
    struct slice text = buffer_slice(&transfer->answer);
    json_auto_t *json = json_loadb(text.data, text.length, 0, NULL);
    const char *detail = json_string_value(json_object_get(json, "detail"));
    if (json && transfer->status / 100 == 2) {
        *answer = json_incref(json);
        return STATUS_OK;
    }
    if (!detail)
        return command_fail("the gateway could not take the request (HTTP %ld)", transfer->status);
    return transfer->status == 400 ? command_misused(invocation, "%s", detail)
                                   : command_fail("%s", detail);
}

enum status api_call(const struct invocation *invocation, const char *method, struct buffer *target,
                     const json_t *body, json_t **answer) {
    struct error error;
    char *text = body ? json_dumps(body, JSON_COMPACT) : NULL;
    struct transfer transfer = {.state_dir = invocation->state_dir,
                                .method = method,
                                .target = buffer_string(target),
                                .body = text};
    bool is_ready = (transfer.target && (text || !body)) || error_no_memory(&error);
    enum status status = is_ready && perform(&transfer, &error)
                             ? interpret(invocation, &transfer, answer)
                             : command_fail("%s", error.message);
    buffer_wipe(&transfer.answer);
    free(text);
    return status;
}
