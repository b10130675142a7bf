/* What a role's batch policy says of its indexes. Only the rules about failures need the pods. */
#pragma once

#include "api/job/status.h"

/* Returns whether a rule of the role's success policy is met, which ends the pods that still run. */
bool batch_meets_success_rule(const struct role *role, const struct role_status *status);
/* Returns whether the role is to start no more pods, though some of its indexes may be unfinished. */
bool batch_is_closed(const struct role *role, const struct role_status *status);
/* For a role with no batch policy, whether every pod has succeeded. `live` is how many have not ended. */
bool batch_is_complete(const struct role *role, const struct role_status *status, int live);
/* Reports what Kubernetes would refuse in a Job. */
void batch_check(const struct role *role, struct findings *findings);
