#include "clusters/kube/watch.h"

#include "base/url.h"

#include <uthash.h>

enum { PAGE_SIZE = 100 };
/* The server ends each watch after about this long. A watch that lasts longer has gone silent. */
#define WATCH_LIFE (30 * SECOND)
#define WATCH_GRACE (10 * SECOND)
#define ABSENT_RETRY (5 * SECOND)
#define METADATA_AS(kind) "application/json;as=" kind ";g=meta.k8s.io;v=v1"

struct watched_object {
    void *value;
    unsigned listing; /* This is the last list that had the object. */
    UT_hash_handle hh;
    char uid[];
};

struct watch {
    struct kube *kube;
    struct watch_options options;
    char *query;
    struct watched_object *entries;
    unsigned listing;
    enum watch_state state;
    char *failure;
    int failures;
    int64_t version, opened_at;
    bool must_list, tried_other;
    bool must_compare; /* The watch must compare its version with the server's before it resumes. */
    char *page;        /* This is the token of the next page. */
    struct text line;
    struct kube_call *call;
    struct timer *resume, *notify;
};

static void forget(struct watch *watch, struct watched_object *entry, bool tell, json_t *last)
{
    void *value = entry->value;

    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): uthash allows deleting while iterating */
    HASH_DEL(watch->entries, entry);
    free(entry);
    if (tell)
        watch->options.remove(watch->options.context, value, last);
}

static struct watched_object *find(const struct watch *watch, const char *uid)
{
    struct watched_object *entry = NULL;

    if (uid)
        HASH_FIND_STR(watch->entries, uid, entry);
    return entry;
}

static void deliver(struct watch *watch, json_t *object, bool deleted)
{
    const char *uid = tree_text(object, "metadata.uid");
    struct watched_object *entry = find(watch, uid);

    if (entry && deleted)
        forget(watch, entry, true, object);
    if (!uid || deleted)
        return;
    void *value = watch->options.update(watch->options.context, entry ? entry->value : NULL, object);
    if (!value) {
        if (entry)
            forget(watch, entry, false, NULL);
        return;
    }
    if (!entry) {
        entry = xcalloc(1, sizeof *entry + strlen(uid) + 1);
        memcpy(entry->uid, uid, strlen(uid) + 1);
        HASH_ADD_KEYPTR(hh, watch->entries, entry->uid, strlen(uid), entry);
    }
    entry->value = value;
    entry->listing = watch->listing;
}

static void forget_unlisted(struct watch *watch)
{
    struct watched_object *entry, *next;

    HASH_ITER(hh, watch->entries, entry, next)
        if (entry->listing != watch->listing)
            forget(watch, entry, true, NULL);
}

static void set_state(struct watch *watch, enum watch_state state, const char *failure)
{
    watch->state = state;
    text_replace(&watch->failure, failure);
    timer_within(watch->notify, 0);
}

static void fail(struct watch *watch, const struct kube_reply *reply)
{
    if (reply->status == 404 && watch->options.other_api_version) {
        const char *tried = watch->options.api_version;

        watch->options.api_version = watch->options.other_api_version;
        watch->options.other_api_version = tried;
        watch->tried_other = !watch->tried_other;
        watch->must_list = true;
        if (watch->tried_other) {
            timer_set(watch->resume, 0);
            return;
        }
    }
    watch->must_list |= reply->status == 404 || reply->status == 410;
    watch->must_compare = true;
    text_replace(&watch->page, NULL);
    if (reply->timed_out)
        kube_reconnect(watch->kube);
    if (reply->status == 404) {
        watch->listing++;
        forget_unlisted(watch);
        set_state(watch, WATCH_ABSENT, reply->message);
        timer_set(watch->resume, ABSENT_RETRY);
        return;
    }
    int64_t wait = clock_backoff(++watch->failures, 200, 5 * SECOND);
    set_state(watch, WATCH_BEHIND, reply->status == 410 ? NULL : reply->message);
    timer_set(watch->resume, wait / 2 + random() % wait / 2);
}

static void on_item(void *watch, json_t *item, size_t size)
{
    deliver(watch, item, false);
}

static void on_page(void *context, const struct kube_reply *reply)
{
    struct watch *watch = context;
    const char *more = tree_text(reply->body, "metadata.continue");

    watch->call = NULL;
    if (!reply->ok || !kube_version(reply->body)) {
        fail(watch, reply);
        return;
    }
    text_replace(&watch->page, more && *more ? more : NULL);
    if (!watch->page) {
        forget_unlisted(watch);
        watch->version = kube_version(reply->body);
        watch->must_list = watch->must_compare = watch->tried_other = false;
    }
    timer_set(watch->resume, 0);
}

/* A server whose etcd was restored or rebuilt is behind us, and would leave a watch from our version silent.
 */
static void on_compared(void *context, const struct kube_reply *reply)
{
    struct watch *watch = context;

    watch->call = NULL;
    if (!reply->ok) {
        fail(watch, reply);
        return;
    }
    watch->must_list = kube_version(reply->body) < watch->version;
    watch->must_compare = false;
    timer_set(watch->resume, 0);
}

static bool take_event(struct watch *watch, const char *text, size_t length)
{
    json_auto_t *event = tree_read(text, length, JSON_ALLOW_NUL, NULL);
    json_t *object = tree_get(event, "object");

    /* Whether our version is too old or the event unreadable, a new list sets all right. */
    if (!kube_version(object) || tree_is(event, "type", "ERROR")) {
        watch->must_list = true;
        return false;
    }
    if (!tree_is(event, "type", "BOOKMARK"))
        deliver(watch, object, tree_is(event, "type", "DELETED"));
    watch->version = kube_version(object);
    timer_within(watch->notify, 0);
    return true;
}

static bool on_data(void *context, const char *bytes, size_t length)
{
    struct watch *watch = context;

    if (watch->state != WATCH_CURRENT)
        set_state(watch, WATCH_CURRENT, NULL);
    for (const char *end; (end = memchr(bytes, '\n', length));
         length -= (size_t)(end + 1 - bytes), bytes = end + 1) {
        text_add(&watch->line, bytes, (size_t)(end - bytes));
        bool ok = !watch->line.length || take_event(watch, watch->line.data, watch->line.length);
        text_clear(&watch->line);
        if (!ok)
            return false;
    }
    if (length)
        text_add(&watch->line, bytes, length);
    return watch->line.length <= KUBE_LARGEST_OBJECT;
}

static void on_watch_end(void *context, const struct kube_reply *reply)
{
    struct watch *watch = context;
    bool lasted = clock_steady() - watch->opened_at > SECOND;

    watch->call = NULL;
    text_clear(&watch->line);
    if (lasted && watch->state == WATCH_CURRENT)
        watch->failures = 0;
    if (watch->must_list)
        fail(watch, &(struct kube_reply){.status = 410});
    else if (reply->ok)
        timer_set(watch->resume, lasted ? 0 : SECOND / 4);
    else
        fail(watch, reply);
}

static void resume(void *context)
{
    struct watch *watch = context;
    const struct watch_options *options = &watch->options;
    autofree char *base = kube_path(options->api_version, options->plural, options->namespace, NULL);
    autofree char *page = url_escape(text_or(watch->page, ""));
    text_auto path = {0};
    struct kube_request request = {.method = "GET", .context = watch};

    text_printf(&path, "%s?%s%s", base, text_or(watch->query, ""), watch->query ? "&" : "");
    if (watch->must_list) {
        watch->listing += !watch->page;
        if (!watch->page && options->listing)
            options->listing(options->context);
        text_printf(&path, "limit=%d%s%s", PAGE_SIZE, *page ? "&continue=" : "", page);
        request.accept = options->metadata_only ? METADATA_AS("PartialObjectMetadataList") : NULL;
        request.on_item = on_item;
        request.on_done = on_page;
    } else if (watch->must_compare) {
        text_printf(&path, "limit=1");
        request.accept = METADATA_AS("PartialObjectMetadataList");
        request.on_done = on_compared;
    } else {
        int64_t life = WATCH_LIFE + random() % WATCH_LIFE;

        text_printf(&path, "watch=true&allowWatchBookmarks=true&resourceVersion=%lld&timeoutSeconds=%lld",
                    (long long)watch->version, (long long)(life / SECOND));
        request.accept = options->metadata_only ? METADATA_AS("PartialObjectMetadata") : NULL;
        request.timeout = life + WATCH_GRACE;
        request.on_data = on_data;
        request.on_done = on_watch_end;
        watch->opened_at = clock_steady();
    }
    request.path = path.data;
    watch->call = kube_start(watch->kube, &request);
}

static void notify(void *context)
{
    struct watch *watch = context;

    if (watch->options.progress)
        watch->options.progress(watch->options.context);
}

struct watch *watch_start(struct kube *kube, const struct watch_options *options)
{
    struct watch *watch = xcalloc(1, sizeof *watch);

    *watch = (struct watch){.kube = kube,
                            .options = *options,
                            .query = xstrdup(options->query),
                            .must_list = true,
                            .resume = timer_new(kube_loop(kube), resume, watch),
                            .notify = timer_new(kube_loop(kube), notify, watch)};
    resume(watch);
    return watch;
}

void watch_destroy(struct watch *watch)
{
    if (watch->call)
        kube_cancel(watch->call);
    watch->state = WATCH_BEHIND;
    watch->listing++;
    forget_unlisted(watch);
    timer_free(watch->resume);
    timer_free(watch->notify);
    text_clear(&watch->line);
    free(watch->query);
    free(watch->failure);
    free(watch->page);
    free(watch);
}

enum watch_state watch_state(const struct watch *watch)
{
    return watch->state;
}

const char *watch_failure(const struct watch *watch)
{
    return watch->failure;
}

int64_t watch_version(const struct watch *watch)
{
    return watch->version;
}

const char *watch_api_version(const struct watch *watch)
{
    return watch->options.api_version;
}

void watch_probe(struct watch *watch)
{
    if (watch->state != WATCH_ABSENT)
        return;
    set_state(watch, WATCH_BEHIND, NULL);
    if (!watch->call)
        timer_set(watch->resume, 0);
}

void *watch_find(const struct watch *watch, const char *uid)
{
    const struct watched_object *entry = find(watch, uid);

    return entry ? entry->value : NULL;
}

void *watch_next(const struct watch *watch, void **cursor)
{
    struct watched_object *entry = *cursor ? ((struct watched_object *)*cursor)->hh.next : watch->entries;

    *cursor = entry;
    return entry ? entry->value : NULL;
}
