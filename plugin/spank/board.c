#include "board.h"

#include "gpuguard/base/child.h"

#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { SLOTS = 250, UNDECIDED = 0, NO, YES };

struct gg_board {
    atomic_uint stopped;
    struct slot {
        _Atomic uint64_t key;
        atomic_uint answer;
    } slots[SLOTS];
};

struct gg_board *gg_board_new(void)
{
    return gg_shared_new(sizeof(struct gg_board));
}

static bool await_answer(struct slot *slot, unsigned milliseconds)
{
    static const struct timespec interval = {0, 200000000};
    int64_t deadline = gg_now_ms() + milliseconds;
    while (atomic_load(&slot->answer) == UNDECIDED && gg_now_ms() < deadline)
        syscall(SYS_futex, &slot->answer, FUTEX_WAIT, UNDECIDED, &interval, NULL, 0);
    return atomic_load(&slot->answer) == YES;
}

bool gg_board_share(struct gg_board *board, uint64_t key, bool (*decide)(void *), void *context,
                    unsigned milliseconds)
{
    key |= 1; /* 0 marks a free slot */
    for (size_t i = 0; board && i < SLOTS; i++) {
        struct slot *slot = &board->slots[i];
        uint64_t holder = 0;
        if (atomic_compare_exchange_strong(&slot->key, &holder, key)) {
            bool answer = decide(context);
            atomic_store(&slot->answer, answer ? YES : NO);
            syscall(SYS_futex, &slot->answer, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
            return answer;
        }
        if (holder == key)
            return await_answer(slot, milliseconds);
    }
    return decide(context);
}

unsigned gg_board_add_stopped(struct gg_board *board)
{
    return board ? atomic_fetch_add(&board->stopped, 1) : 0;
}

unsigned gg_board_stopped(struct gg_board *board)
{
    return board ? atomic_load(&board->stopped) : 0;
}
