/*
 * Memory that a step's tasks share until they exec, so that of the tasks with the same GPUs only
 * one asks and speaks. Root creates it and never reads it. A NULL board leaves each task to itself.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct gg_board;

struct gg_board *gg_board_new(void);

/*
 * The first task to come with `key` calls `decide`; the others wait up to `milliseconds` for its
 * answer, and take false if none comes.
 */
bool gg_board_share(struct gg_board *board, uint64_t key, bool (*decide)(void *), void *context,
                    unsigned milliseconds);

/* Counts this task as stopped, and returns how many were before it. */
unsigned gg_board_add_stopped(struct gg_board *board);
unsigned gg_board_stopped(struct gg_board *board);
