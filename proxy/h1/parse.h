// The strict parser of HTTP/1 heads and trailers. Whatever two readers could take differently is
// refused, and nothing that it reads is forwarded as it came: the writer spells it out again.
#pragma once

#include "base/arena.h"
#include "http/head.h"
#include "http/limits.h"
#include "http/reason.h"

enum h1_section {
    H1_REQUEST,
    H1_RESPONSE,
    H1_TRAILERS,
};

enum h1_framing {
    H1_NO_BODY,
    H1_SIZED,
    H1_CHUNKED,
    H1_UNTIL_CLOSE,
};

// How far the search for a head's end has come. All zeroes is the start.
struct h1_scan {
    size_t searched; // bytes looked at
    size_t length;   // bytes in whole lines
    size_t lines;
    bool whole;
    struct fault fault;
};

struct h1_message {
    struct head head;
    bool persistent; // the sender will take another message on this connection
    enum h1_framing framing;
    struct fault fault; // the first one
};

// Looks at the bytes of `received` that are new. True once the head is whole or cannot become so.
bool h1_scan(struct h1_scan *scan, enum h1_section section, struct slice received,
             const struct limits *limits);

// Parses the lines that the scan found, into a copy in `arena`. In a message with a fault the head
// holds whatever could be read, so that the refusal can be recorded under the right task.
// A response's framing is what its fields declare: the caller knows whether it may have a body.
void h1_parse(const struct h1_scan *scan, enum h1_section section, struct slice received,
              struct arena *arena, struct h1_message *message);
