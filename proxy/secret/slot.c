#include "secret/slot.h"

#include "base/encoding.h"
#include "http/head.h"

// Fields that mean something else to the gateway or to every server, or that servers hand back.
static bool is_reserved_field(struct slice name) {
    static const struct slice names[] = {
        SLICE_INIT("Content-Encoding"),
        SLICE_INIT("Content-Type"),
        SLICE_INIT("Cookie"),
        SLICE_INIT("Expect"),
        SLICE_INIT("Origin"),
        SLICE_INIT("Proxy-Authorization"),
        SLICE_INIT("Sec-WebSocket-Protocol"),
        SLICE_INIT("Set-Cookie"),
        SLICE_INIT("Trailer"),
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (http_names_alike(name, names[i]))
            return true;
    char hyphenated[SLOT_TEXT_LIMIT];
    for (size_t i = 0; i < name.length; i++)
        hyphenated[i] = (char)(name.data[i] == '_' ? '-' : name.data[i]);
    return http_is_hop_field((struct slice){hyphenated, name.length});
}

static const char *check_field_name(struct slice name) {
    if (!http_is_token(name))
        return "write the field's name alone after header:, as in header:X-Api-Key";
    if (is_reserved_field(name))
        return "that field has a meaning of its own in HTTP and cannot carry a key; name the one "
               "that the API reads, as in header:X-Api-Key";
    return NULL;
}

static const char *check_parameter_name(struct slice name) {
    bool is_plain = name.length > 0;
    for (size_t i = 0; i < name.length; i++)
        is_plain &= ascii_is_letter(name.data[i]) || ascii_is_digit(name.data[i]) ||
                    slice_contains(SLICE("-._~"), name.data[i]);
    return is_plain ? NULL
                    : "write a name of letters, digits and -._~ after query:, as in query:key";
}

static const char *check_user(struct slice user) {
    if (slice_contains(user, ':') || !http_is_field_value(user))
        return "write the user name alone after basic:, as in basic:x-access-token; the secret is "
               "the password";
    return NULL;
}

bool slot_parse(struct slice text, struct slot *slot, const char **problem) {
    struct slice kind, argument;
    bool has_argument = slice_split(text, ':', &kind, &argument);
    argument = slice_trim(argument);
    *slot = (struct slot){.kind = SLOT_BEARER, .name = SLICE("Authorization")};
    *problem = NULL;
    if (text.length > SLOT_TEXT_LIMIT) {
        *problem = "the slot is too long: write one such as header:X-Api-Key";
    } else if (slice_equal_folded(kind, SLICE("header"))) {
        *slot = (struct slot){.kind = SLOT_HEADER, .name = argument};
        *problem = check_field_name(argument);
    } else if (slice_equal_folded(kind, SLICE("query"))) {
        *slot = (struct slot){.kind = SLOT_QUERY, .name = argument};
        *problem = check_parameter_name(argument);
    } else if (slice_equal_folded(kind, SLICE("basic")) && has_argument) {
        slot->kind = SLOT_BASIC;
        slot->user = argument;
        *problem = check_user(argument);
    } else if (!slice_equal_folded(text, SLICE("bearer"))) {
        *problem = "a slot is bearer, header:NAME, basic:USER or query:NAME";
    }
    return *problem == NULL;
}

static void render_basic(struct slice user, struct slice password, struct buffer *out) {
    SCOPED(buffer_wipe) struct buffer login = {0};
    buffer_append(&login, user);
    buffer_append_byte(&login, ':');
    buffer_append(&login, password);
    buffer_append(out, SLICE("Basic "));
    base64_encode(out, buffer_slice(&login));
    out->failed |= login.failed;
}

void slot_render(const struct slot *slot, struct slice value, struct buffer *out) {
    switch (slot->kind) {
    case SLOT_BEARER:
        buffer_append(out, SLICE("Bearer "));
        buffer_append(out, value);
        break;
    case SLOT_BASIC:
        render_basic(slot->user, value, out);
        break;
    case SLOT_HEADER:
        buffer_append(out, value);
        break;
    case SLOT_QUERY:
        buffer_append(out, slot->name);
        buffer_append_byte(out, '=');
        percent_encode(out, value);
        break;
    }
}
