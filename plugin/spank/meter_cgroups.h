/*
 * The extern step has no hook before Slurm removes its v1 cgroups, and the meter is still in them
 * then. Slurm does not try again, and a node that collects memory cgroups fails to start jobs.
 */
#pragma once

/* The cgroups that a child of this process gets now. The text is malloc'ed, or NULL. */
char *gg_meter_cgroups_read(void);
/* Removes those of them that are the extern step's, and their job's, if they are empty. */
void gg_meter_cgroups_remove(const char *cgroups);
