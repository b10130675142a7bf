/* What the files of this folder share. */
#pragma once

#include "gateway/admin/admin.h"

struct admin {
    struct admin_options uses;
    /* While a cluster lacks a team's namespace, this has {until, failure?} by CLUSTER/TEAM. */
    json_t *namespace_tries;
};

/* One change, from asking for its permit to its answer. It is the first member of a struct that has the rest.
 */
struct turn {
    struct admin *admin;
    void (*granted)(void *turn);
    void (*clear)(void *turn); /* This may be NULL. */
    admin_done *done;
    void *context;
    struct permit permit;
    struct problem problem;
};

void turn_ask(struct turn *turn, struct actor actor);
/* Both answer, and free the turn. */
void turn_finish(struct turn *turn, struct admin_result result);
void turn_refuse(void *turn);

/* checks.c: warns of what a queue names that no cluster has. */
void checks_of_queue(struct admin *admin, const json_t *settings, struct findings *findings);
