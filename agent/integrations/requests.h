/* What the integrations that report requests share: the native half of JvmpulseRequest.java. */
#pragma once

#include "hooks/hooks.h"

/* JvmpulseRequest, and with it JvmpulseRoute. */
extern struct java_class request_class;

bool endpoints_are_wanted(const struct options *options);
