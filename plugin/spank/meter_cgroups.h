/*
 * The meter may still be in a step's v1 cgroups when Slurm tries to remove them: it may be slow to
 * die, and the extern step has no earlier hook. Slurm does not try again, and a node that collects
 * memory cgroups fails to start jobs.
 */
#pragma once

/* The cgroups that a child of this process gets now. The text is malloc'ed, or NULL. */
char *gg_meter_cgroups_read(void);
/* Removes those of them that are a step's, and their job's, if they are empty. */
void gg_meter_cgroups_remove(const char *cgroups);
