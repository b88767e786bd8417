/* Work that may hang or crash runs in a child process, under a deadline. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum gg_child_end { GG_CHILD_EXITED, GG_CHILD_CRASHED, GG_CHILD_TIMED_OUT, GG_CHILD_NOT_STARTED };

struct gg_child_result {
    enum gg_child_end end;
    int status; /* the exit status, or the signal of a crash */
};

/*
 * Calls `work` in a child whose standard streams are /dev/null; what it returns is the exit status.
 * The child and all it started are gone on return, unless the kernel will not let one go.
 */
struct gg_child_result gg_child_run(int (*work)(void *), void *context, unsigned milliseconds);

/* The same for a program, whose stdout is `output`. 127 means that it did not start. */
struct gg_child_result gg_child_exec(char *const *argv, char *const *environment, int output,
                                     unsigned milliseconds);

/* Zeroed memory that children share, for their results. NULL on failure. */
void *gg_shared_new(size_t size);
void gg_shared_free(void *memory, size_t size);

/* Time left to wait. It stands still while the process is stopped, as in a suspended job. */
struct gg_countdown {
    int64_t left_ms;
    int64_t last_read_ms;
};
enum { GG_COUNTDOWN_TICK_MS = 50 };
struct gg_countdown gg_countdown_start(unsigned milliseconds);
/* Call it at least once a tick. A much longer gap counts as a time of being stopped. */
bool gg_countdown_has_time(struct gg_countdown *countdown);

int64_t gg_now_ms(void);
void gg_sleep_us(long microseconds);

/* Closes every descriptor from `first` up. It is safe between fork and exec. */
void gg_close_from(int first);
