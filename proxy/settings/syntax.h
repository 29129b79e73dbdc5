// libyaml's complaints, with the fix for what people most often type.
#pragma once

#include <yaml.h>

#include "settings/node.h"

// Reports the error that stopped `parser` in `text`. Returns false.
bool syntax_fail(const struct document *document, const yaml_parser_t *parser, struct slice text);

// Text copied from a web page can look right and not be. Adds that to the error. Returns false.
bool syntax_mention_lookalikes(const struct document *document, struct slice text);

static inline struct position syntax_position(yaml_mark_t mark) {
    return (struct position){(uint32_t)mark.line + 1, (uint32_t)mark.column + 1};
}
