#include "gpuguard/ports/variables.h"

#include <string.h>

struct exporter {
    const struct gg_port_step *step;
    struct gg_env_changes *changes;
    struct gg_text exported; /* NAME=VALUE,... */
};

/* A value that an earlier step or a parent job got from gpuguard looks like the user's own. */
static bool is_users(char *const *environment, const char *name)
{
    const char *value = gg_env(environment, name);
    char assignment[64];
    if (!value || !value[0])
        return false;
    return !gg_format(assignment, sizeof assignment, "%s=%s", name, value) ||
           !(gg_list_has(gg_env(environment, GG_ENV_EXPORTED), gg_span(assignment)) ||
             gg_list_has(gg_env(environment, GG_ENV_EXPORTED_COPY), gg_span(assignment)));
}

static void export_unless_users(struct exporter *exporter, const char *name, bool wanted,
                                unsigned value)
{
    char *const *environment = exporter->step->environment;
    if (is_users(environment, name))
        return;
    if (wanted) {
        gg_env_change_number(exporter->changes, name, value);
        gg_text_join(&exporter->exported, ",", name);
        gg_text_add(&exporter->exported, "=%u", value);
    } else if (gg_env(environment, name)) {
        gg_env_change(exporter->changes, name, NULL);
    }
}

static void export_tools(struct exporter *exporter, unsigned rendezvous)
{
    const struct gg_port_step *step = exporter->step;
    struct gg_services services = gg_services_in(step->range);
    unsigned vars = step->range.first ? step->settings->port_vars : 0;
    bool jupyter = (vars & GG_VARS_JUPYTER) && !is_users(step->environment, "JUPYTER_PORT");
    bool master = (step->settings->port_vars & GG_VARS_MASTER) && rendezvous;
    export_unless_users(exporter, "JUPYTER_PORT", jupyter, services.jupyter);
    export_unless_users(exporter, "JUPYTER_PORT_RETRIES", jupyter, services.jupyter_retries);
    export_unless_users(exporter, "VISDOM_PORT", vars & GG_VARS_VISDOM, services.visdom);
    export_unless_users(exporter, "TENSORBOARD_PORT", vars & GG_VARS_TENSORBOARD,
                        services.tensorboard);
    export_unless_users(exporter, "MASTER_PORT", master, rendezvous);
    export_unless_users(exporter, "PET_MASTER_PORT", master, rendezvous);
}

/* The components of a heterogeneous job have ids of their own, and must still agree. */
static uint32_t leading_job(const struct gg_port_step *step)
{
    uint64_t leader = step->job;
    if (gg_env(step->environment, "SLURM_HET_SIZE") &&
        !gg_span_number(gg_span(gg_env(step->environment, "SLURM_JOB_ID_HET_GROUP_0")), UINT32_MAX,
                        &leader))
        gg_span_number(gg_span(gg_env(step->environment, "SLURM_JOB_ID")), UINT32_MAX, &leader);
    return (uint32_t)leader;
}

/* What the batch step chose. srun hands the same environment to every node. */
static unsigned batch_rendezvous(const struct gg_port_step *step)
{
    struct gg_span text = gg_span(gg_env(step->environment, GG_ENV_RENDEZVOUS));
    uint64_t job;
    uint64_t port;
    bool is_ours = gg_span_take_number(&text, &job) && gg_span_skip(&text, ":") &&
                   gg_span_number(text, 65535, &port) &&
                   (job == step->job || job == leading_job(step));
    return is_ours && !step->is_batch ? (unsigned)port : 0;
}

static void export_number(struct gg_env_changes *changes, const char *name, unsigned value)
{
    if (value)
        gg_env_change_number(changes, name, value);
    else
        gg_env_change(changes, name, NULL);
}

bool gg_port_variables(const struct gg_port_step *step, struct gg_env_changes *changes)
{
    struct gg_pool pool = gg_pool_of(step->settings);
    unsigned rendezvous = batch_rendezvous(step);
    bool from_batch = rendezvous != 0;
    bool alone =
        step->is_batch || (step->has_one_node && !gg_env(step->environment, "SLURM_HET_SIZE"));
    if (!from_batch && gg_pool_size(pool))
        rendezvous = alone ? step->range.last : gg_pool_range(pool, leading_job(step), 0).last;
    bool unleased = rendezvous && !from_batch && step->is_first_node &&
                    step->job == leading_job(step) && rendezvous != step->range.last;

    char text[256];
    gg_format(text, sizeof text, "%u-%u", step->range.first, step->range.last);
    gg_env_change(changes, "GPUGUARD_PORTS", step->range.first ? text : NULL);
    export_number(changes, "GPUGUARD_PORT_FIRST", step->range.first);
    export_number(changes, "GPUGUARD_PORT_LAST", step->range.last);
    export_number(changes, "GPUGUARD_RENDEZVOUS_PORT", rendezvous);
    gg_format(text, sizeof text, "%u:%u", step->job, rendezvous);
    if (!from_batch)
        gg_env_change(changes, GG_ENV_RENDEZVOUS, step->is_batch && rendezvous ? text : NULL);
    gg_env_change(changes, GG_ENV_UNLEASED, unleased ? "1" : NULL);
    gg_env_change(changes, GG_ENV_NO_PORTS, step->range.first ? NULL : step->why_none);
    gg_env_change(changes, GG_ENV_LOGIN_HOST, step->settings->login_host);

    struct exporter exporter = {step, changes, GG_TEXT(text)};
    export_tools(&exporter, rendezvous);
    gg_env_change(changes, GG_ENV_EXPORTED, text[0] ? text : NULL);
    gg_env_change(changes, GG_ENV_EXPORTED_COPY, text[0] ? text : NULL);
    return unleased;
}

void gg_report_unleased_rendezvous(struct gg_findings *findings)
{
    gg_advise(gg_add_finding(findings, GG_RENDEZVOUS_NOT_LEASED,
                             "the rendezvous port is not one of this job's own on its first node"),
              "If it turns out to be taken, start the work from a batch script.");
}
