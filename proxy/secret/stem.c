#include "secret/stem.h"

#include "base/encoding.h"
#include "secret/screen.h"

static bool starts_with_placeholder(struct slice text) {
    if (text.length < PLACEHOLDER_SIZE - 1 || !slice_starts_with(text, SLICE(PLACEHOLDER_PREFIX)))
        return false;
    for (size_t i = sizeof PLACEHOLDER_PREFIX - 1; i < PLACEHOLDER_SIZE - 1; i++)
        if (hex_digit_value(text.data[i]) < 0)
            return false;
    return true;
}

// Whatever stands around a placeholder is for screening to judge, once the task is known.
static void search(struct slice text, struct stems *stems) {
    for (; text.length; text = slice_after(text, 1)) {
        if (!starts_with_placeholder(text))
            continue;
        struct slice stem = slice_first(text, PLACEHOLDER_STEM_SIZE - 1);
        if (stems->first[0] == '\0')
            memcpy(stems->first, stem.data, stem.length);
        stems->has_others |= !slice_equal_secretly(stem, slice_of(stems->first));
    }
}

static bool search_field(struct slice value, struct stems *stems) {
    const struct slice basic = SLICE("Basic");
    search(value, stems);
    SCOPED(buffer_free) struct buffer login = {0};
    if (slice_equal_folded(slice_first(value, basic.length), basic) &&
        base64_decode(&login, slice_trim(slice_after(value, basic.length))))
        search(buffer_slice(&login), stems);
    return !login.failed;
}

static bool search_parameter(struct slice value, struct stems *stems) {
    SCOPED(buffer_free) struct buffer decoded = {0};
    percent_decode(&decoded, value);
    search(buffer_slice(&decoded), stems);
    return !decoded.failed;
}

static bool is_slot(const struct secret *secrets, size_t count, struct slice name, bool in_query) {
    for (size_t i = 0; i < count; i++)
        if (screen_is_slot_of(&secrets[i], name, in_query))
            return true;
    return screen_is_usual_slot(name, in_query);
}

bool stems_find(const struct secret *secrets, size_t secret_count, const struct head *request,
                struct stems *stems) {
    *stems = (struct stems){0};
    for (size_t i = 0; i < request->field_count; i++) {
        const struct field *field = &request->fields[i];
        if ((screen_is_subprotocols(field) || is_slot(secrets, secret_count, field->name, false)) &&
            !search_field(field->value, stems))
            return false;
    }
    struct parameter parameter;
    for (struct slice rest = query_of(request); query_next(&rest, &parameter);)
        if (is_slot(secrets, secret_count, parameter.name, true) &&
            !search_parameter(parameter.value, stems))
            return false;
    return true;
}
