/* exempt_users and exempt_groups. These ask the name service, so call them only when needed. */
#pragma once

#include "gpuguard/base/settings.h"

/* Also true when an exemption is set and the name service cannot say who the user is. */
bool gg_caller_is_exempt(const struct gg_settings *settings);
/* The calling user's name, or number. */
struct gg_label gg_caller_name(void);
