/*
 * The GPUs that a job holds on this node, which only the prolog is told. They are kept in the state
 * folder as gpus-JOB: the line "gpuguard-gpus 1 LIST", with an empty list for none.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

int gg_job_record_write(int folder, uint32_t job, const char *gpus);
bool gg_job_record_read(int folder, uint32_t job, char *gpus, size_t size);
void gg_job_record_remove(int folder, uint32_t job);
