#include "gpuguard/usage/job_file.h"

#include "gpuguard/base/child.h"
#include "gpuguard/base/files.h"
#include "gpuguard/base/span.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define MARK "gpuguard-usage 1\n"
#define PREFIX "usage-"

/* The head comes first. From RECORD_AT follow a checksum and the record. */
enum { RECORD_AT = 4096, HEAD_LOCK = GG_ROLE_COUNT, TRIES = 50, SECONDS_WORTH_A_LINE = 3600 };
_Static_assert(sizeof(struct gg_job_head) == 2648, "A change needs a new format version.");

static struct gg_label name_of(uint32_t job)
{
    struct gg_label name;
    gg_format(name.text, sizeof name.text, PREFIX "%u", job);
    return name;
}

static bool set_lock(int file, int byte, short type)
{
    struct flock lock = {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    return fcntl(file, F_OFD_SETLK, &lock) == 0;
}

bool gg_job_file_take_role(int file, enum gg_job_role role)
{
    return set_lock(file, (int)role, role == GG_ROLE_METER ? F_WRLCK : F_RDLCK);
}

void gg_job_file_drop_role(int file, enum gg_job_role role)
{
    set_lock(file, (int)role, F_UNLCK);
}

bool gg_job_file_has_other(int file, enum gg_job_role role)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = role, .l_len = 1};
    return fcntl(file, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

int gg_job_file_open(int folder, uint32_t job, bool create)
{
    /* A step that ends may be removing the file at this very moment. */
    for (int tries = 0; tries < TRIES; tries++, gg_sleep_us(100)) {
        struct stat status;
        int file = gg_folder_open_file(folder, name_of(job).text, O_RDWR | (create ? O_CREAT : 0));
        if (file < 0 || (gg_job_file_take_role(file, GG_ROLE_STEP) && fstat(file, &status) == 0 &&
                         status.st_nlink))
            return file;
        close(file);
    }
    return -1;
}

void gg_job_file_remove(int folder, uint32_t job, int file, bool is_over)
{
    struct stat status;
    /* A requeued job may have made a new file of the same name. */
    if ((is_over || set_lock(file, GG_ROLE_STEP, F_WRLCK)) && fstat(file, &status) == 0 &&
        status.st_nlink)
        unlinkat(folder, name_of(job).text, 0);
}

bool gg_job_file_read_head(int file, struct gg_job_head *head)
{
    memset(head, 0, sizeof *head);
    if (pread(file, head, sizeof *head, 0) < 0)
        return false;
    head->wishes.list[sizeof head->wishes.list - 1] = '\0';
    return !head->mark[0] || memcmp(head->mark, MARK, sizeof MARK) == 0;
}

bool gg_job_file_change_head(int file, bool (*change)(struct gg_job_head *, void *), void *context)
{
    for (int tries = 0; !set_lock(file, HEAD_LOCK, F_WRLCK); tries++, gg_sleep_us(1000))
        if (tries == TRIES)
            return false;
    struct gg_job_head head;
    bool is_kept = gg_job_file_read_head(file, &head) && change(&head, context);
    memcpy(head.mark, MARK, sizeof MARK);
    is_kept = is_kept && pwrite(file, &head, sizeof head, 0) == (ssize_t)sizeof head;
    set_lock(file, HEAD_LOCK, F_UNLCK);
    return is_kept;
}

static uint64_t checksum_of(const struct gg_usage_record *record)
{
    return gg_hash(GG_HASH_START,
                   (struct gg_span){(const char *)record, gg_usage_record_size(record)});
}

void gg_job_file_write_record(int file, const struct gg_usage_record *record)
{
    uint64_t checksum = checksum_of(record);
    size_t size = gg_usage_record_size(record);
    if (pwrite(file, record, size, RECORD_AT + sizeof checksum) == (ssize_t)size)
        (void)!pwrite(file, &checksum, sizeof checksum, RECORD_AT);
}

bool gg_job_file_read_record(int file, struct gg_usage_record *record)
{
    /* Another step may be writing it. */
    for (int tries = 0; tries < 3; tries++, gg_sleep_us(500)) {
        uint64_t checksum;
        struct iovec parts[] = {{&checksum, sizeof checksum}, {record, sizeof *record}};
        ssize_t got = preadv(file, parts, GG_COUNT(parts), RECORD_AT);
        if (got < (ssize_t)(sizeof checksum + offsetof(struct gg_usage_record, history.gpus)))
            return false;
        if (record->history.gpu_count <= GG_USAGE_MAX_GPUS && checksum == checksum_of(record))
            return gg_usage_record_make_safe(record, gg_usage_record_size(record));
    }
    return false;
}

struct logging {
    const struct gg_usage_record *record;
    bool is_over;
    struct gg_usage_totals news;
    struct gg_job_head head; /* as it is afterwards */
};

static uint64_t take_growth(uint64_t now, uint64_t *logged)
{
    uint64_t growth = now > *logged ? now - *logged : 0;
    *logged += growth;
    return growth;
}

/* Where no step knows that it is the last, each line waits for as much time as all before it. */
static bool take_news(struct gg_job_head *head, void *context)
{
    struct logging *logging = context;
    const struct gg_usage_record *record = logging->record;
    struct gg_job_accounts *accounts = &head->accounts;
    if (accounts->run != record->run)
        *accounts = (struct gg_job_accounts){.run = record->run, .has_told = accounts->has_told};
    uint64_t before = accounts->logged.held;
    uint64_t held = take_growth(record->totals.held, &accounts->logged.held);
    bool is_little =
        held < before && held < SECONDS_WORTH_A_LINE * (uint64_t)record->history.gpu_count;
    if (!held || (is_little && !logging->is_over && !record->is_ended))
        return false;
    logging->news = (struct gg_usage_totals){
        held, take_growth(record->totals.idle, &accounts->logged.idle),
        take_growth(record->totals.unmeasured, &accounts->logged.unmeasured)};
    accounts->lines++;
    logging->head = *head;
    return true;
}

static struct gg_label number_label(uint64_t number)
{
    struct gg_label label;
    gg_format(label.text, sizeof label.text, "%" PRIu64, number);
    return label;
}

static void log_news(uint32_t job, const struct logging *logging)
{
    const struct gg_usage_record *record = logging->record;
    uint32_t lines = logging->head.accounts.lines;
    struct gg_label id = number_label(job);
    struct gg_label uid = number_label(logging->head.uid);
    gg_log(&(struct gg_event){
        GG_EVENT_GPU_USAGE,
        .mode = record->mode,
        .node = record->node,
        .job = id.text,
        .user = record->user,
        .partition = record->partition,
        .account = record->account[0] ? record->account : NULL,
        .usage =
            &(struct gg_event_usage){
                .gpus = record->history.gpu_count,
                .is_shared = record->history.is_share,
                .held_seconds = logging->news.held,
                .idle_seconds = logging->news.idle,
                .unmeasured_seconds = logging->news.unmeasured,
                .part = lines > 1 ? lines : 0,
            },
        .cause = record->cause[0] ? record->cause : NULL,
        .quiet_seconds = record->quiet_seconds,
        .uid = uid.text,
        .outcome = record->is_ended ? GG_OUTCOME_ENDED : GG_OUTCOME_PASSED,
    });
}

void gg_job_file_log(int file, uint32_t job, bool is_over)
{
    struct gg_usage_record *record = malloc(sizeof *record);
    struct logging logging = {.record = record, .is_over = is_over};
    if (record && gg_job_file_read_record(file, record) &&
        gg_job_file_change_head(file, take_news, &logging))
        log_news(job, &logging);
    free(record);
}

static void sweep_file(int folder, const char *name, unsigned seconds)
{
    struct gg_span rest = gg_span(name);
    uint64_t job;
    struct stat status;
    if (!gg_span_skip(&rest, PREFIX) || !gg_span_number(rest, UINT32_MAX, &job) ||
        fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        time(NULL) - status.st_mtime < (time_t)seconds)
        return;
    int file = gg_job_file_open(folder, (uint32_t)job, false);
    if (file < 0)
        return;
    if (!gg_job_file_has_other(file, GG_ROLE_STEP)) {
        gg_job_file_log(file, (uint32_t)job, true);
        gg_job_file_remove(folder, (uint32_t)job, file, false);
    }
    close(file);
}

void gg_job_files_sweep(int folder, unsigned seconds)
{
    int again = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = again < 0 ? NULL : fdopendir(again);
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        sweep_file(folder, entry->d_name, seconds);
    if (listing)
        closedir(listing);
    else if (again >= 0)
        close(again);
}
