/* These are seeded histories of one job on two clusters, as in tests/model/dispatch.pml and with its
 * assumptions, but with the gateway's own step and table in the gateway's place. They check that a final
 * state is stored before its evidence goes, and that a job runs at most once at a time. */
#include "gateway/dispatch/step.h"
#include "tests/unit/support.h"

#include <stdio.h>

#define LEASE (20 * SECOND)
#define STOP_TIME (10 * SECOND)

enum { CLUSTERS = 2, MOST_WAITING = 64, HISTORIES = 20000, STORMY_STEPS = 1000, CALM_STEPS = 20000 };

/* Each flaw takes one rule out, to show that the histories then go wrong. */
enum flaw {
    ALL_RULES,
    NO_CONFIRMATION,
    START_UNLEASED,
    FORGET_LEASE,
    NO_DOUBT,
    NO_RETRY,
    RELEASE_EARLY,
    FLAWS
};

/* The moves from CUT on are trouble. Each history has its own mix, so that in some each party is slow. */
enum move { FOLLOW, PLACE, LAND, WATCH, OPERATE, SWEEP, TICK, CUT, CRASH, HANG_UP, LOSE, WISH, MOVES };

struct musterjob {
    int uid; /* The UID is 0 if there is no such object. */
    int attempt;
    int64_t version, lease;
    bool guarded, deleting, has_status, runs;
    enum phase phase;
};

struct message {
    enum verb verb;
    int attempt, uid;
    int64_t lease;
    bool awaited;
};

struct cluster {
    struct musterjob job;
    int64_t version;
    bool cut;
    struct message messages[MOST_WAITING]; /* These are on their way to the cluster. */
    struct musterjob news[MOST_WAITING];   /* These are on their way to the gateway's watch. */
    int message_count, news_count;
    struct musterjob watched;
    int64_t watch_version;
};

struct history {
    uint64_t seed;
    enum flaw flaw;
    int64_t now, lease;
    int weights[MOVES];
    int uids;
    struct cluster clusters[CLUSTERS];
    const char *violation;
    bool succeeded; /* The job has succeeded in a cluster whose attempt was not given up. */
    int failovers;

    /* These members are in the store. */
    struct position position;
    int attempt, placed, stored_uid;
    /* These members are in the gateway's memory. */
    struct progress progress;
    int uid;
    bool sent_create;
};

static void change(struct cluster *cluster, struct musterjob job)
{
    job.version = ++cluster->version;
    cluster->job = job;
    assert_true(cluster->news_count < MOST_WAITING);
    if (!cluster->cut)
        cluster->news[cluster->news_count++] = job;
}

static bool is_followed(const struct history *history, int c, const struct musterjob *job)
{
    return job->uid && history->position.placed && history->placed == c && job->attempt == history->attempt &&
           (!history->uid || history->uid == job->uid);
}

static void see(struct history *history, int c, const struct musterjob *job)
{
    struct progress *progress = &history->progress;
    bool is_new = job->has_status && (!progress->has_status || progress->phase != job->phase);

    if (is_followed(history, c, job) && progress_see(progress, &(struct sighting){.version = job->version,
                                                                                  .guarded = job->guarded,

                                                                                  .has_new_status = is_new,
                                                                                  .phase = job->phase}))
        history->uid = job->uid;
}

static void watch(struct history *history, int c)
{
    struct cluster *cluster = &history->clusters[c];

    if (!cluster->news_count)
        return;
    cluster->watched = cluster->news[0];
    cluster->watch_version = cluster->watched.version;
    memmove(cluster->news, cluster->news + 1, (size_t)--cluster->news_count * sizeof *cluster->news);
    see(history, c, &cluster->watched);
}

static void list_again(struct history *history, int c)
{
    struct cluster *cluster = &history->clusters[c];

    cluster->news_count = 0;
    cluster->watched = cluster->job;
    cluster->watch_version = cluster->version;
    see(history, c, &cluster->watched);
}

/* The gateway stops waiting for its request, which may land all the same. */
static void hang_up(struct history *history, int c)
{
    for (int i = 0; i < history->clusters[c].message_count; i++)
        history->clusters[c].messages[i].awaited = false;
    if (history->position.placed && history->placed == c && history->progress.call)
        progress_answer(&history->progress, ANSWER_FAILED, history->now);
}

/* A name holds one object, so a repeated create does nothing. */
static void land(struct history *history, int c, bool lost)
{
    struct cluster *cluster = &history->clusters[c];
    int pick = draw(&history->seed, cluster->message_count);
    struct message message = cluster->messages[pick];
    struct musterjob job = cluster->job;
    bool done = !lost && job.uid == message.uid;

    cluster->messages[pick] = cluster->messages[--cluster->message_count];
    if (message.verb == ACTION_CREATE)
        job = (struct musterjob){++history->uids, message.attempt};
    job.lease = message.lease ? message.lease : job.lease;
    job.guarded |= message.verb == ACTION_GUARD;
    job.deleting |= message.verb == ACTION_DELETE;
    if (done)
        change(cluster, job);
    if (message.awaited && done && message.verb != ACTION_DELETE)
        see(history, c, &cluster->job);
    if (message.awaited)
        progress_answer(&history->progress, done ? ANSWER_DONE : ANSWER_FAILED, history->now);
}

static void set_phase(struct cluster *cluster, enum phase phase)
{
    struct musterjob job = cluster->job;

    job.has_status = true;
    job.phase = phase;
    job.runs = phase == PHASE_RUNNING;
    change(cluster, job);
}

static void operate(struct history *history, int c, bool may_finish)
{
    struct cluster *cluster = &history->clusters[c];
    const struct musterjob *job = &cluster->job;
    bool lapsed = job->lease && history->now >= job->lease;

    if (job->runs && may_finish) {
        history->succeeded |= is_followed(history, c, job);
        set_phase(cluster, PHASE_SUCCEEDED);
    } else if (job->runs && (lapsed || job->deleting)) {
        set_phase(cluster, job->deleting ? PHASE_STOPPING : PHASE_RETURNED);
    } else if (job->uid && !job->has_status && !job->deleting) {
        set_phase(cluster, lapsed && history->flaw != START_UNLEASED ? PHASE_RETURNED : PHASE_RUNNING);
        if (job->runs && history->succeeded)
            history->violation = "a job that had finished ran again";
    }
}

/* As in gateway/members/, a MusterJob that no attempt has is deleted, and its finalizer is taken off. */
static void sweep(struct history *history, int c)
{
    struct cluster *cluster = &history->clusters[c];
    struct musterjob job = cluster->job;
    bool followed = is_followed(history, c, &job);

    if (cluster->cut || !job.uid || cluster->news_count)
        return;
    if (job.deleting && !job.runs &&
        (!followed || history->flaw == RELEASE_EARLY ||
         !progress_has_finished(&history->progress, history->position))) {
        change(cluster, (struct musterjob){0});
    } else if (!followed && !job.deleting) {
        job.deleting = true;
        change(cluster, job);
    }
}

static bool store(struct history *history, enum job_event event)
{
    struct transition transition = position_after(history->position, event);

    /* Only a caller or the scheduler may ask for what cannot be. */
    assert_true(transition.verdict == VERDICT_MADE || event < EVENT_SEEN_QUEUED);
    if (history->position.placed && !transition.to.placed)
        hang_up(history, history->placed);
    history->position = transition.to;
    return transition.verdict == VERDICT_MADE;
}

static void place(struct history *history, int c)
{
    if (history->clusters[c].cut || !store(history, EVENT_PLACED))
        return;
    history->attempt++;
    history->placed = c;
    history->uid = history->stored_uid = 0;
    history->sent_create = false;
    history->progress = progress_begin(history->lease, STOP_TIME, history->now);
}

static void send_request(struct history *history, enum verb verb)
{
    struct cluster *cluster = &history->clusters[history->placed];
    bool leases = history->lease && (verb == ACTION_CREATE || verb == ACTION_RENEW);

    if (verb == ACTION_CREATE && history->sent_create && history->flaw == NO_RETRY)
        return;
    history->sent_create = true;
    progress_send(&history->progress, verb, history->now);
    assert_true(cluster->message_count < MOST_WAITING);
    cluster->messages[cluster->message_count++] =
        (struct message){.verb = verb,
                         .attempt = history->attempt,
                         .uid = history->uid,
                         .lease = leases ? history->now + history->lease : 0,
                         .awaited = true};
}

static struct observed observe(const struct history *history)
{
    const struct cluster *cluster = &history->clusters[history->placed];
    const struct musterjob *job = &cluster->watched;
    bool own = job->uid && job->uid == history->uid;

    return (struct observed){.position = history->position,
                             .cluster_current = !cluster->cut,
                             .cluster_ready = !cluster->cut,
                             .watch_version = cluster->watch_version,
                             .remote = !own            ? REMOTE_ABSENT
                                       : job->deleting ? REMOTE_DELETING
                                                       : REMOTE_PRESENT,
                             .name = job->uid && !own ? NAME_OF_PREDECESSOR : NAME_FREE,
                             .allocation_stored = true,
                             .allocation_granted = true};
}

static void follow(struct history *history)
{
    struct progress *progress = &history->progress;

    if (!history->position.placed)
        return;
    if (history->flaw == NO_DOUBT)
        progress->in_doubt_until = 0;
    struct observed observed = observe(history);
    enum verb verb = dispatch_step(progress, &observed, history->now).verb;
    if (verb == ACTION_DELETE && history->flaw == NO_CONFIRMATION)
        verb = ACTION_END;
    if (verb == ACTION_STORE_STATUS) {
        store(history, phase_is_final(progress->phase) ? EVENT_NOTED : progress_event(progress));
        progress->status_stored = progress->creation_stored = true;
        history->stored_uid = history->uid;
    } else if (verb == ACTION_FINISH) {
        store(history, progress_event(progress));
    } else if (verb == ACTION_END || verb == ACTION_GIVE_UP) {
        /* Failover cannot know of an end on the far side of the cut. */
        history->succeeded &= verb == ACTION_END;
        history->failovers += verb == ACTION_GIVE_UP;
        store(history, EVENT_GONE);
    } else if (verb == ACTION_REQUEUE) {
        store(history, EVENT_LEASE_EXPIRED);
    } else if (verb >= ACTION_CREATE) {
        send_request(history, verb);
    } else if (verb != ACTION_WAIT && verb != ACTION_AWAIT_NAME) {
        history->violation = "the job failed, though nobody else touched it";
    }
}

static void crash(struct history *history)
{
    hang_up(history, history->placed);
    history->uid = history->stored_uid;
    history->progress = progress_after_restart(history->lease, STOP_TIME, history->uid, 0, history->now);
    if (history->flaw == FORGET_LEASE)
        history->progress.leased_until = history->now - STOP_TIME;
    for (int c = 0; c < CLUSTERS; c++)
        if (!history->clusters[c].cut)
            list_again(history, c);
}

static void set_link(struct history *history, int c, bool cut)
{
    struct cluster *cluster = &history->clusters[c];

    if (cut == cluster->cut)
        return;
    hang_up(history, c);
    while (cluster->cut && cluster->message_count)
        land(history, c, draw(&history->seed, 2));
    cluster->cut = cut;
    cluster->news_count = 0;
    if (!cut)
        list_again(history, c);
}

/* Two things are assumed. An operator is up to stop a job whose lease has run out. Where a cluster can be
 * reached, a request lands, if at all, and is seen while the gateway still waits for it. */
static void pass_time(struct history *history)
{
    for (int c = 0; c < CLUSTERS; c++) {
        struct cluster *cluster = &history->clusters[c];

        while (!cluster->cut && cluster->message_count)
            land(history, c, false);
        while (cluster->news_count)
            watch(history, c);
        if (cluster->job.runs && cluster->job.lease && history->now >= cluster->job.lease)
            operate(history, c, false);
    }
    history->now += 1 + draw(&history->seed, (int)(STOP_TIME / 2));
}

static enum move choose_move(struct history *history, enum move end)
{
    int total = 0;
    enum move move = 0;

    for (enum move each = 0; each < end; each++)
        total += history->weights[each];
    for (int roll = draw(&history->seed, total); roll >= history->weights[move]; move++)
        roll -= history->weights[move];
    return move;
}

static void step(struct history *history, enum move end)
{
    static const enum job_event wishes[] = {EVENT_PREEMPTED, EVENT_PREEMPTED, EVENT_SUSPEND, EVENT_RESUME};
    int c = draw(&history->seed, CLUSTERS);
    enum move move = choose_move(history, end);

    if (move == FOLLOW)
        follow(history);
    else if (move == PLACE)
        place(history, c);
    else if ((move == LAND || move == LOSE) && history->clusters[c].message_count)
        land(history, c, move == LOSE);
    else if (move == WATCH)
        watch(history, c);
    else if (move == OPERATE)
        operate(history, c, !draw(&history->seed, end == MOVES ? 20 : 2));
    else if (move == SWEEP)
        sweep(history, c);
    else if (move == TICK)
        pass_time(history);
    else if (move == CUT)
        set_link(history, c, !history->clusters[c].cut);
    else if (move == CRASH)
        crash(history);
    else if (move == HANG_UP)
        hang_up(history, c);
    else if (move == WISH)
        store(history,
              draw(&history->seed, 100) ? wishes[draw(&history->seed, ARRAY_LEN(wishes))] : EVENT_CANCEL);
    if (history->clusters[0].job.runs && history->clusters[1].job.runs)
        history->violation = "two attempts ran at once";
}

static void play(struct history *history, uint64_t seed, enum flaw flaw)
{
    memset(history, 0, sizeof *history);
    history->seed = seed;
    history->flaw = flaw;
    history->now = MINUTE;
    history->lease = seed % 2 ? LEASE : 0;
    for (enum move move = 0; move < MOVES; move++)
        history->weights[move] = (move == FOLLOW ? 16
                                  : move < CUT   ? 2
                                                 : 1)
                                 << 2 * draw(&history->seed, move < CUT ? 3 : 2);
    for (int i = 0; i < STORMY_STEPS && !history->violation; i++)
        step(history, MOVES);
    for (int c = 0; c < CLUSTERS; c++)
        set_link(history, c, false);
    store(history, EVENT_RESUME);
    for (int i = 0; i < CALM_STEPS && !history->violation && history->position.state < STATE_SUCCEEDED; i++)
        step(history, CUT);
    if (!history->violation && history->position.state < STATE_SUCCEEDED)
        history->violation = "the job never ended";
}

static void a_job_runs_once_at_a_time_and_its_end_is_never_lost(void **state)
{
    static struct history history;
    int attempts = 0, failovers = 0;

    for (uint64_t seed = 1; seed <= HISTORIES; seed++) {
        play(&history, seed, ALL_RULES);
        if (history.violation)
            fail_msg("seed %d: %s", (int)seed, history.violation);
        attempts += history.attempt;
        failovers += history.failovers;
    }
    printf("%d histories: %d attempts, %d failovers\n", HISTORIES, attempts, failovers);
    assert_true(attempts > 2 * HISTORIES && failovers > HISTORIES / 20);
}

static void each_rule_is_needed(void **state)
{
    static struct history history;

    for (enum flaw flaw = NO_CONFIRMATION; flaw < FLAWS; flaw++) {
        history.violation = NULL;
        for (uint64_t seed = 1; seed <= HISTORIES && !history.violation; seed++)
            play(&history, seed, flaw);
        if (!history.violation)
            fail_msg("nothing goes wrong with flaw %d", flaw);
    }
}

static void a_job_that_goes_with_its_namesake_runs_again_once_it_has_no_pod(void **state)
{
    struct progress progress = {
        .created = true, .creation_stored = true, .status_stored = true, .namesake_until = MINUTE};
    struct observed observed = {.position = {.state = STATE_STARTING, .goal = GOAL_RUN, .placed = true},
                                .cluster_current = true,
                                .remote = REMOTE_ABSENT,
                                .allocation_stored = true};

    assert_int_equal(dispatch_step(&progress, &observed, MINUTE).verb, ACTION_FAIL_DELETED);
    progress.swept_away = true;
    assert_int_equal(dispatch_step(&progress, &observed, MINUTE).verb, ACTION_END);
    progress.has_status = true;
    assert_int_equal(dispatch_step(&progress, &observed, MINUTE).verb, ACTION_WAIT);
    assert_int_equal(dispatch_step(&progress, &observed, 2 * MINUTE).verb, ACTION_END);
    observed.holds_room = true;
    assert_int_equal(dispatch_step(&progress, &observed, 2 * MINUTE).verb, ACTION_WAIT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_runs_once_at_a_time_and_its_end_is_never_lost),
        cmocka_unit_test(each_rule_is_needed),
        cmocka_unit_test(a_job_that_goes_with_its_namesake_runs_again_once_it_has_no_pod)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
