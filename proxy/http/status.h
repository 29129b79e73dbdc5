// The usual words for a status. HTTP/2 has none, but HTTP/1 clients show them.
#pragma once

#include "base/slice.h"

// Empty for an uncommon status.
struct slice http_status_phrase(unsigned status);
