/* Which profiles a gang gets follows from its nodes, and which nodes hold it follows from its profiles. So a
 * gang keeps to nodes that all have the same ones, and each such choice is fitted by itself. */
#pragma once

#include "api/objects/profile.h"
#include "clusters/capacity/model/gang.h"
#include "clusters/capacity/model/snapshot.h"

/* Returns the catalog's profiles that the gang would get on their nodes, or NULL if there is none or the gang
 * asks for one that it cannot have. */
json_t *profiles_offered(const json_t *catalog, const struct gang *gang);
bool profile_selects(const json_t *profile, const struct node_class *class);
/* Returns each list of offered profiles that some node has, those with most first. `pool` may be NULL. */
json_t *profiles_choices(const struct snapshot *snapshot, const struct gang *gang, const json_t *offered,
                         const char *pool);
/* Returns whether the gang, with its choice made, may use such a node. `why` may be NULL. */
bool profiles_allow(const struct gang_profiles *profiles, const struct node_class *class, char **why);
/* Adds what the profiles that only tolerate give any pod on such a node. */
void profiles_open(struct taints *tolerations, const json_t *chosen, const struct node_class *class);
/* Fills an empty demand with the role's, as the chosen profiles make it. */
void profiles_add_demand(struct demand *demand, const struct demand *own, const json_t *chosen);
