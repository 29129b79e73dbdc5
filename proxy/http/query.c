#include "http/query.h"

#include "base/encoding.h"

static struct slice up_to(struct slice text, char end, char other_end) {
    size_t length = 0;
    while (length < text.length && text.data[length] != end && text.data[length] != other_end)
        length++;
    return slice_first(text, length);
}

bool query_next(struct slice *rest, struct parameter *parameter) {
    if (rest->length == 0)
        return false;
    parameter->after_semicolon = rest->data[0] == ';';
    *rest = slice_after(*rest, 1);
    parameter->text = up_to(*rest, '&', ';');
    slice_split(parameter->after_semicolon ? parameter->text : up_to(*rest, '&', '&'), '=',
                &parameter->name, &parameter->value);
    *rest = slice_after(*rest, parameter->text.length);
    return true;
}

// One decoded byte. IIS also decodes %u00XX.
static char next_byte(struct slice *sent) {
    if (!slice_equal_folded(slice_first(*sent, 4), SLICE("%u00")) || sent->length < 6)
        return percent_next(sent);
    char escape[] = {'%', sent->data[4], sent->data[5]};
    *sent = slice_after(*sent, 6);
    return percent_next(&(struct slice){escape, sizeof escape});
}

// PHP reads a dot, a space or a stray bracket in a name as "_".
static char fold(char c) {
    return (char)(slice_contains(SLICE("-. +["), c) ? '_' : ascii_lower(c));
}

// PHP drops spaces before a name, Google's APIs a "$", and Express and Rack brackets.
static struct slice skip_lead(struct slice sent) {
    for (struct slice rest = sent; rest.length; sent = rest)
        if (!slice_contains(SLICE(" +$[]"), next_byte(&rest)))
            break;
    return sent;
}

bool query_names_alike(struct slice sent, struct slice name) {
    sent = skip_lead(sent);
    for (size_t i = 0; i < name.length; i++)
        if (sent.length == 0 || fold(next_byte(&sent)) != fold(name.data[i]))
            return false;
    // Many frameworks read "key[]" as "key", and C ends a name at a NUL.
    return sent.length == 0 || slice_contains(SLICE("[]\0"), next_byte(&sent));
}
