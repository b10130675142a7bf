/* The unfinished jobs in memory, where each is little more than its place in line. */
#include "base/crypto/crypto.h"
#include "gateway/lifecycle/intent.h"

enum { TIME_DIGITS = 8, BITS_A_DIGIT = 5 };

struct lifecycle *lifecycle_create(struct event_base *loop, struct store *store, struct scheduler *scheduler,
                                   bool recovering)
{
    struct lifecycle *lifecycle = xcalloc(1, sizeof *lifecycle);

    *lifecycle = (struct lifecycle){.loop = loop,
                                    .store = store,
                                    .scheduler = scheduler,
                                    .recovering = recovering,
                                    .awaited = json_object(),
                                    .dependents = json_object()};
    return lifecycle;
}

void lifecycle_set_hooks(struct lifecycle *lifecycle, const struct attempt_hooks *hooks)
{
    lifecycle->hooks = hooks;
}

void lifecycle_make_id(char id[JOB_ID_LENGTH + 1])
{
    /* In steps of 16 ms, eight digits last for five centuries. */
    uint64_t time = (uint64_t)clock_now() >> 4;

    for (int i = TIME_DIGITS - 1; i >= 0; i--, time >>= BITS_A_DIGIT)
        id[i] = CRYPTO_ALPHABET[time & 31];
    crypto_random_text(id + TIME_DIGITS, JOB_ID_LENGTH - TIME_DIGITS);
}

/* Jobs of one moment hash to neighbouring buckets, so filling the table at a restart stays within the cache.
 */
static unsigned hash_id(const char *id)
{
    unsigned moment = 0, rest = 0;

    for (int i = 0; id[i]; i++)
        if (i < TIME_DIGITS)
            moment = moment * 37 + (unsigned)(id[i] <= '9' ? id[i] - '0' : id[i] - 'a' + 10);
        else
            rest = rest * 31 + (unsigned char)id[i];
    return moment * 127 + rest % 4093;
}

struct intent *lifecycle_find(const struct lifecycle *lifecycle, const char *id)
{
    struct intent *intent = NULL;

    if (id)
        HASH_FIND_BYHASHVALUE(hh, lifecycle->intents, id, strlen(id), hash_id(id), intent);
    return intent;
}

size_t lifecycle_count(const struct lifecycle *lifecycle, enum job_state state)
{
    return lifecycle->counts[state];
}

void intent_list(struct lifecycle *lifecycle, struct intent *intent)
{
    unsigned hash = hash_id(intent->id);

    HASH_ADD_BYHASHVALUE(hh, lifecycle->intents, id, strlen(intent->id), hash, intent);
    lifecycle->counts[intent->state]++;
}

bool intent_may_get_in_line(const struct lifecycle *lifecycle, const struct intent *intent)
{
    return intent->state == STATE_QUEUED && !intent->held && !store_awaits_release(lifecycle->store);
}

struct intent *lifecycle_restore(struct lifecycle *lifecycle, const struct stored_job *stored)
{
    struct intent *intent = xcalloc(1, sizeof *intent);

    *intent = (struct intent){.state = stored->state,
                              .goal = stored->goal,
                              .held = lifecycle->recovering,
                              .attempt_count = stored->attempt};
    text_copy(intent->id, sizeof intent->id, stored->id);
    workload_set_order(&intent->workload, stored->seq, stored->created_at);
    workload_set_run_time(&intent->workload, stored->run_time);
    if (*stored->shape_memo)
        workload_copy_shape(&intent->workload, *stored->shape_memo);
    else
        workload_set_shape(lifecycle->scheduler, &intent->workload, stored->shape);
    *stored->shape_memo = &intent->workload;
    intent_list(lifecycle, intent);
    if (!stored->cluster && intent_may_get_in_line(lifecycle, intent))
        workload_wait(&intent->workload);
    return intent;
}

bool intent_is_busy(const struct intent *intent)
{
    return intent->writing || intent->awaited || intent->kept_still || intent->pausing;
}

const char *intent_id(const struct intent *intent)
{
    return intent->id;
}

struct position intent_position(const struct intent *intent)
{
    return (struct position){intent->state, intent->goal, intent->attempt != NULL};
}

struct workload *intent_workload(struct intent *intent)
{
    return &intent->workload;
}

struct intent *intent_of(const struct workload *workload)
{
    return (struct intent *)workload;
}

bool intent_is_in_line(const struct intent *intent)
{
    return workload_is_in_line(&intent->workload);
}

struct attempt *intent_attempt(const struct intent *intent)
{
    return intent->attempt;
}

int intent_attempt_count(const struct intent *intent)
{
    return intent->attempt_count;
}

void intent_restore_attempt(struct intent *intent, struct attempt *attempt)
{
    intent->attempt = attempt;
}

void intent_hold(struct lifecycle *lifecycle, struct intent *intent)
{
    intent->held = lifecycle->recovering = true;
    workload_leave(&intent->workload);
}

bool intent_is_held(const struct intent *intent)
{
    return intent->held;
}

bool lifecycle_is_recovering(const struct lifecycle *lifecycle)
{
    return lifecycle->recovering;
}
