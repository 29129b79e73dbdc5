// The admin API's table of routes.
#pragma once

#include "admin/call.h"

// Answers the call, by its route or with a refusal.
void routes_answer(struct call *call);
