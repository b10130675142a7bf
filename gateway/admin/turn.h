/* What the files of this folder share. */
#pragma once

#include "gateway/admin/admin.h"

struct admin {
    struct admin_options uses;
    json_t *namespace_tries; /* by CLUSTER/TEAM, while that lacks it: {until, failure?} */
};

/* One change, from asking for its permit to its answer. It is the first member of a struct that has the rest.
 */
struct turn {
    struct admin *admin;
    void (*granted)(void *turn);
    void (*clear)(void *turn); /* may be NULL */
    admin_done *done;
    void *context;
    struct permit permit;
    struct problem problem;
};

void turn_ask(struct turn *turn, struct actor actor);
/* Both answer, and free the turn. */
void turn_finish(struct turn *turn, struct admin_result result);
void turn_refuse(void *turn);

/* checks.c: warns of what it names that no cluster has. */
void checks_of_queue(struct admin *admin, const json_t *settings, struct findings *findings);
