/* The key=value words of the plugstack.conf line. */
#pragma once

#include "gpuguard/base/span.h"

/* Slurm reads plugstack.conf lines in pieces of this size, so no real line is longer. */
#define GG_SETTINGS_MAX 4096

enum gg_mode { GG_ENFORCE, GG_WARN, GG_LOG, GG_OFF };
enum gg_exclusive { GG_EXCLUSIVE_WARN, GG_EXCLUSIVE_ALLOW, GG_EXCLUSIVE_REFUSE };
enum gg_probe { GG_PROBE_REQUEST, GG_PROBE_ALWAYS, GG_PROBE_OFF };
enum gg_port_vars {
    GG_VARS_JUPYTER = 1,
    GG_VARS_VISDOM = 2,
    GG_VARS_TENSORBOARD = 4,
    GG_VARS_MASTER = 8,
};

struct gg_range {
    unsigned first;
    unsigned last;
};

/* Who is not judged at submission. Each is a list of globs with commas, or NULL. */
struct gg_exemptions {
    const char *users;
    const char *groups;
    const char *accounts;
    const char *qos;
    const char *reservations;
};

#define GG_SETTING_COUNT 24

/* Strings point into `storage`, so the struct must not be copied. Unset ones are NULL. */
struct gg_settings {
    unsigned submit;        /* enum gg_mode */
    const char *partitions; /* NULL for auto */
    const char *exempt_partitions;
    struct gg_exemptions exempt;
    unsigned allow_zero;
    unsigned exclusive; /* enum gg_exclusive */
    unsigned require_type;
    const char *max_cpus_per_gpu;
    const char *max_mem_per_gpu;
    const char *suggest;
    const char *help_url;
    unsigned launch; /* enum gg_mode */
    unsigned probe;  /* enum gg_probe */
    unsigned probe_timeout;
    unsigned hide_gpus;
    struct gg_range ports; /* 0-0 for off */
    unsigned ports_per_job;
    unsigned port_vars; /* enum gg_port_vars */
    const char *login_host;
    const char *state_dir;

    /* One line about every invalid word, or empty. While it is not, nothing may be stopped. */
    char problem[768];
    const char *written[GG_SETTING_COUNT];
    char storage[GG_SETTINGS_MAX];
};

/* Always fills `settings`. Returns -1 if a word was invalid: enforcement is then switched off. */
int gg_settings_parse(struct gg_settings *settings, int count, char *const *words);

const char *gg_setting_name(size_t index);
/* The value as written on the line, or the default; empty if there is neither. */
const char *gg_setting_value(const struct gg_settings *settings, size_t index);
const char *gg_mode_name(unsigned mode);

/* What max_cpus_per_gpu or max_mem_per_gpu (in megabytes) allows in `partition`; 0 for no limit. */
uint64_t gg_cap_for(const char *caps, bool is_memory, const char *partition);

/* Reads FIRST-LAST. */
bool gg_range_parse(struct gg_span span, struct gg_range *range);
bool gg_ranges_overlap(struct gg_range left, struct gg_range right);
