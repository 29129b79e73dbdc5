#include "settings/syntax.h"

// The first whose words are in the problem or its context applies.
static const struct {
    const char *words, *fix;
} fixes[] = {
    {"scanning an alias", "put quotes around a value that starts with *, as in \"*.example.com\""},
    {"tab character", "indent with spaces, not tabs"},
    {"cannot start any token",
     "indent with spaces, not tabs, put quotes around a value that starts with @ or %, and remove "
     "any ``` line"},
    {"mapping values are not allowed",
     "line this key up with its neighbours, check that the key above has \": \" after it, and put "
     "quotes around a value that contains \": \""},
    {"expected ':'", "write \"key: value\", with a space after the colon"},
    {"unknown escape", "use single quotes around a value that contains a backslash"},
    {"quoted scalar", "close the quotation"},
    {"flow sequence", "close the [ and put commas between items; an item with brackets of its own "
                      "needs quotes, as in \"[::1]:443\""},
    {"flow mapping", "close the { and put commas between keys; a value with brackets of its own "
                     "needs quotes, as in \"[::1]:443\""},
    {"", "line this up with its neighbours, and put quotes around a value that starts with "
         "punctuation, as in \"[::1]:443\""},
};

// Faults of encoding come with an offset and no line.
static struct position position_at(struct slice text, size_t offset) {
    struct position position = {1, 1};
    for (size_t i = 0; i < size_min(offset, text.length); i++) {
        if (text.data[i] == '\n')
            position = (struct position){position.line + 1, 1};
        else if (text.data[i] && (text.data[i] & 0xc0) != 0x80)
            position.column++;
    }
    return position;
}

bool syntax_fail(const struct document *document, const yaml_parser_t *parser, struct slice text) {
    if (parser->error == YAML_MEMORY_ERROR || !parser->problem)
        return error_no_memory(document->error);
    if (parser->error == YAML_READER_ERROR)
        return document_fail(document, position_at(text, parser->problem_offset),
                             "%s; save the file as plain text in UTF-8", parser->problem);
    const char *context = parser->context ? parser->context : "";
    size_t i = 0;
    while (!strstr(parser->problem, fixes[i].words) && !strstr(context, fixes[i].words))
        i++;
    // What was left open or unfinished is noticed only later, often on another line.
    bool began_earlier =
        strstr(context, "scanning a simple key") || strstr(context, "quoted") ||
        strstr(context, "an alias") ||
        (strstr(context, "flow") && parser->context_mark.line != parser->problem_mark.line);
    return document_fail(
        document, syntax_position(began_earlier ? parser->context_mark : parser->problem_mark),
        "%s%s%s; %s", parser->problem, *context ? " " : "", context, fixes[i].fix);
}

bool syntax_mention_lookalikes(const struct document *document, struct slice text) {
    const char *found = text.length ? memmem(text.data, text.length, "\xc2\xa0", 2) : NULL;
    if (!found)
        return false;
    struct position position = position_at(text, (size_t)(found - text.data));
    return error_set(document->error,
                     "%s (line %u, column %u has a no-break space, which YAML does not take for a "
                     "space: type it again)",
                     document->error->message, position.line, position.column);
}
