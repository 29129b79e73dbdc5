// Takes a request that has been answered with 101 on as a WebSocket.
#include "gateway/stages.h"
#include "websocket/handshake.h"

enum step stage_check_handshake(struct exchange *exchange) {
    const struct head *request = &exchange->request;
    const char *problem = request->is_websocket ? websocket_check_request(request) : NULL;
    return problem ? exchange_fail(exchange, (struct fault){REASON_BAD_REQUEST, problem})
                   : STEP_NEXT;
}

// What the client sent behind its request has waited in its channel until now.
enum step stage_switch_to_websocket(struct exchange *exchange) {
    exchange_take_channel(exchange);
    exchange->upstream_stream = link_switch(exchange->link, &exchange->job);
    exchange->up = (struct flow){.frames = exchange->down.frames};
    exchange->up.frames.is_masked = true;
    return STEP_NEXT;
}

struct fault exchange_check_frames(struct exchange *exchange, struct flow *flow,
                                   struct slice *data) {
    const char *problem = NULL;
    *data = websocket_frames_pass(&flow->frames, *data, &problem);
    if (!problem)
        return (struct fault){0};
    exchange->has_bad_frame = true;
    return (struct fault){flow == &exchange->up ? REASON_BAD_REQUEST : REASON_BAD_RESPONSE,
                          problem};
}

static void send_close(struct stream *stream, const struct flow *flow) {
    char storage[WEBSOCKET_CLOSE_SIZE];
    struct slice frame = websocket_frames_close(&flow->frames, storage);
    if (frame.length && !flow->ended)
        stream_send(stream, (struct part){.kind = PART_DATA, .data = frame});
    stream_flush(stream);
}

void exchange_close_websocket(struct exchange *exchange) {
    send_close(exchange->upstream_stream, &exchange->up);
    send_close(exchange->client_stream, &exchange->down);
}
