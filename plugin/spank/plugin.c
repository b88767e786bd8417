/* The entry points, which only hand over to the file for their context. */
#include "check_option.h"
#include "hooks.h"

#include "gpuguard/slurm/site.h"

SPANK_PLUGIN(gpuguard, 1)

#define AS_TEXT(number) #number
#define EXPANDED_AS_TEXT(number) AS_TEXT(number)
__attribute__((used)) const char gg_built_for[] =
    GG_BUILT_FOR_MARK EXPANDED_AS_TEXT(SLURM_VERSION_NUMBER);

static const struct gg_settings *settings_from(int count, char **words)
{
    static struct gg_settings settings;
    static bool parsed;
    if (!parsed)
        gg_settings_parse(&settings, count, words);
    parsed = true;
    return &settings;
}

int slurm_spank_init(spank_t spank, int count, char **words)
{
    (void)count;
    (void)words;
    if (spank_context() != S_CTX_SLURMD)
        gg_check_option_register(spank);
    return ESPANK_SUCCESS;
}

int slurm_spank_init_post_opt(spank_t spank, int count, char **words)
{
    spank_context_t context = spank_context();
    if (context == S_CTX_REMOTE)
        gg_step_starts(spank, settings_from(count, words));
    else if (context == S_CTX_LOCAL || context == S_CTX_ALLOCATOR)
        gg_client_options_parsed(spank, settings_from(count, words));
    return ESPANK_SUCCESS;
}

int slurm_spank_task_init(spank_t spank, int count, char **words)
{
    gg_task_starts(spank, settings_from(count, words));
    return ESPANK_SUCCESS;
}

int slurm_spank_exit(spank_t spank, int count, char **words)
{
    if (spank_context() == S_CTX_REMOTE)
        gg_step_ends(spank, settings_from(count, words));
    return ESPANK_SUCCESS;
}
