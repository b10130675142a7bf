#include "gateway/schedule/mix.h"

/* A pass stops here and goes on at once, so that the loop answers requests in between. */
enum { MOST_TRIES = 200 };

bool scheduler_may_use(const struct candidate *candidate, const struct shape *shape, int64_t now,
                       struct refusal *refusal)
{
    const struct requirement *unmet = selector_mismatch(&shape->clusters, &candidate->labels);

    if (unmet) {
        autofree char *wanted = requirement_describe(unmet);
        refusal_set(refusal, "NotSelected", "its labels do not match %s", wanted);
        return false;
    }
    if (candidate->trouble) {
        refusal_set(refusal, "ClusterNotReady", "is not ready: %s", candidate->trouble);
        return false;
    }
    if (candidate->draining) {
        refusal_set(refusal, "Draining", "is draining, and takes no new job");
        return false;
    }
    for (size_t i = 0; i < shape->rest_count; i++) {
        const struct rest *rest = &shape->rests[i];
        if (rest->until > now && text_equal(rest->cluster, candidate->name)) {
            refusal_set(refusal, rest->reason, "gave the job back: %s", rest->message);
            return false;
        }
    }
    return true;
}

/* Free nodes come before new ones, then the cluster's preference, then cost, then what it leaves for others.
 */
static bool is_better(const struct candidate *candidate, const struct fit *fit, const struct candidate *other,
                      const struct fit *other_fit)
{
    if ((fit->new_nodes > 0) == (other_fit->new_nodes > 0) && candidate->preference != other->preference)
        return candidate->preference > other->preference;
    return fit_compare(fit, other_fit) < 0;
}

struct candidate *scheduler_choose(struct scheduler *scheduler, const struct shape *shape, int64_t now,
                                   bool grow, const struct candidate *except, uint64_t since,
                                   struct fit *best)
{
    struct candidate *chosen = NULL;

    scheduler_refresh(scheduler);
    for (size_t i = 0; i < scheduler->candidate_count; i++) {
        struct candidate *candidate = scheduler->candidates[i];
        struct mix_view view = {scheduler, candidate};
        fit_auto fit = {0};

        if (candidate == except || candidate->changed <= since ||
            !scheduler_may_use(candidate, shape, now, NULL))
            continue;
        if (!fit_gang(&fit, &candidate->site, &shape->gang,
                      &(struct fit_options){.grow = grow, .price = mix_price, .context = &view}) ||
            (chosen && !is_better(candidate, &fit, chosen, best)))
            continue;
        struct fit worse = *best;
        *best = fit;
        fit = worse;
        chosen = candidate;
    }
    return chosen;
}

static int compare_turns(const void *left, const void *right)
{
    const struct shape *a = *(struct shape *const *)left, *b = *(struct shape *const *)right;

    return a->priority != b->priority ? compare64(b->priority, a->priority)
                                      : compare64(a->waiting->seq, b->waiting->seq);
}

/* Ends the rests that are over, and returns when the next is. */
static int64_t end_rests(struct shape *shape, int64_t now, int64_t next)
{
    for (size_t i = 0; i < shape->rest_count; i++) {
        struct rest *rest = &shape->rests[i];

        if (rest->until > now)
            next = next ? min64(next, rest->until) : rest->until;
        else if (rest->until)
            rest->until = shape->tried = shape->summarized = 0;
    }
    return next;
}

int64_t scheduler_pass(struct scheduler *scheduler, int64_t now,
                       void (*decide)(void *context, const struct decision *decision), void *context)
{
    autofree struct shape **line = NULL;
    struct shape *shape, *other;
    size_t count = 0, front = 0;
    int64_t next = 0;

    HASH_ITER(hh, scheduler->shapes, shape, other) {
        if (shape->waiting)
            next = end_rests(shape, now, next);
        if (shape->waiting && shape->tried < scheduler->version)
            *APPEND(line, count) = shape;
    }
    mem_sort(line, count, sizeof *line, compare_turns);
    for (int tries = 0; front < count && tries < MOST_TRIES; tries++) {
        fit_auto fit = {0};

        shape = line[front];
        struct decision decision = {
            shape->waiting, scheduler_choose(scheduler, shape, now, true, NULL, shape->tried, &fit), &fit};
        if (!decision.candidate) {
            shape->tried = scheduler->version;
            front++;
            continue;
        }
        ticket_leave(decision.ticket);
        decide(context, &decision);
        if (!shape->waiting) {
            front++;
            continue;
        }
        /* Its next job is younger, and may now belong behind other shapes'. */
        for (size_t i = front; i + 1 < count && compare_turns(&line[i], &line[i + 1]) > 0; i++) {
            line[i] = line[i + 1];
            line[i + 1] = shape;
        }
    }
    return front < count ? now : next;
}
