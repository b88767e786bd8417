/*
 * --gpu-check. The client passes it on in a variable of its own, because Slurm's way of passing
 * options loses them under --export=NONE, and cannot tell an inherited one from one that was typed.
 */
#pragma once

#include <slurm/spank.h>
#include <stdbool.h>

enum gg_check { GG_CHECK_UNSET, GG_CHECK_OFF, GG_CHECK_WARN, GG_CHECK_STOP, GG_CHECK_WATCH };

void gg_check_option_register(spank_t spank);
/* In a client, once for each component. True if a later one asks for a check of its own. */
bool gg_check_option_pass_on(unsigned component);
/* In a task. */
enum gg_check gg_check_option_of(char *const *environment);
