#include "gateway/intent.h"

#include "base/crypto.h"
#include "base/log.h"
#include "gateway/dispatch/attempt.h"

const char *const job_state_names[STATE_COUNT] = {"Queued",    "Provisioning", "Starting",
                                                  "Running",   "Stopping",     "Suspended",
                                                  "Succeeded", "Failed",       "Cancelled"};
const char *const goal_names[GOAL_COUNT] = {"run", "requeue", "suspend", "cancel", "delete"};

#define STORE_RETRY SECOND

enum { TIME_DIGITS = 8, BITS_A_DIGIT = 5 };

struct change {
    struct gateway *gateway;
    struct intent *intent;
    store_done *done;
    void *context;
    int state, goal; /* -1 to keep */
    char *shape;
    int begins;
    bool ends, finishes, resizes, knows_uid;
    struct holding_mark holding;
    struct timer *retry;
};

void intent_make_id(char id[JOB_ID_LENGTH + 1])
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

struct intent *intent_find(const struct gateway *gateway, const char *id)
{
    struct intent *intent = NULL;

    if (id)
        HASH_FIND_BYHASHVALUE(hh, gateway->intents, id, strlen(id), hash_id(id), intent);
    return intent;
}

struct intent *intent_restore(struct gateway *gateway, const struct stored_job *stored)
{
    struct intent *intent = xcalloc(1, sizeof *intent);

    *intent =
        (struct intent){.ticket = {stored->seq, stored->created_at},
                        .revision = stored->revision,
                        .attempt_count = stored->attempt,
                        .state = (uint8_t)max_int(text_index(stored->state, job_state_names, STATE_COUNT), 0),
                        .goal = (uint8_t)max_int(text_index(stored->goal, goal_names, GOAL_COUNT), 0)};
    text_copy(intent->id, sizeof intent->id, stored->id);
    if (stored->shape_memo && *stored->shape_memo)
        ticket_adopt_shape(gateway->scheduler, &intent->ticket, *stored->shape_memo);
    else
        ticket_set_shape(gateway->scheduler, &intent->ticket, stored->shape);
    if (stored->shape_memo)
        *stored->shape_memo = intent->ticket.shape;
    gateway->in_state[intent->state]++;
    unsigned hash = hash_id(intent->id);
    HASH_ADD_BYHASHVALUE(hh, gateway->intents, id, strlen(intent->id), hash, intent);
    return intent;
}

void intent_act(struct gateway *gateway, struct intent *intent)
{
    if (intent->busy)
        return;
    if (intent->attempt) {
        attempt_follow(intent->attempt);
        return;
    }
    if (intent->state != STATE_QUEUED || intent->held)
        return;
    ticket_wait(&intent->ticket);
    gateway_schedule(gateway);
}

void intent_settle(enum goal goal, struct job_update *update)
{
    bool cancelled = goal >= GOAL_CANCEL, suspended = goal == GOAL_SUSPEND;

    update->state = job_state_names[cancelled ? STATE_CANCELLED : suspended ? STATE_SUSPENDED : STATE_QUEUED];
    update->goal = goal_names[goal == GOAL_REQUEUE ? GOAL_RUN : goal];
    update->finishes = cancelled;
    update->logs_event = true;
    if (!cancelled)
        update->cluster = "";
    if (cancelled || suspended) {
        update->reason = update->state;
        update->message = cancelled ? "cancelled; nothing of it runs" : "suspended; it holds no room";
    }
}

static void on_retry(void *context)
{
    struct change *change = context;

    change->intent->busy = false;
    intent_act(change->gateway, change->intent);
    timer_free(change->retry);
    free(change);
}

static void take_effect(const struct change *change)
{
    struct intent *intent = change->intent;

    intent->revision++;
    intent->attempt_count += change->begins;
    change->gateway->in_state[intent->state]--;
    if (change->state >= 0)
        intent->state = (uint8_t)change->state;
    change->gateway->in_state[intent->state] += !change->finishes;
    if (change->goal >= 0)
        intent->goal = (uint8_t)change->goal;
    if (intent->attempt && change->ends)
        attempt_destroy(intent->attempt);
    if (intent->attempt)
        attempt_stored(intent->attempt, change->resizes, change->knows_uid, change->holding);
    if (change->shape || change->finishes)
        ticket_set_shape(change->gateway->scheduler, &intent->ticket, change->shape);
}

static void on_changed(void *context, json_t *job, const char *failure)
{
    struct change *change = context;
    struct gateway *gateway = change->gateway;
    struct intent *intent = change->intent;

    if (failure)
        log_warn("cannot store a change to job %s: %s", intent->id, failure);
    if (!failure)
        take_effect(change);
    else if (change->begins)
        attempt_destroy(intent->attempt);
    free(change->shape);
    if (change->done)
        change->done(change->context, job, failure);
    if (failure) {
        /* The job stays busy for a moment, so that a full disk is not met in a tight loop. */
        change->retry = timer_new(gateway->loop, on_retry, change);
        timer_set(change->retry, STORE_RETRY);
        return;
    }
    gateway_announce(gateway);
    intent->busy = false;
    if (change->finishes) {
        HASH_DEL(gateway->intents, intent);
        free(intent);
    } else
        intent_act(gateway, intent);
    free(change);
}

void intent_change(struct gateway *gateway, struct intent *intent, const struct job_update *update,
                   store_done *done, void *context)
{
    struct change *change = xcalloc(1, sizeof *change);

    *change = (struct change){
        .gateway = gateway,
        .intent = intent,
        .done = done,
        .context = context,
        .state = text_index(update->state, job_state_names, STATE_COUNT),
        .goal = text_index(update->goal, goal_names, GOAL_COUNT),
        .shape = xstrdup(update->shape),
        .begins = update->verdicts ? 1 + update->skipped : 0,
        .ends = update->outcome != NULL,
        .finishes = update->finishes,
        .resizes = update->resizes,
        .knows_uid = update->uid != NULL,
    };
    struct job_update whole = *update;
    json_auto_t *holding = NULL;
    json_auto_t *usage = NULL;

    if (intent->attempt && !change->ends)
        change->holding = holding_describe(intent->attempt, change->state < 0 ? intent->state : change->state,
                                           &holding, &usage);
    whole.holding = holding;
    whole.usage = usage;
    intent->busy = true;
    ticket_leave(&intent->ticket);
    if (update->finishes && (change->goal < 0 ? intent->goal : change->goal) == GOAL_DELETE)
        store_remove_job(gateway->store, intent->id, on_changed, change);
    else
        store_update_job(gateway->store, intent->id, &whole, on_changed, change);
}

struct job *intent_load_job(const json_t *row)
{
    struct job *job = job_load(tree_text(row, "normal"));

    for (int i = 0; job && i < job->role_count; i++)
        job->roles[i].replicas =
            (int)tree_int(tree_get(row, "sizes"), job->roles[i].name, job->roles[i].replicas);
    return job;
}

json_t *intent_sizes(const struct job *job, const int *sizes)
{
    json_t *by_role = json_object();

    for (int i = 0; i < job->role_count; i++)
        json_object_set_new(by_role, job->roles[i].name, json_integer(sizes[i]));
    return by_role;
}
