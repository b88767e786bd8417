#include "check_option.h"

#include "gpuguard/base/environment.h"
#include "gpuguard/base/span.h"

#include <stdlib.h>

#define SLURMS_VARIABLE "_SLURM_SPANK_OPTION_gpuguard_gpu_check"

static const char names[][8] = {"", "off", "warn", "on", "watch"};
static enum gg_check typed;

static enum gg_check parse(const char *value)
{
    /* Slurm passes a missing value on as "(null)". */
    if (!value || !value[0] || gg_span_is(gg_span(value), "(null)"))
        return GG_CHECK_STOP;
    for (enum gg_check check = GG_CHECK_OFF; check <= GG_CHECK_WATCH; check++)
        if (gg_span_is_any_case(gg_span(value), names[check]))
            return check;
    return GG_CHECK_UNSET;
}

static int take_value(int id, const char *value, int remote)
{
    (void)id;
    typed = parse(value);
    if (typed != GG_CHECK_UNSET || remote)
        return 0;
    slurm_error("gpuguard: --gpu-check takes warn, watch, off or no value, not '%s'",
                gg_escaped(value).text);
    return -1;
}

void gg_check_option_register(spank_t spank)
{
    static char name[] = "gpu-check";
    static char argument[] = "warn|watch|off";
    static char usage[] = "Report each task's GPUs, and stop it if CUDA cannot work. warn: never "
                          "stop. watch: check again when the program starts CUDA.";
    static struct spank_option option = {name, argument, usage, 2, 0, take_value};
    if (!spank_remote(spank) && getenv(GG_ENV_CHECK)) {
        unsetenv(SLURMS_VARIABLE);
        unsetenv("SLURM_SPANK_" SLURMS_VARIABLE);
    }
    spank_option_register(spank, &option);
}

bool gg_check_option_pass_on(unsigned component)
{
    const char *before = getenv(GG_ENV_CHECK);
    bool is_late = component > 0 && typed > GG_CHECK_OFF && (!before || parse(before) != typed);
    if (typed != GG_CHECK_UNSET)
        setenv(GG_ENV_CHECK, names[typed], 1);
    /* The option reaches all components of a job, also those that ask for no GPU. */
    if (typed != GG_CHECK_UNSET && component == 0)
        unsetenv(GG_ENV_INHERITED);
    else if (getenv(GG_ENV_CHECK))
        setenv(GG_ENV_INHERITED, "1", 1);
    return is_late;
}

enum gg_check gg_check_option_of(char *const *environment)
{
    const char *value = gg_env(environment, GG_ENV_CHECK);
    return value ? parse(value) : typed;
}
