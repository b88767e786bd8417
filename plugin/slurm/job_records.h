/* The controller's records of a job. Use these only inside gg_slurm_ask. */
#pragma once

#include "api.h"

/* All records of the job: an array or a heterogeneous job has several. NULL and errno otherwise. */
job_info_msg_t *gg_load_job(uint32_t job, uint16_t flags);
uint32_t gg_job_record_id(const slurm_job_info_t *record);
