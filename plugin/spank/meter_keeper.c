#include "meter_keeper.h"

#include "meter_cgroups.h"
#include "meter_process.h"

#include "gpuguard/base/child.h"
#include "gpuguard/usage/job_file.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { RETRY_MS = 1000, MOST_STARTS = 4, STACK_BYTES = 512 << 10 };

static struct {
    struct gg_keeper_plan plan;
    struct gg_meter_user user;
    struct gg_meter_process meter;
    char *cgroups; /* the meter's */
    bool is_running;
    bool is_dismissed;
    int stop; /* an eventfd */
    pthread_t thread;
} keeper;

/* False when the step ends. */
static bool await(int socket, int milliseconds)
{
    struct pollfd events[] = {{.fd = keeper.stop, .events = POLLIN},
                              {.fd = socket, .events = POLLIN}};
    /* Each change of slurmstepd's user interrupts all its threads. */
    for (int64_t until = gg_now_ms() + milliseconds;
         poll(events, GG_COUNT(events), milliseconds) < 0;)
        if (milliseconds > 0)
            milliseconds = until > gg_now_ms() ? (int)(until - gg_now_ms()) : 0;
    return !events[0].revents;
}

static void send_now(const void *message, size_t size)
{
    send(keeper.meter.socket, message, size, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void send_wishes(struct gg_job_wishes *sent, bool is_first)
{
    struct gg_job_head head;
    if (!gg_job_file_read_head(keeper.plan.file, &head) ||
        (!is_first && memcmp(&head.wishes, sent, sizeof *sent) == 0))
        return;
    *sent = head.wishes;
    send_now(sent, sizeof *sent);
}

/* True if the meter is gone and another should take its place. */
static bool relay(struct gg_usage_record *record)
{
    int socket = keeper.meter.socket;
    struct gg_job_wishes wishes;
    send_now(&keeper.plan.orders, sizeof keeper.plan.orders);
    send_wishes(&wishes, true);
    bool has_earlier = gg_job_file_read_record(keeper.plan.file, record);
    send_now(record, has_earlier ? gg_usage_record_size(record) : 1);
    for (bool goes_on = true;;) {
        /* What the meter said just before the step ended still counts. */
        goes_on = goes_on && await(socket, -1);
        ssize_t size = recv(socket, record, sizeof *record, MSG_DONTWAIT);
        if (size <= 0 || size == sizeof GG_METER_DONE)
            return goes_on && size <= 0;
        if (gg_usage_record_make_safe(record, (size_t)size))
            gg_job_file_write_record(keeper.plan.file, record);
        if (!goes_on)
            return false;
        send_wishes(&wishes, false);
    }
}

static bool await_turn(void)
{
    const struct gg_keeper_plan *plan = &keeper.plan;
    int64_t since = gg_now_ms();
    if (!await(-1, (int)plan->first_sample_ms))
        return false;
    while (!(plan->is_extern && gg_job_file_has_other(plan->file, GG_ROLE_SCRIPT))) {
        if (gg_job_file_take_role(plan->file, GG_ROLE_METER)) {
            keeper.plan.orders.waited_ms = (uint32_t)(gg_now_ms() - since);
            return true;
        }
        since = gg_now_ms();
        if (!await(-1, RETRY_MS))
            return false;
    }
    return false;
}

static void *keep(void *unused)
{
    struct gg_usage_record *record = NULL;
    prctl(PR_SET_NAME, "gpuguard-keeper");
    for (int starts = 0; starts < MOST_STARTS && await_turn(); starts++) {
        record = record ? record : malloc(sizeof *record);
        if (!keeper.cgroups)
            keeper.cgroups = gg_meter_cgroups_read();
        if (!record || !gg_meter_process_start(&keeper.user, keeper.plan.word_count,
                                               keeper.plan.words, &keeper.meter))
            break;
        if (!relay(record))
            break;
    }
    free(record);
    return unused;
}

void gg_keeper_start(spank_t spank, const struct gg_keeper_plan *plan)
{
    keeper.plan = *plan;
    keeper.meter = (struct gg_meter_process){.socket = -1};
    if (!gg_meter_user_read(spank, &keeper.user) || (keeper.stop = eventfd(0, EFD_CLOEXEC)) < 0)
        return;
    /* Signals for slurmstepd must go to its own threads. */
    sigset_t all;
    sigset_t before;
    pthread_attr_t attributes;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    keeper.is_running = pthread_create(&keeper.thread, &attributes, keep, NULL) == 0;
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!keeper.is_running)
        close(keeper.stop);
}

void gg_keeper_dismiss(void)
{
    if (!keeper.is_running || keeper.is_dismissed)
        return;
    keeper.is_dismissed = true;
    /* The thread ends, and the kernel then kills the meter. */
    eventfd_write(keeper.stop, 1);
    gg_meter_process_await(&keeper.meter);
}

void gg_keeper_stop(void)
{
    if (!keeper.is_running)
        return;
    gg_keeper_dismiss();
    keeper.is_running = false;
    pthread_join(keeper.thread, NULL);
    close(keeper.stop);
    gg_meter_process_end(&keeper.meter);
    gg_job_file_drop_role(keeper.plan.file, GG_ROLE_METER);
    gg_meter_user_free(&keeper.user);
}

void gg_keeper_remove_cgroups(void)
{
    gg_meter_cgroups_remove(keeper.cgroups);
    free(keeper.cgroups);
    keeper.cgroups = NULL;
}
