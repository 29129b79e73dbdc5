// DNS messages (RFC 1035), as far as a server needs them that answers one question with at most one
// record.
#pragma once

#include "http/host.h"

enum dns_type {
    DNS_TYPE_A = 1,
    DNS_TYPE_PTR = 12,
    DNS_TYPE_AAAA = 28,
    DNS_TYPE_OPT = 41,
};

enum dns_code {
    DNS_NOERROR = 0,
    DNS_FORMERR = 1,
    DNS_SERVFAIL = 2,
    DNS_NXDOMAIN = 3,
    DNS_NOTIMP = 4,
    DNS_REFUSED = 5,
    DNS_BADVERS = 16,
};

enum dns_flag {
    DNS_FLAG_RESPONSE = 0x8000,
    DNS_FLAG_OPCODE = 0x7800,
    DNS_FLAG_AUTHORITATIVE = 0x0400,
    DNS_FLAG_TRUNCATED = 0x0200,
    DNS_FLAG_RECURSION_DESIRED = 0x0100,
    DNS_FLAG_RECURSION_AVAILABLE = 0x0080,
    DNS_FLAG_CHECKING_DISABLED = 0x0010,
};

enum {
    DNS_CLASS_INTERNET = 1,
    DNS_HEADER_SIZE = 12,
    DNS_NAME_LIMIT = 255,                    // on the wire
    DNS_NAME_TEXT_SIZE = 4 * DNS_NAME_LIMIT, // an escape takes four characters
    DNS_DATAGRAM_LIMIT = 1232,               // of a query, as EDNS tells the client
    DNS_REPLY_LIMIT = 1024,                  // two names, and all that goes around them
    DNS_ADDRESS_RECORD_LIMIT = 28,           // what an AAAA record adds to a reply
};

struct dns_query {
    uint16_t id, flags;
    bool wants_reply; // false for a response, and for less than a header
    bool has_edns;
    // If it cannot be answered: the code to say so with, and a constant phrase that says why.
    enum dns_code code;
    const char *problem;

    // The first question, as it was sent. If none could be read, these are empty.
    struct slice question;
    uint16_t type;
    // In lower case with no final dot, but "." for the root. A byte other than a letter, a digit,
    // '-' or '_' is written \DDD, so a label can never pass for two.
    char name[DNS_NAME_TEXT_SIZE];
};

// Reads any bytes. `query` points into them.
void dns_query_read(struct slice message, struct dns_query *query);

struct dns_answer {
    enum dns_code code;
    uint32_t seconds; // for which the record may be kept
    // The record's data: one of these, or neither for no record.
    const struct address *address;
    const struct host *name;
};

struct dns_reply {
    char bytes[DNS_REPLY_LIMIT];
    size_t length;
};

// A reply with no record is never longer than its query. A record of more than `record_limit` bytes
// is left out, and the client is told to ask over TCP.
void dns_reply_write(const struct dns_query *query, const struct dns_answer *answer,
                     size_t record_limit, struct dns_reply *reply);
