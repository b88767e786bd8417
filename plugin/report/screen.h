/* What the parts of the report for people share. */
#pragma once

#include "gpuguard/report/output.h"

enum { GG_SCREEN_COLUMNS = 80 };

struct gg_screen {
    const struct gg_summary *summary;
    bool is_utf8;
    struct gg_text *text;
};

/* As 12,345. A time is in hours, and has a decimal while it is small. */
struct gg_label gg_amount(uint64_t value, bool is_time);
/* Adds nothing if no week has anything to show. */
void gg_screen_add_chart(const struct gg_screen *screen);
