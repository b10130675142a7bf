#include "store/worker.h"

#include "base/crew.h"

struct task {
    struct chore chore;
    worker_task *run;
    json_t *parameters, *result, *audit;
    char *failure;
    store_done *done;
    void *context;
};

struct worker {
    struct database *database;
    struct crew *crew;
    json_t *audit;
    char *failure;
};

static void run_batch(void *context, struct chore *first)
{
    struct database *database = ((struct worker *)context)->database;
    struct error error;

    database_begin(database);
    for (struct task *task = (struct task *)first; task; task = (struct task *)task->chore.next) {
        int64_t before = database_changes(database);

        task->result = task->run(database, task->parameters);
        if (task->audit && database_changes(database) != before)
            database_run(database, "add_audit", task->audit);
    }
    if (!database_end(database, &error))
        for (struct task *task = (struct task *)first; task; task = (struct task *)task->chore.next)
            task->failure = xstrdup(error.text);
}

static void answer(void *context, struct chore *chore)
{
    struct worker *worker = context;
    autofree struct task *task = (struct task *)chore;

    text_replace(&worker->failure, task->failure);
    json_decref(task->audit);
    task->done(task->context, task->failure ? NULL : task->result, task->failure);
    json_decref(task->parameters);
    json_decref(task->result);
    free(task->failure);
}

struct worker *worker_start(struct event_base *loop, struct database *database)
{
    struct worker *worker = xcalloc(1, sizeof *worker);

    worker->database = database;
    worker->crew = crew_start(
        loop, &(struct crew_options){.threads = 1, .work = run_batch, .answer = answer, .context = worker});
    return worker;
}

void worker_submit(struct worker *worker, worker_task *run, json_t *parameters, store_done *done,
                   void *context)
{
    struct task *task = xcalloc(1, sizeof *task);

    *task = (struct task){
        .run = run, .parameters = parameters, .audit = worker->audit, .done = done, .context = context};
    worker->audit = NULL;
    crew_submit(worker->crew, &task->chore);
}

void worker_attribute(struct worker *worker, json_t *record)
{
    json_decref(worker->audit);
    worker->audit = record;
}

const char *worker_failure(const struct worker *worker)
{
    return worker->failure;
}

size_t worker_backlog(const struct worker *worker)
{
    return crew_backlog(worker->crew);
}

void worker_drain(struct worker *worker)
{
    crew_drain(worker->crew);
}

void worker_stop(struct worker *worker)
{
    crew_stop(worker->crew);
    database_close(worker->database);
    free(worker->failure);
    json_decref(worker->audit);
    free(worker);
}
