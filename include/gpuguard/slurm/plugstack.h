/* plugstack.conf, read as Slurm reads it, to find gpuguard's line. */
#pragma once

#include "gpuguard/base/settings.h"

#include <limits.h>

struct gg_plugstack_line {
    bool found;
    bool required;
    char file[PATH_MAX];
    size_t number;
    char plugin[PATH_MAX];
    char words[GG_SETTINGS_MAX];
    char repeated[256];               /* FILE:LINE of a second such line, or empty */
    struct gg_label container_plugin; /* escaped: one that is listed earlier, or empty */
    char why_not_found[640]; /* a likely cause, such as a line that Slurm skips, or empty */
};

/* Follows includes. -1 with errno if `path` itself cannot be read. `line` starts zeroed. */
int gg_plugstack_read(const char *path, struct gg_plugstack_line *line);
/* The same for text in memory; includes are looked for beside `path`. */
void gg_plugstack_parse(const char *path, struct gg_span text, struct gg_plugstack_line *line);
int gg_plugstack_settings(const struct gg_plugstack_line *line, struct gg_settings *settings);
