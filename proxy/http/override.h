// Many servers act on a method that a request names in a field or in its query, in place of the
// real one. Whatever goes by the method has to allow for that.
#pragma once

#include "http/head.h"

// Stands for a method that could be any: the request names several, or something that is not one.
#define METHOD_UNCLEAR "?"

struct method_override {
    char text[24]; // in upper case
    size_t length;
};

// The other method that the request names, kept in `storage`, or the empty slice.
struct slice method_override_find(const struct head *request, struct method_override *storage);

// Trailers come after the judgement, and some servers merge them into the head.
void method_override_strip(struct head *trailers);
