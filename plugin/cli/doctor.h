/* The examinations behind `gpuguard doctor`. */
#pragma once

#include "installation.h"

#include "gpuguard/base/findings.h"
#include "gpuguard/ports/lease_table.h"

/* The plugstack line, the plugin's file and the three clients. */
void gg_examine_plugin(const struct gg_installation *installation, struct gg_findings *findings);
/* The settings against the cluster's partitions, people and ports. */
void gg_examine_cluster(const struct gg_installation *installation, struct gg_findings *findings);
void gg_examine_rule(const struct gg_installation *installation, struct gg_findings *findings);
/* The state folder. False if its leases cannot be read; else close `leases` after use. */
bool gg_examine_state(const struct gg_installation *installation, struct gg_lease_table *leases,
                      struct gg_findings *findings);
