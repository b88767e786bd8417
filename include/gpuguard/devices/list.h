/* Device lists, read as the runtimes read them. */
#pragma once

#include "gpuguard/base/span.h"

/* Sets of GPUs are bit masks. Ids from here up are not compared. */
#define GG_MAX_GPUS 64

/* The GPUs that a process could reach before any list applies. */
struct gg_inventory {
    int count; /* -1 if unknown */
    bool has_uuids;
    char uuids[GG_MAX_GPUS][48];
};

enum gg_list_flaw {
    GG_LIST_SOUND,
    GG_LIST_TRAILING_TEXT, /* the entry counts up to its last digit */
    GG_LIST_INVALID_ENTRY, /* the list ends before the entry */
    GG_LIST_NO_SUCH_GPU,   /* likewise */
    GG_LIST_REPEAT,        /* voids CUDA's list, and ends ROCm's */
};

struct gg_selection {
    size_t count;
    int ids[GG_MAX_GPUS]; /* -1 for a UUID that the inventory cannot place */
    struct gg_span entries[GG_MAX_GPUS];
    enum gg_list_flaw flaw; /* the first one */
    struct gg_span flawed;
};

/* A NULL `list` selects every GPU of the inventory. */
void gg_read_cuda_list(const char *list, const struct gg_inventory *inventory,
                       struct gg_selection *selection);
void gg_read_rocr_list(const char *list, int reachable, struct gg_selection *selection);
/* HIP's list counts from 0 within the `available` GPUs that ROCr left. */
void gg_read_hip_list(const char *list, int available, struct gg_selection *selection);

/* Reads Slurm's plain 0,1,3. False for anything else. */
bool gg_mask_parse(const char *list, uint64_t *mask);
uint64_t gg_mask_first(unsigned count);
struct gg_label gg_mask_label(uint64_t mask);
