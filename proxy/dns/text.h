// The parts of DNS that are spelled out: mnemonics, and addresses written as names.
#pragma once

#include "dns/message.h"

enum {
    DNS_TYPE_TEXT_SIZE = sizeof "TYPE65535"
};

// A constant such as "AAAA" for a common type. Any other is written to `text`, as in RFC 3597.
const char *dns_type_format(uint16_t type, char text[DNS_TYPE_TEXT_SIZE]);
const char *dns_code_name(enum dns_code code);

// The address that a lower-case name under in-addr.arpa or ip6.arpa spells, if it spells all of
// one.
MUST_USE bool dns_reverse_parse(struct slice name, struct address *address);
