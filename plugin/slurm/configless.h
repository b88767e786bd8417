#pragma once

#include "api.h"
#include "gpuguard/slurm/site.h"

struct gg_configless gg_configless_of(const slurm_conf_t *conf);
