/* Opening, closing and copying the store, and its clusters. */
#include "base/file.h"
#include "store/threads.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

json_t *store_text(const json_t *tree)
{
    autofree char *text = tree_dump(tree);

    return text ? json_string_nocheck(text) : NULL;
}

/* The kernel drops the lock when its holder dies, so a crash leaves nothing to clean up. */
static int lock_folder(const char *folder, struct error *error)
{
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
        return fd;
    if (errno == EWOULDBLOCK)
        error_set(error, "another gateway is using %s; stop it, or give this one a folder of its own",
                  folder);
    else
        error_set(error, "cannot open %s: %s", folder, strerror(errno));
    if (fd >= 0)
        close(fd);
    return -1;
}

struct store *store_open(struct event_base *loop, const char *folder, struct error *error)
{
    autofree char *path = xasprintf("%s/muster.db", folder);
    int lock = file_make_folder(folder, error) ? lock_folder(folder, error) : -1;

    if (lock < 0)
        return NULL;
    /* It will hold credentials. SQLite gives its other files this one's mode. */
    int fd = open(path, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
    if (fd >= 0)
        close(fd);
    struct database *writer = database_open(path, true, error),
                    *reader = writer ? database_open(path, false, error) : NULL;
    if (!reader) {
        if (writer)
            database_close(writer);
        close(lock);
        return NULL;
    }
    struct store *store = xcalloc(1, sizeof *store);
    *store = (struct store){lock, writer, worker_start(loop, writer), worker_start(loop, reader)};
    return store;
}

void store_close(struct store *store)
{
    /* An answer may lead to another call. */
    while (worker_backlog(store->writer) + worker_backlog(store->reader)) {
        worker_drain(store->writer);
        worker_drain(store->reader);
    }
    worker_stop(store->reader);
    worker_stop(store->writer);
    close(store->lock);
    free(store);
}

size_t store_backlog(const struct store *store)
{
    return worker_backlog(store->writer);
}

const char *store_failure(const struct store *store)
{
    return worker_failure(store->writer);
}

static json_t *probe(struct database *database, json_t *parameters)
{
    return database_row(database, "probe", parameters);
}

void store_probe(struct store *store, bool recovered, store_done *done, void *context)
{
    worker_submit(store->writer, probe,
                  json_pack("{s:I,s:b}", "now", (json_int_t)clock_now(), "recovered", recovered), done,
                  context);
}

bool store_back_up(const char *folder, const char *target, struct error *error)
{
    autofree char *path = xasprintf("%s/muster.db", folder);

    return database_copy(path, target, error);
}

json_t *store_load(struct store *store, struct error *error)
{
    database_begin(store->database);
    json_auto_t *loaded = database_row(store->database, "identity", NULL);

    tree_set(loaded, "clusters", database_rows(store->database, "clusters", NULL));
    tree_set(loaded, "queues", database_rows(store->database, "queues", NULL));
    tree_set(loaded, "privileged", database_rows(store->database, "privileged_namespaces", NULL));
    tree_set(loaded, "tokens", database_rows(store->database, "tokens", NULL));
    if (!database_end(store->database, error))
        return NULL;
    if (!loaded)
        error_set(error, "the store is damaged: it has no identity");
    return json_incref(loaded);
}

static json_t *save_cluster(struct database *database, json_t *parameters)
{
    return database_row(database, "save_cluster", parameters);
}

void store_save_cluster(struct store *store, const char *name, const json_t *settings, int draining,
                        store_done *done, void *context)
{
    worker_submit(store->writer, save_cluster,
                  json_pack("{s:s,s:o*,s:o*}", "name", name, "settings", store_text(settings), "draining",
                            draining < 0 ? NULL : json_integer(draining)),
                  done, context);
}

static json_t *remove_cluster(struct database *database, json_t *parameters)
{
    return database_row(database, "remove_cluster", parameters);
}

void store_remove_cluster(struct store *store, const char *name, store_done *done, void *context)
{
    worker_submit(store->writer, remove_cluster, json_pack("{s:s}", "name", name), done, context);
}
