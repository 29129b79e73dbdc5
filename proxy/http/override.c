#include "http/override.h"

#include "base/encoding.h"
#include "http/query.h"

static bool is_override_field(struct slice name) {
    return http_names_alike(name, SLICE("X-HTTP-Method-Override")) ||
           http_names_alike(name, SLICE("X-HTTP-Method")) ||
           http_names_alike(name, SLICE("X-Method-Override"));
}

static bool is_override_parameter(struct slice name) {
    return query_names_alike(name, SLICE("_method")) ||
           query_names_alike(name, SLICE("httpMethod"));
}

static struct slice text_of(const struct method_override *override) {
    return (struct slice){override->text, override->length};
}

static void take(struct method_override *found, struct slice value) {
    static const struct method_override unclear = {METHOD_UNCLEAR, sizeof METHOD_UNCLEAR - 1};
    struct method_override next = {0};
    while (value.length) {
        char c = percent_next(&value);
        if (next.length == sizeof next.text || !(ascii_is_letter(c) || c == '-')) {
            *found = unclear;
            return;
        }
        next.text[next.length++] = (char)(c >= 'a' ? c - ('a' - 'A') : c);
    }
    if (next.length)
        *found = !found->length || slice_equal(text_of(found), text_of(&next)) ? next : unclear;
}

struct slice method_override_find(const struct head *request, struct method_override *storage) {
    storage->length = 0;
    for (size_t i = 0; i < request->field_count; i++)
        if (is_override_field(request->fields[i].name))
            take(storage, request->fields[i].value);
    struct parameter parameter;
    for (struct slice rest = query_of(request); query_next(&rest, &parameter);)
        if (is_override_parameter(parameter.name))
            take(storage, parameter.value);
    return slice_equal(text_of(storage), request->method) ? (struct slice){0} : text_of(storage);
}

void method_override_strip(struct head *trailers) {
    size_t kept = 0;
    for (size_t i = 0; i < trailers->field_count; i++)
        if (!is_override_field(trailers->fields[i].name))
            trailers->fields[kept++] = trailers->fields[i];
    trailers->field_count = kept;
}
