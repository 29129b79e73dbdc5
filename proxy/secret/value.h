// The way to a loaded value. Only injection, and the login to a parent proxy, include this.
#pragma once

#include "secret/secret.h"

// What slot_render() made for one of the secret's own slots. Valid until secret_unload().
struct slice secret_rendering(const struct secret *secret, const struct slot *slot);
