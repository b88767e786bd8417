/* The rows that one event or job counts in. */
#pragma once

#include "gpuguard/report/summary.h"

/* A row is NULL where the event has none. */
struct gg_place {
    struct gg_summary *summary;
    struct gg_row *rows[GG_TABLE_COUNT];
};

/* It starts with the row of the week, if there is a time. */
struct gg_place gg_place_at(struct gg_summary *summary, int64_t time);
void gg_place_name(struct gg_place *place, enum gg_table_id table, struct gg_span name);
/* Adds to its rows and to the total. */
void gg_place_add(const struct gg_place *place, enum gg_measure measure, uint64_t amount);
/* Adds to the row of each name in a list with commas, and to nothing else. */
void gg_add_to_each(struct gg_table *table, struct gg_span names, enum gg_measure measure,
                    uint64_t amount);
