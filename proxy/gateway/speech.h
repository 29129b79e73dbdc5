// What protocol a client's first bytes are of.
#pragma once

#include "base/slice.h"

enum speech {
    SPEECH_UNKNOWN, // until more comes
    SPEECH_TLS,
    SPEECH_HTTP, // of any version, and not necessarily valid
    SPEECH_OTHER,
    SPEECH_SILENT, // nothing came in time
    SPEECH_GONE,   // the client left without a word
};

enum {
    SPEECH_BYTES = 1024 // always enough to tell
};

// One of the first four.
enum speech speech_of(struct slice received);
