// Asking a parent proxy for a tunnel.
#pragma once

#include "h1/parse.h"
#include "net/channel.h"
#include "parent/parent.h"

// All zeroes is one that has not come.
struct parent_answer {
    struct h1_scan scan;
    unsigned status;    // of the final response, if that was well formed
    struct fault fault; // otherwise; the detail is a constant phrase
};

// Sends CONNECT.
void parent_ask(const struct parent *parent, struct channel *channel,
                const struct destination *target);

// True once `answer` has a status or a fault. What follows the head stays in the channel.
// None of the parent's own words are kept: they could repeat the login.
bool parent_read_answer(struct parent_answer *answer, struct channel *channel,
                        const struct limits *limits);

// A constant phrase for a status that opens no tunnel.
const char *parent_explain_refusal(const struct parent *parent, unsigned status);
