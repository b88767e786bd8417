#include "gpuguard/ports/lease.h"

#include "gpuguard/ports/sockets.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { POOL_USED_UP = 1, WITNESSES_MAX = 1024 };

static bool is_running(int pid)
{
    return pid > 0 && (kill(pid, 0) == 0 || errno != ESRCH);
}

/* By port, not by range: after a change of settings, older leases are cut differently. */
struct leased_ports {
    unsigned char bits[65536 / 8];
};

static void mark_leased(struct leased_ports *leased, struct gg_range range)
{
    for (unsigned port = range.first; port <= range.last; port++)
        leased->bits[port / 8] |= (unsigned char)(1U << port % 8);
}

static bool is_unleased(const struct leased_ports *leased, struct gg_range range)
{
    for (unsigned port = range.first; port <= range.last; port++)
        if (leased->bits[port / 8] & 1U << port % 8)
            return false;
    return true;
}

/* Any user can take a lock that looks like a witness, so only a range of the pool is believed. */
static int restore_witnessed(const struct gg_lessor *lessor, struct gg_lease_table *table,
                             struct leased_ports *leased, struct gg_text *why)
{
    struct gg_lease witnessed[WITNESSES_MAX];
    size_t count = gg_lease_witnesses(lessor->state_dir, witnessed, WITNESSES_MAX);
    for (size_t i = 0; i < count; i++) {
        struct gg_range range = witnessed[i].range;
        if (range.first < lessor->pool.ports.first || range.last > lessor->pool.ports.last ||
            range.last - range.first + 1 != lessor->pool.per_job || !is_unleased(leased, range) ||
            !witnessed[i].job || gg_lease_table_find(table, witnessed[i].job) < table->count)
            continue;
        if (gg_lease_table_put(table, gg_lease_table_find(table, 0), witnessed[i], why) < 0)
            return -1;
        mark_leased(leased, range);
    }
    return 0;
}

static int acquire_in(const struct gg_lessor *lessor, struct gg_lease_table *table, uint32_t job,
                      struct gg_range *range, struct gg_text *why)
{
    struct leased_ports leased = {{0}};
    for (size_t i = 0; i < table->count; i++)
        if (table->leases[i].job)
            mark_leased(&leased, table->leases[i].range);
    if (table->is_new && restore_witnessed(lessor, table, &leased, why) < 0)
        return -1;

    size_t line = gg_lease_table_find(table, job);
    if (line < table->count) {
        *range = table->leases[line].range;
        /* The new pid also tells a sweep that is under way to leave this lease alone. */
        if (!is_running(table->leases[line].pid))
            gg_lease_table_put(table, line, (struct gg_lease){job, *range, getpid()}, why);
        return 0;
    }
    for (unsigned attempt = 0; attempt < gg_pool_size(lessor->pool); attempt++) {
        *range = gg_pool_range(lessor->pool, job, attempt);
        if (is_unleased(&leased, *range) && gg_range_is_free(*range))
            return gg_lease_table_put(table, gg_lease_table_find(table, 0),
                                      (struct gg_lease){job, *range, getpid()}, why);
    }
    return POOL_USED_UP;
}

static int try_acquire(const struct gg_lessor *lessor, uint32_t job, struct gg_range *range,
                       struct gg_text *why)
{
    struct gg_lease_table table;
    if (gg_lease_table_open(lessor->folder, GG_TABLE_CREATE, &table, why) < 0)
        return -1;
    int result = acquire_in(lessor, &table, job, range, why);
    gg_lease_table_close(&table);
    return result;
}

static void drop_unchanged(int folder, const struct gg_lease *leases, const bool *ended,
                           size_t count, struct gg_text *why)
{
    struct gg_lease_table table;
    if (gg_lease_table_open(folder, GG_TABLE_CHANGE, &table, why) < 0)
        return;
    for (size_t i = 0; i < count; i++) {
        size_t line = ended[i] ? gg_lease_table_find(&table, leases[i].job) : table.count;
        if (line < table.count && table.leases[line].pid == leases[i].pid)
            gg_lease_table_put(&table, line, (struct gg_lease){0}, why);
    }
    gg_lease_table_close(&table);
}

/* Takes back the leases whose epilog never came. */
static void sweep(const struct gg_lessor *lessor)
{
    char unused[8];
    struct gg_text why = GG_TEXT(unused);
    struct gg_lease_table table;
    if (gg_lease_table_open(lessor->folder, GG_TABLE_READ, &table, &why) < 0)
        return;
    uint32_t *jobs = calloc(table.count + 1, sizeof *jobs);
    bool *ended = calloc(table.count + 1, sizeof *ended);
    size_t suspects = 0;
    for (size_t i = 0; jobs && ended && i < table.count; i++) {
        if (table.leases[i].job && !is_running(table.leases[i].pid)) {
            jobs[suspects] = table.leases[i].job;
            table.leases[suspects++] = table.leases[i];
        }
    }
    if (suspects) {
        lessor->find_ended(jobs, ended, suspects, lessor->context);
        drop_unchanged(lessor->folder, table.leases, ended, suspects, &why);
    }
    free(jobs);
    free(ended);
    gg_lease_table_close(&table);
}

int gg_lease_acquire(const struct gg_lessor *lessor, uint32_t job, struct gg_range *range,
                     struct gg_text *why)
{
    int result = try_acquire(lessor, job, range, why);
    if (result == POOL_USED_UP && lessor->find_ended) {
        sweep(lessor);
        result = try_acquire(lessor, job, range, why);
    }
    if (result == POOL_USED_UP)
        return gg_fail(why, "all %u ranges of the pool %u-%u are in use",
                       gg_pool_size(lessor->pool), lessor->pool.ports.first,
                       lessor->pool.ports.last);
    return result;
}

int gg_lease_release(int folder, uint32_t job, struct gg_text *why)
{
    struct gg_lease_table table;
    if (gg_lease_table_open(folder, GG_TABLE_CHANGE, &table, why) < 0)
        return -1;
    size_t line = gg_lease_table_find(&table, job);
    int result =
        line < table.count ? gg_lease_table_put(&table, line, (struct gg_lease){0}, why) : 0;
    gg_lease_table_close(&table);
    return result;
}
