/* Who is exempt, in whatever partition. */
#pragma once

#include "gpuguard/base/settings.h"
#include "gpuguard/submit/request.h"

/* True if the account, QOS or reservation that the job names is exempt. */
bool gg_request_is_exempt(const struct gg_request *request, const struct gg_exemptions *exempt);

/* These two ask the name service, so call them only when needed. */

/* Also true when an exemption is set and the name service cannot say who the user is. */
bool gg_caller_is_exempt(const struct gg_exemptions *exempt);
/* The calling user's name, or number. */
struct gg_label gg_caller_name(void);
