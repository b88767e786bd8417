#include "gpuguard/usage/record.h"

#include "gpuguard/base/span.h"

#include <string.h>

_Static_assert(sizeof(struct gg_job_wishes) == 2576 && sizeof(struct gg_meter_orders) == 24 &&
                   sizeof(struct gg_gpu_history) == 472 &&
                   offsetof(struct gg_usage_record, history.gpus) == 2848,
               "A change to these structs needs a new format version, and a migration.");

#define LINE_MARK "gpuguard-usage"
#define TERMINATE(array) ((array)[sizeof(array) - 1] = '\0')

enum { BYTES_IN_LINE = 256 };
/* A hundred years, which keeps every sum and product far from overflowing. */
#define LONGEST_MS (100ULL * 365 * 24 * 3600 * 1000)

size_t gg_usage_record_size(const struct gg_usage_record *record)
{
    return offsetof(struct gg_usage_record, history.gpus) +
           record->history.gpu_count * sizeof record->history.gpus[0];
}

static bool make_gpu_safe(struct gg_gpu_history *gpu, uint64_t held_ms)
{
    TERMINATE(gpu->model);
    for (size_t i = 0; i < GG_LISTED_PROCESSES; i++)
        TERMINATE(gpu->clients.listed[i].name);
    return gpu->state < GG_GPU_STATE_COUNT && gpu->obstacle < GG_OBSTACLE_COUNT &&
           gpu->measured_ms <= held_ms && gpu->obstructed_ms <= held_ms &&
           gpu->spell_ms <= held_ms && gpu->wasted_ms <= LONGEST_MS;
}

bool gg_usage_record_make_safe(struct gg_usage_record *record, size_t size)
{
    struct gg_history *history = &record->history;
    if (size < offsetof(struct gg_usage_record, history.gpus) ||
        record->format != GG_USAGE_FORMAT || history->gpu_count > GG_USAGE_MAX_GPUS ||
        size != gg_usage_record_size(record) || !history->column_ms ||
        history->column_ms > LONGEST_MS || history->held_ms > history->column_ms * GG_CHART_COLUMNS)
        return false;
    TERMINATE(record->mode);
    TERMINATE(record->cause);
    TERMINATE(record->node);
    TERMINATE(record->user);
    TERMINATE(record->partition);
    TERMINATE(record->account);
    TERMINATE(record->summary);
    TERMINATE(history->evidence.client);
    TERMINATE(history->evidence.narrow_list);
    TERMINATE(history->evidence.narrow_program);
    for (uint32_t i = 0; i < history->gpu_count; i++)
        if (!make_gpu_safe(&history->gpus[i], history->held_ms))
            return false;
    return true;
}

void gg_usage_record_encode(const struct gg_usage_record *record, unsigned key,
                            struct gg_text *text)
{
    static const char digits[] = "0123456789abcdef";
    const unsigned char *bytes = (const unsigned char *)record;
    size_t size = gg_usage_record_size(record);
    for (size_t at = 0; at < size;) {
        char line[2 * BYTES_IN_LINE];
        int length = 0;
        for (; at < size && length < (int)sizeof line; at++) {
            line[length++] = digits[bytes[at] >> 4];
            line[length++] = digits[bytes[at] & 15];
        }
        gg_text_add(text, LINE_MARK " %u %.*s\n", key, length, line);
    }
}

static int digit_value(char digit)
{
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    return digit >= 'a' && digit <= 'f' ? digit - 'a' + 10 : -1;
}

bool gg_usage_record_decode(const char *text, unsigned key, struct gg_usage_record *record)
{
    unsigned char *bytes = (unsigned char *)record;
    size_t size = 0;
    char start[32];
    gg_format(start, sizeof start, LINE_MARK " %u ", key);
    for (struct gg_span rest = gg_span(text), line; gg_span_next(&rest, '\n', &line);) {
        if (!gg_span_skip(&line, start))
            continue;
        for (size_t i = 0; i + 1 < line.length; i += 2) {
            int high = digit_value(line.at[i]);
            int low = digit_value(line.at[i + 1]);
            if (high < 0 || low < 0 || size == sizeof *record)
                return false;
            bytes[size++] = (unsigned char)(high << 4 | low);
        }
    }
    return gg_usage_record_make_safe(record, size);
}
