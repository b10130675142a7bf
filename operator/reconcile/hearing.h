/* What the two halves of the judge share. */
#pragma once

#include "operator/reconcile/incident.h"

/* A hearing has what the judge has found so far, and what it knows of the job's pods as a whole. */
struct hearing {
    struct pass *pass;
    struct incidents found, failures;
    struct incident *firsts[TROUBLES];
    struct incident *leader; /* This explains the failures of peers in this pass. */
    int allowance;           /* It explains this many restarts of each. */
    bool has_peers, has_fresh_failure;
    const struct observed_pod *newest[2]; /* These two have started last. */
};

bool response_is_restart(enum response response);
const struct rule *hearing_find_rule(const struct job *job, int role, enum rule_event event, int exit_code);
enum response response_of_job(const struct job *job);
/* Takes over `message`. */
struct incident *incidents_append(struct incidents *list, enum trouble cause, int role, int index,
                                  const struct observed_pod *pod, char *message);
void incident_join_earlier(struct incident *incident, json_t *entry);
/* Pods that meet the same trouble at once have one incident. */
void hearing_join_first(struct hearing *hearing, struct incident *incident);
int hearing_count_excuses(const struct pass *pass, int role, int index);
/* A pod that fell with another is replaced as a lost one is, but no rule ends the job for it. */
void incident_treat_as_loss(const struct job *job, struct incident *incident, bool may_end);

/* failures.c: moves the failures that call for something to what has been found. */
void failures_hear(struct hearing *hearing);
