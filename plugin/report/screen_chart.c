/* Bars by week, side by side. */
#include "screen.h"

#include <string.h>

enum { MOST_SERIES = 3, DATE_COLUMNS = 10, GAP = 2, EIGHTHS = 8, EARLIER = -1 };

struct series {
    const char *title;
    enum gg_measure measure;
    uint64_t largest;
    uint64_t earlier; /* the sum of the weeks before the first */
    uint64_t values[GG_MOST_WEEKS];
};

struct chart {
    int64_t first_monday;
    size_t week_count;
    bool has_earlier_weeks;
    size_t series_count;
    struct series series[MOST_SERIES];
};

static const struct gg_source *source_of(const struct gg_summary *summary, enum gg_measure measure)
{
    return measure < GG_FIRST_OF_LOG ? &summary->history : &summary->log;
}

static void choose_series(const struct gg_summary *summary, size_t rows, struct chart *chart)
{
    static const struct series all[] = {
        {.title = "Would be refused", .measure = GG_WOULD_REFUSE},
        {.title = "Refused", .measure = GG_REFUSALS},
        {.title = "Let through", .measure = GG_LET_THROUGH},
        {.title = "Idle GPU-hours", .measure = GG_IDLE_TIME},
        {.title = "Idle share-hours", .measure = GG_IDLE_SHARED_TIME},
    };
    struct gg_period whole = {INT64_MAX, 0};
    for (size_t i = 0; i < GG_COUNT(all) && chart->series_count < MOST_SERIES; i++) {
        struct gg_period period = source_of(summary, all[i].measure)->period;
        /* Past jobs already include those that were let through. */
        bool is_shown_twice = all[i].measure == GG_LET_THROUGH && chart->series_count &&
                              chart->series[0].measure == GG_WOULD_REFUSE;
        if (!gg_summary_knows(summary, all[i].measure) || period.first == GG_NO_TIME ||
            !gg_row_value(&summary->total, all[i].measure) || is_shown_twice)
            continue;
        chart->series[chart->series_count++] = all[i];
        whole.first = period.first < whole.first ? period.first : whole.first;
        whole.last = period.last > whole.last ? period.last : whole.last;
    }
    if (!chart->series_count)
        return;
    /* One host with a wrong clock must not move the chart into the future. */
    if (whole.last > summary->now + GG_DAY && whole.first <= summary->now)
        whole.last = summary->now;
    int64_t last_monday = gg_monday_of(gg_local_day(whole.last));
    int64_t weeks = (last_monday - gg_monday_of(gg_local_day(whole.first))) / 7 + 1;
    chart->has_earlier_weeks = weeks > (int64_t)rows;
    chart->week_count = chart->has_earlier_weeks ? rows - 1 : (size_t)weeks;
    chart->first_monday = last_monday - 7 * ((int64_t)chart->week_count - 1);
}

static void read_values(const struct gg_summary *summary, struct chart *chart)
{
    for (size_t week = 0; week < chart->week_count; week++) {
        struct gg_label name = gg_day_name(chart->first_monday + 7 * (int64_t)week);
        const struct gg_row *row = gg_table_find(&summary->tables[GG_BY_WEEK], gg_span(name.text));
        for (size_t i = 0; row && i < chart->series_count; i++) {
            struct series *series = &chart->series[i];
            series->values[week] = gg_row_value(row, series->measure);
            if (series->values[week] > series->largest)
                series->largest = series->values[week];
        }
    }
}

static void sum_earlier_weeks(const struct gg_summary *summary, struct chart *chart)
{
    const struct gg_table *weeks = &summary->tables[GG_BY_WEEK];
    struct gg_label first = gg_day_name(chart->first_monday);
    for (size_t i = 0; i < chart->series_count; i++) {
        struct series *series = &chart->series[i];
        struct gg_row sum = {0};
        for (size_t week = 0; week < weeks->count; week++)
            if (strcmp(weeks->rows[week]->name, first.text) < 0)
                gg_row_add(&sum, series->measure, gg_row_value(weeks->rows[week], series->measure));
        series->earlier = sum.counts[series->measure];
    }
}

/* Returns the columns that it takes. */
static int add_bar(const struct gg_screen *screen, uint64_t value, uint64_t largest, int columns)
{
    static const char *const blocks[EIGHTHS + 1] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    if (!value || columns <= 0)
        return 0;
    int left = (int)((double)value / (double)largest * columns * EIGHTHS);
    int used = 0;
    for (left += !left; left > 0; left -= EIGHTHS, used++)
        gg_text_add(screen->text, "%s",
                    screen->is_utf8 ? blocks[left < EIGHTHS ? left : EIGHTHS] : "#");
    return used;
}

static struct gg_label amount_for(const struct series *series, uint64_t value)
{
    return gg_amount(value, gg_measure_name(series->measure)->is_time);
}

static int number_columns(const struct series *series, size_t week_count)
{
    size_t widest = strlen(amount_for(series, series->earlier).text);
    for (size_t week = 0; week < week_count; week++) {
        size_t length = strlen(amount_for(series, series->values[week]).text);
        widest = length > widest ? length : widest;
    }
    return (int)widest;
}

/* The row EARLIER has no bars, because it stands for any number of weeks. */
static void add_row(const struct gg_screen *screen, const struct chart *chart, int week,
                    int columns)
{
    int64_t monday = chart->first_monday + 7 * (int64_t)week;
    int padding = 0;
    gg_text_add(screen->text, "%-*s", DATE_COLUMNS,
                week == EARLIER ? "earlier" : gg_day_name(monday).text);
    for (size_t i = 0; i < chart->series_count; i++) {
        const struct series *series = &chart->series[i];
        struct gg_period period = source_of(screen->summary, series->measure)->period;
        /* Outside its source's period a figure is unknown, which is not the same as 0. */
        bool is_known = monday + 6 >= gg_local_day(period.first) &&
                        (week == EARLIER || monday <= gg_local_day(period.last));
        uint64_t bar = week == EARLIER ? 0 : series->values[week];
        struct gg_label amount = amount_for(series, week == EARLIER ? series->earlier : bar);
        int digits = number_columns(series, chart->week_count);
        gg_text_add(screen->text, "%*s%*s%s", padding + GAP, "", digits,
                    is_known ? amount.text : "-", bar ? " " : "");
        padding = columns - digits - (bar != 0) -
                  add_bar(screen, bar, series->largest, columns - digits - 1);
        padding = padding < 0 ? 0 : padding;
    }
    gg_text_add(screen->text, "\n");
}

void gg_screen_add_chart(const struct gg_screen *screen)
{
    struct chart chart = {0};
    choose_series(screen->summary, screen->chart_rows, &chart);
    if (!chart.series_count)
        return;
    read_values(screen->summary, &chart);
    sum_earlier_weeks(screen->summary, &chart);
    int columns = (GG_SCREEN_COLUMNS - 1 - DATE_COLUMNS) / (int)chart.series_count - GAP;
    gg_text_add(screen->text, "\n%-*s", DATE_COLUMNS, "Week of");
    for (size_t i = 0; i < chart.series_count; i++)
        gg_text_add(screen->text, "%*s%-*s", GAP, "", i + 1 < chart.series_count ? columns : 0,
                    chart.series[i].title);
    gg_text_add(screen->text, "\n");
    for (int week = chart.has_earlier_weeks ? EARLIER : 0; week < (int)chart.week_count; week++)
        add_row(screen, &chart, week, columns);
}
