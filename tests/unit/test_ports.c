#include "unit.h"

#include "gpuguard/base/child.h"
#include "gpuguard/base/files.h"
#include "gpuguard/ports/lease.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static char reason[512];
static char state_dir[128];
static struct gg_text why;
static struct gg_lessor lessor;

static void set_up(void)
{
    why = GG_TEXT(reason);
    gg_format(state_dir, sizeof state_dir, "%s/state", scratch_folder());
    lessor = (struct gg_lessor){.folder = gg_folder_open(state_dir, geteuid(), true, &why),
                                .state_dir = state_dir,
                                .pool = {{21000, 21999}, 10}};
    ck_assert_int_ge(lessor.folder, 0);
}

static unsigned first_port_of(uint32_t job)
{
    struct gg_range range;
    return gg_lease_acquire(&lessor, job, &range, &why) == 0 ? range.first : 0;
}

START_TEST(every_service_has_its_own_port_inside_the_range)
{
    struct gg_services ports = gg_services_in((struct gg_range){2000, 2000 + (unsigned)_i - 1});
    ck_assert(ports.jupyter == 2000 && ports.jupyter_retries <= 4);
    ck_assert(ports.jupyter + ports.jupyter_retries < ports.visdom &&
              ports.visdom < ports.tensorboard);
    ck_assert(ports.tensorboard < ports.rendezvous && ports.rendezvous == 2000 + (unsigned)_i - 1);
}
END_TEST

START_TEST(ids_that_alias_get_different_ranges)
{
    ck_assert_uint_eq(first_port_of(4200), 21000);
    ck_assert_uint_eq(first_port_of(5200), 21010);
    ck_assert_uint_eq(first_port_of(4200), 21000);
    ck_assert_int_eq(gg_lease_release(lessor.folder, 4200, &why), 0);
    ck_assert_int_eq(gg_lease_release(lessor.folder, 4200, &why), 0);
    ck_assert_uint_eq(first_port_of(6200), 21000);
}
END_TEST

START_TEST(damage_to_the_table_spares_its_other_lines)
{
    first_port_of(100);
    first_port_of(200);
    int fd = openat(lessor.folder, "leases", O_WRONLY);
    char junk[GG_LEASE_HEADER_SIZE + 12];
    memset(junk, 0xff, sizeof junk);
    ck_assert_int_eq(write(fd, junk, sizeof junk), sizeof junk);
    ck_assert_uint_eq(first_port_of(200), 21010);
    ck_assert_uint_eq(first_port_of(301), 21020);
}
END_TEST

START_TEST(witnesses_rebuild_a_lost_table_but_only_inside_the_pool)
{
    gg_lease_witness(state_dir, 900, (struct gg_range){21010, 21019});
    gg_lease_witness(state_dir, 900, (struct gg_range){21010, 21019});
    gg_lease_witness(state_dir, 7, (struct gg_range){21000, 21009});
    gg_lease_witness(state_dir, 5, (struct gg_range){6817, 6826});
    ck_assert_uint_eq(first_port_of(100), 21020);
    ck_assert_uint_eq(first_port_of(900), 21010);
    ck_assert_uint_eq(first_port_of(5), 21050);
}
END_TEST

static int lease_job_one(void *unused)
{
    (void)unused;
    return !first_port_of(1);
}

static void say_ended_while_it_restarts(const uint32_t *jobs, bool *ended, size_t count,
                                        void *restarts)
{
    ck_assert(count == 1 && jobs[0] == 1);
    ended[0] = true;
    if (restarts)
        first_port_of(1);
}

START_TEST(a_sweep_spares_a_job_that_started_again_meanwhile)
{
    lessor.pool.ports.last = 21009;
    ck_assert_int_eq(gg_child_run(lease_job_one, NULL, 60000).status, 0);
    lessor.find_ended = say_ended_while_it_restarts;
    lessor.context = _i ? &lessor : NULL;
    ck_assert_uint_eq(first_port_of(2), _i ? 0 : 21000);
}
END_TEST

enum { WORKERS = 8, RANGES = 6, CYCLES = 10000 };

/* What a controller would know, and who really uses each range. */
static struct world {
    atomic_uint next_job, cycles, overlaps;
    atomic_uint running[WORKERS];
    atomic_uint users[RANGES];
} * world;

static bool is_live(uint32_t job)
{
    for (size_t i = 0; i < WORKERS; i++)
        if (job && world->running[i] == job)
            return true;
    return false;
}

static void ask_world(const uint32_t *jobs, bool *ended, size_t count, void *unused)
{
    (void)unused;
    for (size_t i = 0; i < count; i++)
        ended[i] = !is_live(jobs[i]);
}

static pid_t start_worker(size_t worker)
{
    pid_t child = fork();
    while (child == 0 && world->cycles < CYCLES) {
        uint32_t job = ++world->next_job;
        world->running[worker] = job;
        why = GG_TEXT(reason);
        unsigned first = first_port_of(job);
        if (!first)
            continue;
        atomic_uint *user = &world->users[(first - 21000) / 10];
        world->overlaps += is_live(atomic_exchange(user, job));
        gg_sleep_us(50);
        world->overlaps += first_port_of(job) != first || atomic_exchange(user, 0) != job;
        while (gg_lease_release(lessor.folder, job, &why) < 0)
            continue;
        world->cycles++;
    }
    if (child == 0)
        _exit(0);
    return child;
}

START_TEST(ten_thousand_cycles_with_processes_killed_at_random)
{
    world = gg_shared_new(sizeof *world);
    lessor.pool.ports.last = 21000 + RANGES * 10 - 1;
    lessor.find_ended = ask_world;
    pid_t workers[WORKERS];
    unsigned seed = 1;
    unsigned kills = 0;
    for (size_t i = 0; i < WORKERS; i++)
        workers[i] = start_worker(i);
    for (; world->cycles < CYCLES; kills++) {
        size_t victim = (size_t)rand_r(&seed) % WORKERS;
        gg_sleep_us(rand_r(&seed) % 4000);
        kill(workers[victim], SIGKILL);
        waitpid(workers[victim], NULL, 0);
        world->running[victim] = 0;
        workers[victim] = start_worker(victim);
    }
    for (size_t i = 0; i < WORKERS; i++) {
        waitpid(workers[i], NULL, 0);
        world->running[i] = 0;
    }
    ck_assert_uint_gt(kills, 20);
    ck_assert_uint_eq(world->overlaps, 0);
    for (uint32_t job = 1; job <= RANGES; job++)
        ck_assert_msg(first_port_of(world->next_job + job), "a range has leaked: %s", reason);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, NULL);
    tcase_add_loop_test(tests, every_service_has_its_own_port_inside_the_range, 4, 13);
    tcase_add_test(tests, ids_that_alias_get_different_ranges);
    tcase_add_test(tests, damage_to_the_table_spares_its_other_lines);
    tcase_add_test(tests, witnesses_rebuild_a_lost_table_but_only_inside_the_pool);
    tcase_add_loop_test(tests, a_sweep_spares_a_job_that_started_again_meanwhile, 0, 2);
    tcase_add_test(tests, ten_thousand_cycles_with_processes_killed_at_random);
}
