#include "gateway/speech.h"

#include "http/head.h"
#include "tls/client_hello.h"

enum {
    TLS_MAJOR_VERSION = 3
};

static bool has_version(struct slice rest) {
    struct slice target, version;
    return slice_split(rest, ' ', &target, &version) && slice_starts_with(version, SLICE("HTTP/"));
}

static enum speech speech_of_line(struct slice text) {
    struct slice line = slice_until(text, '\n'), method, rest;
    slice_split(line, ' ', &method, &rest);
    if (!http_is_token(method))
        return SPEECH_OTHER;
    if (slice_starts_with(rest, SLICE("/")) || slice_starts_with(rest, SLICE("http://")) ||
        has_version(rest))
        return SPEECH_HTTP;
    return line.length < text.length ? SPEECH_OTHER : SPEECH_UNKNOWN;
}

enum speech speech_of(struct slice received) {
    struct slice text = slice_first(received, SPEECH_BYTES);
    if (text.length >= 2 && client_hello_starts_with(text.data[0]))
        return text.data[1] == TLS_MAJOR_VERSION ? SPEECH_TLS : SPEECH_OTHER;
    slice_skip(&text, SLICE("\r\n")); // which a request may follow
    enum speech speech = text.length < 2 ? SPEECH_UNKNOWN : speech_of_line(text);
    return speech == SPEECH_UNKNOWN && received.length >= SPEECH_BYTES ? SPEECH_OTHER : speech;
}
