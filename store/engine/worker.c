#include "store/engine/worker.h"

#include "base/loop/payer.h"

#include <utlist.h>

static struct store_call *after(const struct store_call *call)
{
    return (struct store_call *)call->task.next;
}

static void fail(struct store_call *call, const char *failure)
{
    call->result = (struct store_result){.failure = arena_text(&call->arena, failure)};
    call->changed = false;
}

static bool run(const struct worker *worker, struct store_call *call)
{
    int64_t before = worker->backend->changes(worker->database), began_at = clock_steady_nanos();

    call->backend = worker->backend;
    call->database = worker->database;
    call->result = (struct store_result){0};
    if (call->work)
        call->work(call);
    for (struct store_call *member = call->members; member && !call->result.failure; member = after(member))
        if (!run(worker, member) || member->result.answer != STORE_DONE)
            call->result.failure =
                text_or(member->result.failure, "the store has changed meanwhile; try again");
    call->changed = worker->backend->changes(worker->database) != before;
    if (call->changed && call->audited)
        call_run(call, "add_audit");
    if (call->result.failure)
        fail(call, call->result.failure);
    call->task.nanos += clock_steady_nanos() - began_at;
    return !call->result.failure;
}

/* Runs the calls from `first` up to `end` in one transaction. If a call's query fails, nothing is committed,
 * and that call is returned. */
static struct store_call *transact(const struct worker *worker, struct store_call *first,
                                   struct store_call *end)
{
    struct error error;
    bool writes = false;

    for (const struct store_call *call = first; call != end; call = after(call))
        writes |= call->writes;
    bool begun = worker->backend->begin(worker->database, writes, &error);
    for (struct store_call *call = first; begun && call != end; call = after(call))
        if (!run(worker, call)) {
            worker->backend->roll_back(worker->database);
            return call;
        }
    if (begun && worker->backend->commit(worker->database, &error))
        return NULL;
    worker->backend->roll_back(worker->database);
    /* A read may have seen writes that are now undone, so it is made again. */
    for (struct store_call *call = first; call != end; call = after(call))
        if (call->writes || !writes)
            fail(call, error.text);
        else
            transact(worker, call, after(call));
    return NULL;
}

/* A savepoint for each call would cost every commit a journal. Instead, the calls before one that fails are
 * run again without it, and those after it get a transaction of their own. */
static void run_batch(void *context, struct task *tasks)
{
    const struct worker *worker = context;
    struct store_call *all = (struct store_call *)tasks;

    if (all->bare) {
        run(worker, all);
        return;
    }
    for (struct store_call *first = all, *end, *failed; first; first = end ? after(end) : NULL)
        for (end = NULL; first != end && (failed = transact(worker, first, end));)
            end = failed;
    all->deposed = worker->backend->is_deposed && worker->backend->is_deposed(worker->database);
}

static void answer(void *context, struct task *task)
{
    struct worker *worker = context;
    struct store_call *call = (struct store_call *)task;

    charge_end(&call->turn);
    worker->deposed |= call->deposed;
    if (call->writes)
        text_replace(&worker->failure, call->result.failure);
    for (struct store_call *member = call->members, *next; member; member = next) {
        next = after(member);
        if (call->result.failure)
            member->result = call->result;
        if (member->done)
            member->done(member->context, &member->result);
        call_destroy(member);
    }
    call->result.memory = &call->arena;
    if (call->done)
        call->done(call->context, &call->result);
    if (call->changed && worker->committed)
        worker->committed(worker->context);
    call_destroy(call);
}

bool worker_start(struct worker *worker, struct event_base *loop, const struct backend *backend,
                  const char *location, bool writer, struct error *error)
{
    *worker = (struct worker){backend, backend->open(location, writer, error)};
    if (worker->database)
        worker->thread = thread_pool_start(
            loop, &(struct thread_pool_options){
                      .threads = 1, .work = run_batch, .answer = answer, .context = worker});
    return worker->database != NULL;
}

static void hand_over(void *context)
{
    struct store_call *call = context;

    thread_pool_submit(call->worker->thread, &call->task);
}

void worker_submit(struct worker *worker, struct store_call *call)
{
    if (!worker->group) {
        call->worker = worker;
        call->turn = (struct charge){.start = hand_over, .context = call};
        if (!worker->turns || !payer_current() ||
            shares_ask(worker->turns, (struct share_holder){payer_name(payer_current())}, 1, &call->turn))
            hand_over(call);
        return;
    }
    struct task *members = (struct task *)worker->group->members;
    DL_APPEND(members, &call->task);
    worker->group->members = (struct store_call *)members;
}

bool worker_run_here(struct worker *worker, struct store_call *call, struct error *error)
{
    transact(worker, call, NULL);
    return !call->result.failure || error_set(error, "%s", call->result.failure);
}

void worker_stop(struct worker *worker)
{
    if (!worker->database)
        return;
    thread_pool_stop(worker->thread);
    worker->backend->close(worker->database);
    free(worker->failure);
}
