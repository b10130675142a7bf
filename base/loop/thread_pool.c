#include "base/loop/thread_pool.h"

#include "base/loop/payer.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <utlist.h>

struct thread_pool {
    struct thread_pool_options options;
    pthread_t *threads;
    int signal;
    struct event *signalled;
    size_t backlog;
    pthread_mutex_t lock; /* The lock guards the fields below. */
    pthread_cond_t has_work;
    struct task *queued, *finished;
    bool stopping;
};

static struct task *take_batch(struct thread_pool *pool)
{
    struct task *batch = NULL;
    int taken = 0;

    while (pool->queued && (!pool->options.most_at_once || taken++ < pool->options.most_at_once)) {
        struct task *task = pool->queued;

        DL_DELETE(pool->queued, task);
        DL_APPEND(batch, task);
    }
    return batch;
}

static void *work(void *context)
{
    struct thread_pool *pool = context;

    pthread_mutex_lock(&pool->lock);
    while (pool->queued || !pool->stopping) {
        struct task *batch = take_batch(pool);

        if (!batch) {
            pthread_cond_wait(&pool->has_work, &pool->lock);
            continue;
        }
        pthread_mutex_unlock(&pool->lock);
        pool->options.work(pool->options.context, batch);
        pthread_mutex_lock(&pool->lock);
        if (!pool->finished)
            eventfd_write(pool->signal, 1);
        DL_CONCAT(pool->finished, batch);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

static void answer(evutil_socket_t fd, short what, void *context)
{
    struct thread_pool *pool = context;
    struct task *finished, *task, *next;
    eventfd_t count;

    eventfd_read(pool->signal, &count);
    pthread_mutex_lock(&pool->lock);
    finished = pool->finished;
    pool->finished = NULL;
    pthread_mutex_unlock(&pool->lock);
    DL_FOREACH_SAFE(finished, task, next) {
        ON_BEHALF_OF(task->payer);

        payer_charge(task->payer, task->nanos);
        pool->backlog--;
        pool->options.answer(pool->options.context, task);
    }
}

struct thread_pool *thread_pool_start(struct event_base *loop, const struct thread_pool_options *options)
{
    struct thread_pool *pool = xcalloc(1, sizeof *pool);
    sigset_t all, before;

    *pool = (struct thread_pool){.options = *options,
                                 .threads = xcalloc((size_t)options->threads, sizeof *pool->threads),
                                 .signal = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                 .lock = PTHREAD_MUTEX_INITIALIZER,
                                 .has_work = PTHREAD_COND_INITIALIZER};
    pool->signalled = mem_check(event_new(loop, pool->signal, EV_READ | EV_PERSIST, answer, pool));
    event_add(pool->signalled, NULL);
    /* Signals are the loop's to take. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    for (int i = 0; i < options->threads; i++)
        if (pool->signal < 0 || pthread_create(&pool->threads[i], NULL, work, pool) != 0)
            abort();
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return pool;
}

void thread_pool_submit(struct thread_pool *pool, struct task *task)
{
    *task = (struct task){.payer = payer_current()};
    pool->backlog++;
    pthread_mutex_lock(&pool->lock);
    DL_APPEND(pool->queued, task);
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_signal(&pool->has_work);
}

size_t thread_pool_backlog(const struct thread_pool *pool)
{
    return pool->backlog;
}

void thread_pool_drain(struct thread_pool *pool)
{
    while (pool->backlog) {
        poll(&(struct pollfd){.fd = pool->signal, .events = POLLIN}, 1, -1);
        answer(pool->signal, EV_READ, pool);
    }
}

void thread_pool_stop(struct thread_pool *pool)
{
    thread_pool_drain(pool);
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_broadcast(&pool->has_work);
    for (int i = 0; i < pool->options.threads; i++)
        pthread_join(pool->threads[i], NULL);
    event_free(pool->signalled);
    close(pool->signal);
    free(pool->threads);
    free(pool);
}
