#include "store/worker.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <utlist.h>

struct task {
    worker_task *run;
    json_t *parameters, *result, *audit;
    char *failure;
    store_done *done;
    void *context;
    struct task *prev, *next;
};

struct worker {
    struct database *database;
    pthread_t thread;
    int signal;
    struct event *signalled;
    size_t backlog;
    json_t *audit;
    char *failure;
    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t has_work;
    struct task *queued, *finished;
    bool stopping;
};

static void run_batch(struct database *database, struct task *batch)
{
    struct task *task;
    struct error error;

    database_begin(database);
    DL_FOREACH(batch, task) {
        int64_t before = database_changes(database);

        task->result = task->run(database, task->parameters);
        if (task->audit && database_changes(database) != before)
            database_run(database, "add_audit", task->audit);
    }
    if (!database_end(database, &error))
        DL_FOREACH(batch, task)
            task->failure = xstrdup(error.text);
}

static void *work(void *context)
{
    struct worker *worker = context;

    pthread_mutex_lock(&worker->lock);
    while (worker->queued || !worker->stopping) {
        struct task *batch = worker->queued;

        if (!batch) {
            pthread_cond_wait(&worker->has_work, &worker->lock);
            continue;
        }
        worker->queued = NULL;
        pthread_mutex_unlock(&worker->lock);
        run_batch(worker->database, batch);
        pthread_mutex_lock(&worker->lock);
        DL_CONCAT(worker->finished, batch);
        eventfd_write(worker->signal, 1);
    }
    pthread_mutex_unlock(&worker->lock);
    return NULL;
}

static void answer(evutil_socket_t fd, short what, void *context)
{
    struct worker *worker = context;
    struct task *finished, *task, *next;
    eventfd_t count;

    eventfd_read(worker->signal, &count);
    pthread_mutex_lock(&worker->lock);
    finished = worker->finished;
    worker->finished = NULL;
    pthread_mutex_unlock(&worker->lock);
    DL_FOREACH_SAFE(finished, task, next) {
        worker->backlog--;
        text_replace(&worker->failure, task->failure);
        json_decref(task->audit);
        task->done(task->context, task->failure ? NULL : task->result, task->failure);
        json_decref(task->parameters);
        json_decref(task->result);
        free(task->failure);
        free(task);
    }
}

struct worker *worker_start(struct event_base *loop, struct database *database)
{
    struct worker *worker = xcalloc(1, sizeof *worker);
    sigset_t all, before;

    *worker = (struct worker){.database = database,
                              .signal = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .has_work = PTHREAD_COND_INITIALIZER};
    worker->signalled = mem_check(event_new(loop, worker->signal, EV_READ | EV_PERSIST, answer, worker));
    event_add(worker->signalled, NULL);
    /* Signals are the loop's to take. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (worker->signal < 0 || pthread_create(&worker->thread, NULL, work, worker) != 0)
        abort();
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return worker;
}

void worker_submit(struct worker *worker, worker_task *run, json_t *parameters, store_done *done,
                   void *context)
{
    struct task *task = xcalloc(1, sizeof *task);

    *task = (struct task){
        .run = run, .parameters = parameters, .audit = worker->audit, .done = done, .context = context};
    worker->audit = NULL;
    worker->backlog++;
    pthread_mutex_lock(&worker->lock);
    DL_APPEND(worker->queued, task);
    pthread_cond_signal(&worker->has_work);
    pthread_mutex_unlock(&worker->lock);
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
    return worker->backlog;
}

void worker_drain(struct worker *worker)
{
    while (worker->backlog) {
        poll(&(struct pollfd){.fd = worker->signal, .events = POLLIN}, 1, -1);
        answer(worker->signal, EV_READ, worker);
    }
}

void worker_stop(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    worker->stopping = true;
    pthread_cond_signal(&worker->has_work);
    pthread_mutex_unlock(&worker->lock);
    pthread_join(worker->thread, NULL);
    event_free(worker->signalled);
    close(worker->signal);
    database_close(worker->database);
    free(worker->failure);
    json_decref(worker->audit);
    free(worker);
}
