#include "socks/parse.h"

#include "base/octets.h"

enum {
    COMMAND_CONNECT = 1,
    TYPE_V4 = 1,
    TYPE_NAME = 3,
    TYPE_V6 = 4,
};

static enum socks_parse refuse(struct socks_message *message, enum socks_reply reply,
                               const char *problem) {
    message->reply = reply;
    message->problem = problem;
    return SOCKS_MALFORMED;
}

// Takes the message's next `count` bytes, unless they have yet to come.
static bool take(struct slice received, struct socks_message *message, size_t count,
                 struct slice *bytes) {
    *bytes = slice_first(slice_after(received, message->length), count);
    message->length += count;
    return bytes->length == count;
}

// Likewise, for bytes that follow their own count.
static bool take_counted(struct slice received, struct socks_message *message,
                         struct slice *bytes) {
    struct slice count;
    return take(received, message, 1, &count) &&
           take(received, message, octets_at(count, 0), bytes);
}

static bool has_other_version(struct slice received, uint8_t version) {
    return received.length && octets_at(received, 0) != version;
}

enum socks_parse socks_parse_greeting(struct slice received, struct socks_message *message) {
    *message = (struct socks_message){.length = 1};
    if (has_other_version(received, SOCKS_VERSION))
        return refuse(message, SOCKS_GENERAL_FAILURE, "of SOCKS, only version 5 is spoken here");
    if (!take_counted(received, message, &message->methods))
        return SOCKS_INCOMPLETE;
    if (message->methods.length == 0)
        return refuse(message, SOCKS_GENERAL_FAILURE, "the SOCKS5 greeting offers no method");
    return SOCKS_COMPLETE;
}

enum socks_parse socks_parse_login(struct slice received, struct socks_message *message) {
    *message = (struct socks_message){.length = 1};
    if (has_other_version(received, SOCKS_LOGIN_VERSION))
        return refuse(message, SOCKS_GENERAL_FAILURE,
                      "a SOCKS5 user name and password were due, and something else came");
    bool is_whole = take_counted(received, message, &message->user) &&
                    take_counted(received, message, &message->password);
    return is_whole ? SOCKS_COMPLETE : SOCKS_INCOMPLETE;
}

// With the port in a field of its own, clients write an IPv6 address without brackets.
static bool parse_host(uint8_t type, struct slice bytes, struct host *host, const char **problem) {
    struct address address;
    if (type != TYPE_NAME)
        address = octets_to_address(bytes);
    else if (!slice_contains(bytes, ':') || !address_parse(bytes, &address))
        return host_parse(bytes, host, problem);
    host_from_address(&address, host);
    return true;
}

static enum socks_parse parse_destination(struct slice received, uint8_t type,
                                          struct socks_message *message) {
    struct slice host, port;
    bool has_host = type == TYPE_NAME ? take_counted(received, message, &host)
                                      : take(received, message,
                                             type == TYPE_V4 ? OCTETS_OF_V4 : OCTETS_OF_V6, &host);
    if (!has_host || !take(received, message, OCTETS_OF_PORT, &port))
        return SOCKS_INCOMPLETE;
    message->destination.port = octets_pair_at(port, 0);
    if (parse_host(type, host, &message->destination.host, &message->problem) &&
        message->destination.port == 0)
        message->problem = "a port is a number from 1 to 65535";
    return SOCKS_COMPLETE;
}

enum socks_parse socks_parse_request(struct slice received, struct socks_message *message) {
    *message = (struct socks_message){.length = 1};
    if (has_other_version(received, SOCKS_VERSION))
        return refuse(message, SOCKS_GENERAL_FAILURE,
                      "a SOCKS5 request was due, and something else came");
    struct slice fixed;
    if (!take(received, message, 3, &fixed))
        return SOCKS_INCOMPLETE;
    uint8_t command = octets_at(fixed, 0), reserved = octets_at(fixed, 1);
    uint8_t type = octets_at(fixed, 2);
    if (command != COMMAND_CONNECT)
        return refuse(message, SOCKS_COMMAND_NOT_SUPPORTED,
                      "of the SOCKS5 commands only CONNECT is served, not BIND or UDP ASSOCIATE");
    if (reserved != 0)
        return refuse(message, SOCKS_GENERAL_FAILURE,
                      "the SOCKS5 request's reserved byte is not 0");
    if (type != TYPE_V4 && type != TYPE_NAME && type != TYPE_V6)
        return refuse(message, SOCKS_ADDRESS_NOT_SUPPORTED,
                      "the SOCKS5 request has an unknown type of address");
    return parse_destination(received, type, message);
}
