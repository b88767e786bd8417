/* The meter's child, which it replaces when that hangs or dies. */
#include "meter.h"

#include "gpuguard/base/child.h"
#include "gpuguard/devices/view.h"
#include "gpuguard/usage/sampler.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* Starting NVML can take seconds on a healthy node. */
enum { PATIENCE_MS = 5000, MOST_STARTS = 6, FIRST_PAUSE_INTERVALS = 5 };

static void place_gpus(const struct gg_meter *meter, struct gg_sampler_orders *orders)
{
    struct gg_device_view view = gg_device_view_read("/", GG_VENDOR_UNKNOWN);
    bool tells = view.vendor == GG_VENDOR_NVIDIA || view.vendor == GG_VENDOR_AMD;
    uint64_t indexes = meter->job.gpus.indexes;
    struct gg_placement_facts facts = {
        .count = orders->gpu_count,
        .job_indexes = indexes ? indexes : meter->wishes.list_indexes,
        .step_indexes = meter->orders.step_indexes,
        .list = meter->wishes.list[0] ? meter->wishes.list : NULL,
        .list_indexes = meter->wishes.list_indexes,
        .is_amd = view.vendor == GG_VENDOR_AMD,
        .has_mig = view.has_mig,
        .present = tells ? view.present : 0,
        .reachable = &view.gpus.minors,
    };
    gg_place_gpus(&facts, orders->places);
}

static void become_sampler(const struct gg_meter *meter, int socket, pid_t stepd, pid_t parent)
{
    static const struct rlimit no_core = {0, 0};
    static struct gg_sampler_orders orders;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "gpuguard-sample");
    setrlimit(RLIMIT_CORE, &no_core);
    /* It keeps the socket to slurmstepd, which learns by that when the GPUs are closed. */
    if (getppid() != parent || dup2(socket, GG_METER_FD + 1) < 0)
        _exit(1);
    gg_close_from(GG_METER_FD + 2);
    orders.job = meter->orders.job;
    orders.node = meter->node;
    orders.stepd = stepd;
    orders.meter = parent;
    orders.gpu_count = meter->record.history.gpu_count;
    orders.is_share = meter->record.history.is_share;
    orders.interval_ms = meter->record.interval_ms;
    struct gg_policy policy = gg_meter_policy(meter);
    orders.first_sample_ms = gg_first_sample_ms(&policy);
    place_gpus(meter, &orders);
    gg_sampler_serve(GG_METER_FD + 1, &orders);
    _exit(0);
}

static void start(struct gg_meter *meter)
{
    struct gg_meter_sampler *sampler = &meter->sampler;
    int ends[2];
    /* While one sampler is stuck in the driver, a second would only join it. */
    if (sampler->pid && waitpid(sampler->pid, NULL, WNOHANG) != 0)
        sampler->pid = 0;
    if (sampler->pid || sampler->starts == MOST_STARTS ||
        meter->awake_ms < sampler->next_start_ms ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    pid_t stepd = getppid();
    pid_t parent = getpid();
    pid_t child = fork();
    if (child == 0)
        become_sampler(meter, ends[1], stepd, parent);
    close(ends[1]);
    if (child < 0) {
        close(ends[0]);
        return;
    }
    *sampler = (struct gg_meter_sampler){
        .pid = child, .socket = ends[0], .starts = sampler->starts + 1, .asked_at_ms = -1};
}

static void give_up(struct gg_meter *meter, enum gg_obstacle obstacle)
{
    struct gg_meter_sampler *sampler = &meter->sampler;
    kill(sampler->pid, SIGKILL);
    close(sampler->socket);
    sampler->socket = -1;
    sampler->obstacle = obstacle;
    sampler->next_start_ms =
        meter->awake_ms +
        ((int64_t)FIRST_PAUSE_INTERVALS * meter->record.interval_ms << sampler->starts);
}

void gg_sampler_restart(struct gg_meter *meter)
{
    if (meter->sampler.socket < 0)
        return;
    give_up(meter, GG_OBSTACLE_SAMPLER_ENDED);
    meter->sampler.starts--;
    meter->sampler.next_start_ms = 0;
}

static bool fill_without_answer(enum gg_obstacle obstacle, const struct gg_meter *meter,
                                struct gg_sample *sample)
{
    sample->job = (struct gg_job_activity){.is_unknown = true};
    for (uint32_t i = 0; i < meter->record.history.gpu_count; i++)
        sample->gpus[i] =
            (struct gg_gpu_reading){.obstacle = obstacle ? obstacle : GG_OBSTACLE_SAMPLER_ENDED};
    return true;
}

bool gg_sampler_ask(struct gg_meter *meter, struct gg_sample *sample)
{
    struct gg_meter_sampler *sampler = &meter->sampler;
    if (sampler->socket < 0)
        start(meter);
    if (sampler->socket < 0)
        return fill_without_answer(sampler->obstacle, meter, sample);
    if (sampler->asked_at_ms < 0) {
        sampler->asked_at_ms = meter->awake_ms;
        send(sampler->socket, "?", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
        return false;
    }
    int64_t waited_ms = meter->awake_ms - sampler->asked_at_ms;
    if (waited_ms >= 1000 * (int64_t)meter->settings->probe_timeout)
        give_up(meter, GG_OBSTACLE_DRIVER_SILENT);
    else if (waited_ms < PATIENCE_MS)
        return false;
    return fill_without_answer(GG_OBSTACLE_DRIVER_SILENT, meter, sample);
}

/* Vendor code has run in the process that wrote it. */
static void make_safe(struct gg_sample *sample, uint32_t gpu_count)
{
    sample->job.narrow_list[sizeof sample->job.narrow_list - 1] = '\0';
    sample->job.narrow_program[sizeof sample->job.narrow_program - 1] = '\0';
    for (uint32_t i = 0; i < gpu_count; i++) {
        struct gg_gpu_reading *gpu = &sample->gpus[i];
        gpu->model[sizeof gpu->model - 1] = '\0';
        for (size_t each = 0; each < GG_LISTED_PROCESSES; each++)
            gpu->clients.listed[each].name[sizeof gpu->clients.listed[each].name - 1] = '\0';
    }
}

bool gg_sampler_receive(struct gg_meter *meter, struct gg_sample *sample)
{
    uint32_t count = meter->record.history.gpu_count;
    size_t size = offsetof(struct gg_sample, gpus) + count * sizeof sample->gpus[0];
    if (recv(meter->sampler.socket, sample, size, MSG_DONTWAIT) != (ssize_t)size) {
        give_up(meter, GG_OBSTACLE_SAMPLER_ENDED);
        return fill_without_answer(GG_OBSTACLE_SAMPLER_ENDED, meter, sample);
    }
    meter->sampler.asked_at_ms = -1;
    make_safe(sample, count);
    return true;
}
