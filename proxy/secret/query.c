#include "secret/query.h"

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

// PHP reads a dot or a space in a name as "_".
static char fold(char c) {
    return (char)(slice_contains(SLICE("-. +"), c) ? '_' : ascii_lower(c));
}

// PHP drops spaces before a name, and Google's APIs a "$".
static struct slice skip_lead(struct slice sent) {
    for (struct slice rest = sent; rest.length; sent = rest)
        if (!slice_contains(SLICE(" +$"), percent_next(&rest)))
            break;
    return sent;
}

bool query_names_alike(struct slice sent, struct slice name) {
    sent = skip_lead(sent);
    for (size_t i = 0; i < name.length; i++)
        if (sent.length == 0 || fold(percent_next(&sent)) != fold(name.data[i]))
            return false;
    // Many frameworks read "key[]" as "key", and C ends a name at a NUL.
    return sent.length == 0 || slice_contains(SLICE("[\0"), percent_next(&sent));
}
