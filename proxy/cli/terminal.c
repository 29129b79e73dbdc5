#include "cli/terminal.h"

#include <locale.h>
#include <wchar.h>

// The marks, embeddings, overrides and isolates that change the direction of text.
static bool reorders(wchar_t c) {
    return c == 0x61c || c == 0x200e || c == 0x200f || (c >= 0x202a && c <= 0x202e) ||
           (c >= 0x2066 && c <= 0x2069);
}

// The columns that the first character takes, or -1 if it must not be shown as it is.
static int measure(struct slice text, size_t *length) {
    wchar_t c;
    *length = mbrtowc(&c, text.data, text.length, &(mbstate_t){0});
    return *length == 0 || *length > text.length || reorders(c) ? -1 : wcwidth(c);
}

size_t terminal_append(struct buffer *out, struct slice text) {
    // Only this function reads text by a locale. Without it, all but ASCII is escaped.
    static locale_t utf8;
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t previous = uselocale(utf8);
    size_t columns = 0;
    for (size_t length; text.length; text = slice_after(text, length)) {
        int width = measure(text, &length);
        if (width >= 0) {
            buffer_append(out, slice_first(text, length));
            columns += (size_t)width;
        } else {
            buffer_format(out, "\\x%02x", (unsigned char)text.data[0]);
            columns += sizeof "\\x00" - 1;
            length = 1;
        }
    }
    uselocale(previous);
    return columns;
}
