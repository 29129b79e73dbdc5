// How the end of an exchange is told.
#pragma once

#include "gateway/exchange.h"

// Tells the client of the exchange's fault: by a refusal while one can still be sent, and
// otherwise in a way that cannot be taken for a clean end.
void report_to_client(struct exchange *exchange);

// Writes the exchange's record.
void report_to_audit(const struct exchange *exchange);
