/* Times the parts that are too small to show beside Slurm's own work. Prints NAME MICROSECONDS. */
#include "gpuguard/base/files.h"
#include "gpuguard/devices/grant.h"
#include "gpuguard/ports/lease.h"
#include "gpuguard/submit/script.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { RUNS = 201, USUAL_SCRIPT = 2048 };

static struct gg_settings settings;
static struct gg_findings findings;

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    (void)fprintf(stderr, "in_process: %s\n", what);
    exit(EXIT_FAILURE);
}

static int by_size(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

static double microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static void print_median(const char *name, void (*work)(void *), void *context)
{
    double times[RUNS];
    for (size_t run = 0; run < RUNS; run++) {
        gg_findings_clear(&findings);
        double began = microseconds();
        work(context);
        times[run] = microseconds() - began;
    }
    qsort(times, RUNS, sizeof times[0], by_size);
    printf("%s %.1f\n", name, times[RUNS / 2]);
}

/* The last free range is the one that this job tries last. */
static void lease_and_release(void *context)
{
    const struct gg_lessor *lessor = context;
    char reason[200];
    struct gg_text why = GG_TEXT(reason);
    struct gg_range range;
    uint32_t job = gg_pool_size(lessor->pool) + 1;
    require(gg_lease_acquire(lessor, job, &range, &why) == 0, reason);
    close(gg_lease_witness(lessor->state_dir, job, range));
    require(gg_lease_release(lessor->folder, job, &why) == 0, reason);
}

static void time_lease(const char *state_dir)
{
    char reason[200];
    struct gg_text why = GG_TEXT(reason);
    struct gg_range range;
    struct gg_lessor lessor = {.folder = gg_folder_open(state_dir, geteuid(), true, &why),
                               .state_dir = state_dir,
                               .pool = gg_pool_of(&settings)};
    for (uint32_t job = 1; job < gg_pool_size(lessor.pool); job++)
        require(gg_lease_acquire(&lessor, job, &range, &why) == 0, reason);
    print_median("lease", lease_and_release, &lessor);
}

static void check_task(void *dev)
{
    struct gg_launch launch = {environ, false, "0,1,2,3"};
    struct gg_device_files files = gg_device_files_read(dev);
    struct gg_grant grant = gg_grant_at_launch(&launch, &files);
    struct gg_env_changes changes;
    changes.count = 0;
    gg_grant_record(&grant, &changes);
    gg_check_devices(environ, &grant, &files, NULL, &findings);
    require(grant.holds == 4 && files.present == 8 && !findings.count, "not a healthy GPU task");
}

static void read_script(void *script)
{
    gg_script_warn(script, 1, settings.port_vars, &findings);
    require(gg_script_find_ignored(script, 0).why == GG_AFTER_COMMAND &&
                !gg_script_is_heterogeneous(script) && findings.count == 1,
            "the scan did not reach the script's end");
}

static void time_script(const char *name, size_t size)
{
    static const char ending[] = "#SBATCH --gres=gpu:1\njupyter lab --port=8888\n";
    static const char line[] = "srun python train.py --epochs 10 --data \"$HOME/data\" # one run\n";
    static char buffer[GG_SCRIPT_MAX + 1];
    struct gg_text text = gg_text_in(buffer, size + 1);
    while (text.length + strlen(line) + strlen(ending) <= size)
        gg_text_add(&text, "%s", line);
    gg_text_add(&text, "%s", ending);
    print_median(name, read_script, &(struct gg_script){"job.sh", gg_span(buffer)});
}

int main(int count, char **words)
{
    require(count == 3, "usage: in_process STATE-FOLDER DEVICE-FOLDER");
    gg_settings_parse(&settings, 0, NULL);
    time_lease(words[1]);
    print_median("check", check_task, words[2]);
    time_script("script-usual", USUAL_SCRIPT);
    time_script("script-tenfold", 10UL * USUAL_SCRIPT);
    time_script("script-limit", GG_SCRIPT_MAX);
    return EXIT_SUCCESS;
}
