/* key=value lines for syslog, under the tag gpuguard. */
#pragma once

#include <stddef.h>

/*
 * Logs event=EVENT and then the key, value, key, value... strings, up to a NULL key. A NULL value
 * leaves its key out. Never waits: a line that syslog cannot take at once is dropped.
 */
void gg_log(int priority, const char *event, ...) __attribute__((sentinel));
