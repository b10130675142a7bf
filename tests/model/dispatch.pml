/* Dispatch and failover, for one job on two clusters.
 *
 * The gateway may crash at any step, and keeps only its store. Requests may be lost, or land late.
 * Links are cut and mended. Time is in steps: a lease ends a step after it is sent, and the gateway waits a step
 * more, within which an operator that is up stops the job. Two things are assumed, as the manual says:
 * that operator is up; and where a cluster can be reached, an unanswered create lands, if at all, while the
 * gateway still waits for it.
 *
 * A leader may also be paused for any time, while a standby takes over. It then still has a create to send, or an
 * attempt to commit, by what it remembers.
 *
 * Each FAULT_ macro takes one rule out, to show that the check then fails. */
#define CLUSTERS 2
#define ATTEMPTS 3
#define FAULTS 2
#define NONE 255

mtype = { absent, created, running, stopped, succeeded };

/* The store. */
bool stored, finished;
byte attempt, placed = NONE;
bool seen;                  /* the attempt's UID */
bool stopping;              /* its goal is to be requeued */

/* The gateway's memory: steps until the attempt may be given up. */
byte patience;
bool sent;

/* Each cluster, and what is on its way there. Requests carry the steps left of the lease that they give. */
mtype copy[CLUSTERS] = absent;
byte number[CLUSTERS], lease[CLUSTERS];
byte creating[CLUSTERS], create_lease[CLUSTERS], renewal[CLUSTERS];
bool cut[CLUSTERS];

/* The paused leader: the attempt whose create it has yet to send, or that it takes the job for unplaced. */
byte stale_attempt, stale_cluster;
bool has_paused, would_place;
bool is_stale[CLUSTERS];    /* the copy has the paused leader's epoch */

bool acknowledged, fails_over;
byte faults;

#define OURS(c) (copy[c] != absent && number[c] == attempt)
#define IS_HERE(c) (placed == c && !finished && !cut[c])
#define ELAPSE(steps) steps = (steps > 0 -> steps - 1 : 0)
#define IS_OVERDUE(c) (fails_over && copy[c] == running && lease[c] == 0)

inline end_attempt() { placed = NONE; seen = false; sent = false; stopping = false; patience = 0 }

active proctype client() {
    if :: fails_over = true :: skip fi;
#ifdef FAULT_ACKNOWLEDGE_EARLY
    acknowledged = true;
    if :: stored = true :: skip /* the gateway crashed */ fi
#else
    stored = true;
    acknowledged = true
#endif
}

active [CLUSTERS] proctype member() {
    byte c = _pid - 1;
end:
    do
    /* The gateway: commit an attempt, and only then create its copy. */
    :: d_step { stored && !finished && placed == NONE && !cut[c] && attempt < ATTEMPTS -> attempt++; placed = c; patience = 2 }
    :: d_step { IS_HERE(c) && !seen && !stopping && copy[c] == absent && !creating[c] && !sent ->
#ifdef FAULT_NO_RETRY
                sent = true;
#endif
                creating[c] = attempt; create_lease[c] = 1; patience = 2 }
    :: d_step { IS_HERE(c) && OURS(c) && !seen -> seen = true }
    :: d_step { IS_HERE(c) && OURS(c) && fails_over && patience < 2 -> renewal[c] = 1; patience = 2 }
    :: d_step { IS_HERE(c) && OURS(c) && copy[c] == succeeded -> finished = true }
    /* Given back, or preempted. The deletion ends only once the pods are gone. */
    :: d_step { IS_HERE(c) && OURS(c) && copy[c] == stopped && !stopping -> stopping = true }
    :: d_step { IS_HERE(c) && !stopping && faults < FAULTS -> faults++; stopping = true }
    :: d_step { IS_HERE(c) && OURS(c) && stopping -> copy[c] = absent; renewal[c] = 0 }
#ifdef FAULT_NO_CONFIRMATION
    :: d_step { placed == c && stopping -> end_attempt() }
#else
    :: d_step { IS_HERE(c) && stopping && !OURS(c) && creating[c] != attempt -> end_attempt() }
#endif
    :: d_step { placed == c && !finished && cut[c] && fails_over && patience == 0 -> end_attempt() }
    /* A copy that returns late. */
    :: d_step { !cut[c] && copy[c] != absent && !(placed == c && OURS(c)) -> copy[c] = absent; renewal[c] = 0 }

    /* The network. A name holds one object, so a repeated create does nothing. */
    :: d_step { creating[c] ->
                if :: copy[c] == absent ->
                      copy[c] = created; is_stale[c] = false; number[c] = creating[c]; lease[c] = create_lease[c]
                   :: else fi;
                creating[c] = 0; create_lease[c] = 0 }
    :: d_step { creating[c] && faults < FAULTS -> faults++; creating[c] = 0; create_lease[c] = 0 }
    :: d_step { renewal[c] -> lease[c] = renewal[c]; renewal[c] = 0 }
    :: d_step { !cut[c] && faults < FAULTS -> faults++; cut[c] = true }
    :: d_step { cut[c] -> cut[c] = false }

    /* The paused leader goes on. */
    :: d_step { stale_attempt && stale_cluster == c ->
                if :: copy[c] == absent -> copy[c] = created; is_stale[c] = true; number[c] = stale_attempt; lease[c] = 0
                   :: else fi;
                stale_attempt = 0; stale_cluster = 0 }
#ifdef FAULT_NO_EPOCH_IN_COMMIT
    :: d_step { would_place && attempt < ATTEMPTS -> would_place = false; attempt++; end_attempt(); placed = c; patience = 2 }
#endif

    /* The operator. It has the new epoch by the time that the new leader takes anything there for absent. */
#ifndef FAULT_NO_EPOCH_IN_MEMBER
    :: d_step { copy[c] == created && is_stale[c] -> copy[c] = stopped }
#define MAY_START(c) (copy[c] == created && !is_stale[c])
#else
#define MAY_START(c) (copy[c] == created)
#endif
#ifdef FAULT_START_UNLEASED
    :: d_step { MAY_START(c) -> copy[c] = running }
#else
    :: d_step { MAY_START(c) -> copy[c] = (fails_over && lease[c] == 0 -> stopped : running) }
#endif
    :: d_step { IS_OVERDUE(c) -> copy[c] = stopped }
    :: d_step { copy[c] == running -> copy[c] = succeeded }
    od
}

active proctype world() {
end:
    do
    :: d_step { fails_over && patience > 0 && !IS_OVERDUE(0) && !IS_OVERDUE(1) ->
                patience--;
                ELAPSE(lease[0]); ELAPSE(create_lease[0]); ELAPSE(renewal[0]);
                ELAPSE(lease[1]); ELAPSE(create_lease[1]); ELAPSE(renewal[1]) }
    :: d_step { stored && !finished && !has_paused && faults < FAULTS -> faults++; has_paused = true;
                if :: placed == NONE -> would_place = true
                   :: placed != NONE && !seen -> stale_attempt = attempt; stale_cluster = placed; patience = 2
                   :: else -> patience = 2 fi }
    /* A crash. The new gateway cannot know when the last renewal went out. */
    :: d_step { placed != NONE && faults < FAULTS -> faults++;
#ifdef FAULT_FORGET_LEASE
                patience = 0
#else
                patience = 2
#endif
       }
    od
}

ltl never_two_live_attempts { [] !(copy[0] == running && copy[1] == running) }

/* It is on disk, and wherever things stand, something can still be done for it: the search ends in no state in
 * which it is unfinished, but for those in which the model's attempts have run out. */
ltl an_acknowledged_job_is_never_lost { [] (acknowledged -> stored) }

active proctype watchdog() {
end:
    timeout -> assert(!acknowledged || finished || attempt == ATTEMPTS)
}
