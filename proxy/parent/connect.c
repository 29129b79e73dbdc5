#include "parent/connect.h"

void parent_ask(const struct parent *parent, struct channel *channel,
                const struct destination *target) {
    char text[DESTINATION_TEXT_SIZE];
    destination_format(target, text);
    buffer_format(&channel->out, "CONNECT %s HTTP/1.1\r\nHost: %s\r\nUser-Agent: tollhouse\r\n",
                  text, text);
    if (parent->login.field.length)
        buffer_format(&channel->out, "Proxy-Authorization: %.*s\r\n",
                      SLICE_FORMAT(parent->login.field));
    buffer_append(&channel->out, SLICE("\r\n"));
    channel_flush(channel);
}

static void take_head(struct parent_answer *answer, struct channel *channel) {
    SCOPED(arena_free) struct arena arena = {0};
    struct h1_message message;
    h1_parse(&answer->scan, H1_RESPONSE, buffer_slice(&channel->in), &arena, &message);
    buffer_consume(&channel->in, answer->scan.length);
    answer->scan = (struct h1_scan){0};
    if (message.fault.reason == REASON_OVERLOADED)
        answer->fault = message.fault;
    else if (message.fault.reason)
        answer->fault = (struct fault){REASON_BAD_RESPONSE, message.fault.detail};
    else if (!head_is_interim(&message.head) || message.head.status == 101)
        answer->status = message.head.status;
}

bool parent_read_answer(struct parent_answer *answer, struct channel *channel,
                        const struct limits *limits) {
    while (!answer->status && !answer->fault.reason) {
        struct slice received = channel_fill(channel, limits->head_bytes);
        if (h1_scan(&answer->scan, H1_RESPONSE, received, limits))
            take_head(answer, channel);
        else if (channel->input == INPUT_OPEN)
            return false;
        else if (channel->input == INPUT_FAILED)
            answer->fault = (struct fault){REASON_CONNECT_FAILED, channel->problem};
        else
            answer->fault = (struct fault){REASON_CONNECT_FAILED, "it closed the connection"};
    }
    return true;
}

const char *parent_explain_refusal(const struct parent *parent, unsigned status) {
    if (status != 407)
        return status < 500 ? "it would not open the tunnel" : "it could not open the tunnel";
    return parent->login.field.length ? "it did not accept the gateway's login"
                                      : "it wants a login, and upstream.proxy has none";
}
