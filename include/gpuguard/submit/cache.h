/* A user's recent copy of the cluster's text form. Every failure is just a miss. */
#pragma once

#include "gpuguard/base/span.h"

#include <time.h>

/* Always local, and gone at a reboot. */
#define GG_CACHE_PARENT "/dev/shm"
#define GG_CACHE_SECONDS 300
/* How long an empty entry, which says that the controller gave no answer, spares the next job. */
#define GG_CACHE_FAILURE_SECONDS 30

/* `key` tells clusters and config files apart. Returns malloc'ed text, or NULL. */
char *gg_cache_read(const char *parent, uint64_t key, time_t now);
void gg_cache_write(const char *parent, uint64_t key, const char *text);
