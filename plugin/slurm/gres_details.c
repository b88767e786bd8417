#include "gpuguard/slurm/controller.h"

/* Takes the next item of a list whose items may have commas inside their brackets. */
static bool next_item(struct gg_span *rest, struct gg_span *head, struct gg_span *brackets)
{
    if (!rest->length)
        return false;
    size_t end = 0;
    while (end < rest->length && rest->at[end] != ',' && rest->at[end] != '(')
        end++;
    *head = (struct gg_span){rest->at, end};
    *rest = gg_span_from(*rest, end);
    *brackets = gg_span("");
    if (gg_span_skip(rest, "("))
        gg_span_next(rest, ')', brackets);
    gg_span_skip(rest, ",");
    return true;
}

/* Reads IDX:0-1,3. False for any other text, and for an index that does not fit a mask. */
static bool read_indexes(struct gg_span text, uint64_t *mask)
{
    if (!gg_span_skip(&text, "IDX:"))
        return false;
    for (struct gg_span range; gg_span_next(&text, ',', &range);) {
        uint64_t first;
        if (!gg_span_take_number(&range, &first))
            return false;
        uint64_t last = first;
        if (gg_span_skip(&range, "-") && !gg_span_take_number(&range, &last))
            return false;
        if (first > last || last >= GG_MAX_GPUS)
            return false;
        *mask |= gg_mask_first((unsigned)last + 1) & ~gg_mask_first((unsigned)first);
    }
    return true;
}

struct gg_job_gpus gg_job_gpus_parse(const char *details)
{
    struct gg_job_gpus gpus = {.is_known = true};
    bool has_all_indexes = true;
    struct gg_span rest = gg_span(details);
    for (struct gg_span head, brackets; next_item(&rest, &head, &brackets);) {
        struct gg_span name;
        struct gg_span last = gg_span("");
        uint64_t count = 0;
        gg_span_next(&head, ':', &name);
        for (struct gg_span part; gg_span_next(&head, ':', &part);)
            last = part;
        if (!gg_list_has("gpu,shard,mps", name))
            continue;
        gg_span_number(last, UINT16_MAX, &count);
        uint64_t indexes = 0;
        bool has_indexes = read_indexes(brackets, &indexes);
        /* A GPU that is counted but has no file is given as (CNT:2), with no count before it. */
        if (gg_span_skip(&brackets, "CNT:"))
            gg_span_number(brackets, UINT16_MAX, &count);
        bool is_whole = gg_span_is(name, "gpu") && count;
        /* A no_consume GPU has the count 0, and still an index. */
        if (!count && !has_indexes)
            continue;
        has_all_indexes &= has_indexes;
        gpus.indexes |= indexes;
        gpus.is_share |= !is_whole;
        gpus.count += is_whole ? (unsigned)count : 1;
    }
    if (!has_all_indexes)
        gpus.indexes = 0;
    return gpus;
}
