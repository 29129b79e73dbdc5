#include "dns/text.h"

#include <stdio.h>

#include "base/encoding.h"
#include "base/octets.h"

const char *dns_type_format(uint16_t type, char text[DNS_TYPE_TEXT_SIZE]) {
    static const struct {
        uint16_t type;
        const char *name;
    } known[] = {
        {1, "A"},      {2, "NS"},      {5, "CNAME"}, {6, "SOA"},   {10, "NULL"},  {12, "PTR"},
        {15, "MX"},    {16, "TXT"},    {28, "AAAA"}, {33, "SRV"},  {35, "NAPTR"}, {43, "DS"},
        {44, "SSHFP"}, {48, "DNSKEY"}, {52, "TLSA"}, {64, "SVCB"}, {65, "HTTPS"}, {251, "IXFR"},
        {252, "AXFR"}, {255, "ANY"},   {257, "CAA"},
    };
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (known[i].type == type)
            return known[i].name;
    (void)snprintf(text, DNS_TYPE_TEXT_SIZE, "TYPE%u", type);
    return text;
}

const char *dns_code_name(enum dns_code code) {
    static const char *const names[] = {
        [DNS_NOERROR] = "NOERROR",   [DNS_FORMERR] = "FORMERR", [DNS_SERVFAIL] = "SERVFAIL",
        [DNS_NXDOMAIN] = "NXDOMAIN", [DNS_NOTIMP] = "NOTIMP",   [DNS_REFUSED] = "REFUSED",
        [DNS_BADVERS] = "BADVERS"};
    assert((size_t)code < COUNT_OF(names));
    return names[code];
}

static bool parse_v4(struct slice name, struct address *address) {
    char bytes[OCTETS_OF_V4];
    for (size_t i = sizeof bytes; i-- > 0;) {
        struct slice label;
        uint64_t number = 0;
        if (!slice_next(&name, '.', &label) || !slice_to_number(label, UINT8_MAX, &number))
            return false;
        bytes[i] = (char)number;
    }
    *address = octets_to_address((struct slice){bytes, sizeof bytes});
    return slice_equal(name, SLICE("in-addr.arpa"));
}

static bool parse_v6(struct slice name, struct address *address) {
    *address = (struct address){0};
    for (size_t i = 2 * sizeof address->bytes; i-- > 0;) {
        struct slice label;
        if (!slice_next(&name, '.', &label) || label.length != 1)
            return false;
        int digit = hex_digit_value(label.data[0]);
        if (digit < 0)
            return false;
        address->bytes[i / 2] |= (uint8_t)(i % 2 ? digit : digit << 4);
    }
    return slice_equal(name, SLICE("ip6.arpa"));
}

bool dns_reverse_parse(struct slice name, struct address *address) {
    return parse_v4(name, address) || parse_v6(name, address);
}
