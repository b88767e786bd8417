/* The meter's start, and its loop. */
#include "meter.h"

#include "commands.h"
#include "output.h"
#include "usage_fetch.h"

#include "gpuguard/base/child.h"
#include "gpuguard/submit/people.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    TICK_MS = 1000,
    LATE_MS = 1000, /* a tick that is later than this was a time of being stopped */
    CLOCK_DOUBT_MS = 2000,
    LONGEST_SAMPLE_MS = 20000,
    FIRST_RETRY_MS = 2000,
    LONGEST_RETRY_MS = 300000,
};

/* Returns whether an earlier meter has left a record, or -1. */
static int receive_start(struct gg_meter *meter)
{
    if (recv(GG_METER_FD, &meter->orders, sizeof meter->orders, 0) != sizeof meter->orders ||
        meter->orders.format != GG_USAGE_FORMAT ||
        recv(GG_METER_FD, &meter->wishes, sizeof meter->wishes, 0) != sizeof meter->wishes)
        return -1;
    ssize_t size = recv(GG_METER_FD, &meter->record, sizeof meter->record, 0);
    return size <= 0 ? -1 : gg_usage_record_make_safe(&meter->record, (size_t)size);
}

/* True if the controller answered at once. */
static bool await_controller(struct gg_meter *meter)
{
    long pause_ms = FIRST_RETRY_MS;
    for (; !gg_controller_running_job(meter->orders.job, meter->node, &meter->job);
         pause_ms = pause_ms < LONGEST_RETRY_MS ? 2 * pause_ms : pause_ms)
        gg_sleep_us(1000 * pause_ms);
    return pause_ms == FIRST_RETRY_MS;
}

static void start_record(struct gg_meter *meter, unsigned interval_ms)
{
    const struct gg_running_job *job = &meter->job;
    struct gg_usage_record *record = &meter->record;
    unsigned shared_gpus = gg_mask_count(job->gpus.indexes | meter->wishes.list_indexes);
    memset(record, 0, offsetof(struct gg_usage_record, history));
    gg_history_start(&record->history,
                     job->gpus.is_share && shared_gpus ? shared_gpus : job->gpus.count,
                     job->gpus.is_share, interval_ms);
    record->format = GG_USAGE_FORMAT;
    record->job = meter->orders.job;
    record->run = job->start;
    record->node_rank = job->node_rank;
    record->node_count = job->node_count;
    gg_format(record->node, sizeof record->node, "%s", meter->node);
    gg_format(record->user, sizeof record->user, "%s", gg_caller_name().text);
    gg_format(record->partition, sizeof record->partition, "%s", job->partition);
    gg_format(record->account, sizeof record->account, "%s", job->account);
}

/* Counts the time that nobody has measured. Returns the time that the first sample is about. */
static int64_t catch_up(struct gg_meter *meter, bool goes_on, uint64_t waited_ms)
{
    struct gg_usage_record *record = &meter->record;
    uint64_t age_ms = (uint64_t)gg_now_ms() - record->written_at_ms;
    meter->search.is_given_up = goes_on;
    if (goes_on && age_ms <= record->interval_ms + (uint64_t)CLOCK_DOUBT_MS)
        return (int64_t)age_ms;
    uint64_t known_ms = record->history.held_ms + waited_ms;
    uint64_t run_ms = 1000 * meter->job.run_seconds;
    bool is_late = run_ms > known_ms + CLOCK_DOUBT_MS;
    if (is_late || goes_on)
        gg_history_add_gap(&record->history, is_late ? run_ms - known_ms : 0);
    return (int64_t)waited_ms;
}

static void take_wishes(struct gg_meter *meter)
{
    struct gg_job_wishes wishes;
    if (recv(GG_METER_FD, &wishes, sizeof wishes, 0) != sizeof wishes)
        exit(GG_EXIT_FINE);
    bool has_new_list = strcmp(wishes.list, meter->wishes.list) != 0;
    meter->wishes = wishes;
    if (has_new_list)
        gg_sampler_restart(meter);
}

static void add_sample(struct gg_meter *meter, const struct gg_sample *sample, int64_t elapsed_ms)
{
    struct gg_history *history = &meter->record.history;
    if (elapsed_ms > LONGEST_SAMPLE_MS) {
        gg_history_add_gap(history, (uint64_t)elapsed_ms - LONGEST_SAMPLE_MS);
        elapsed_ms = LONGEST_SAMPLE_MS;
    }
    gg_history_add(history, sample, (uint64_t)elapsed_ms, gg_meter_rules(meter).after_ms);
    meter->record.is_suspended = sample->job.is_suspended;
    if (!sample->job.is_suspended) {
        gg_meter_search_steps(meter, &sample->job);
        gg_meter_act(meter);
    }
    gg_meter_publish(meter);
}

static void measure(struct gg_meter *meter, int64_t first_elapsed_ms)
{
    static struct gg_sample sample;
    enum { STEPD, SAMPLER, VISITOR };
    int listener = gg_usage_listen(meter->orders.job, meter->node);
    int64_t sampled_at_ms = -first_elapsed_ms;
    int64_t due_ms = 0;
    for (int64_t last_ms = gg_now_ms();;) {
        int64_t wait_ms = due_ms > meter->awake_ms ? due_ms - meter->awake_ms : 0;
        wait_ms = wait_ms < TICK_MS ? wait_ms : TICK_MS;
        struct pollfd events[] = {[STEPD] = {.fd = GG_METER_FD, .events = POLLIN},
                                  [SAMPLER] = {.fd = meter->sampler.socket, .events = POLLIN},
                                  [VISITOR] = {.fd = listener, .events = POLLIN}};
        poll(events, GG_COUNT(events), (int)wait_ms);
        int64_t passed_ms = gg_now_ms() - last_ms;
        last_ms += passed_ms;
        meter->awake_ms += passed_ms <= wait_ms + LATE_MS ? passed_ms : 0;

        bool has_sample = events[SAMPLER].revents && gg_sampler_receive(meter, &sample);
        if (events[STEPD].revents)
            take_wishes(meter);
        if (events[VISITOR].revents)
            gg_usage_serve(listener, &meter->record);
        if (!has_sample && meter->awake_ms >= due_ms) {
            due_ms = meter->awake_ms + meter->record.interval_ms;
            has_sample = gg_sampler_ask(meter, &sample);
        }
        if (has_sample) {
            add_sample(meter, &sample, meter->awake_ms - sampled_at_ms);
            sampled_at_ms = meter->awake_ms;
        }
    }
}

int gg_command_meter(const struct gg_arguments *arguments)
{
    static struct gg_settings settings;
    static struct gg_meter meter = {.settings = &settings,
                                    .sampler = {.socket = -1, .asked_at_ms = -1}};
    int has_record = receive_start(&meter);
    meter.node = getenv("SLURMD_NODENAME");
    if (has_record < 0 || !meter.node)
        return gg_could_not("%s is for the plugin's own use", GG_METER_SUBCOMMAND);
    prctl(PR_SET_NAME, "gpuguard-meter");
    fcntl(GG_METER_FD, F_SETFD, FD_CLOEXEC);
    int count = 0;
    while (arguments->words[count])
        count++;
    gg_settings_parse(&settings, count, arguments->words);
    gg_settings_add_file(&settings, meter.orders.administrator);

    uint64_t waited_ms = await_controller(&meter) ? meter.orders.waited_ms : 0;
    struct gg_policy policy = gg_policy_for_first(&settings, meter.job.partition);
    if (!meter.job.gpus.count || policy.idle == GG_OFF) {
        send(GG_METER_FD, GG_METER_DONE, sizeof GG_METER_DONE, MSG_NOSIGNAL);
        return GG_EXIT_FINE;
    }
    bool goes_on = has_record && meter.record.run == meter.job.start;
    if (!goes_on)
        start_record(&meter, gg_sample_interval_ms(&policy));
    meter.record.interval_ms = gg_sample_interval_ms(&policy);
    measure(&meter, catch_up(&meter, goes_on, waited_ms));
    return GG_EXIT_FINE;
}
