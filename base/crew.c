#include "base/crew.h"

#include "base/mem.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <utlist.h>

struct crew {
    struct crew_options options;
    pthread_t *threads;
    int signal;
    struct event *signalled;
    size_t backlog;
    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t has_work;
    struct chore *queued, *finished;
    bool stopping;
};

static struct chore *take_batch(struct crew *crew)
{
    struct chore *batch = NULL;
    int taken = 0;

    while (crew->queued && (!crew->options.most_at_once || taken++ < crew->options.most_at_once)) {
        struct chore *chore = crew->queued;

        DL_DELETE(crew->queued, chore);
        DL_APPEND(batch, chore);
    }
    return batch;
}

static void *work(void *context)
{
    struct crew *crew = context;

    pthread_mutex_lock(&crew->lock);
    while (crew->queued || !crew->stopping) {
        struct chore *batch = take_batch(crew);

        if (!batch) {
            pthread_cond_wait(&crew->has_work, &crew->lock);
            continue;
        }
        pthread_mutex_unlock(&crew->lock);
        crew->options.work(crew->options.context, batch);
        pthread_mutex_lock(&crew->lock);
        if (!crew->finished)
            eventfd_write(crew->signal, 1);
        DL_CONCAT(crew->finished, batch);
    }
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

static void answer(evutil_socket_t fd, short what, void *context)
{
    struct crew *crew = context;
    struct chore *finished, *chore, *next;
    eventfd_t count;

    eventfd_read(crew->signal, &count);
    pthread_mutex_lock(&crew->lock);
    finished = crew->finished;
    crew->finished = NULL;
    pthread_mutex_unlock(&crew->lock);
    DL_FOREACH_SAFE(finished, chore, next) {
        crew->backlog--;
        crew->options.answer(crew->options.context, chore);
    }
}

struct crew *crew_start(struct event_base *loop, const struct crew_options *options)
{
    struct crew *crew = xcalloc(1, sizeof *crew);
    sigset_t all, before;

    *crew = (struct crew){.options = *options,
                          .threads = xcalloc((size_t)options->threads, sizeof *crew->threads),
                          .signal = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .has_work = PTHREAD_COND_INITIALIZER};
    crew->signalled = mem_check(event_new(loop, crew->signal, EV_READ | EV_PERSIST, answer, crew));
    event_add(crew->signalled, NULL);
    /* Signals are the loop's to take. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    for (int i = 0; i < options->threads; i++)
        if (crew->signal < 0 || pthread_create(&crew->threads[i], NULL, work, crew) != 0)
            abort();
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return crew;
}

void crew_submit(struct crew *crew, struct chore *chore)
{
    crew->backlog++;
    pthread_mutex_lock(&crew->lock);
    DL_APPEND(crew->queued, chore);
    pthread_mutex_unlock(&crew->lock);
    pthread_cond_signal(&crew->has_work);
}

size_t crew_backlog(const struct crew *crew)
{
    return crew->backlog;
}

void crew_drain(struct crew *crew)
{
    while (crew->backlog) {
        poll(&(struct pollfd){.fd = crew->signal, .events = POLLIN}, 1, -1);
        answer(crew->signal, EV_READ, crew);
    }
}

void crew_stop(struct crew *crew)
{
    crew_drain(crew);
    pthread_mutex_lock(&crew->lock);
    crew->stopping = true;
    pthread_mutex_unlock(&crew->lock);
    pthread_cond_broadcast(&crew->has_work);
    for (int i = 0; i < crew->options.threads; i++)
        pthread_join(crew->threads[i], NULL);
    event_free(crew->signalled);
    close(crew->signal);
    free(crew->threads);
    free(crew);
}
