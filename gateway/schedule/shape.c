#include "api/names.h"
#include "gateway/schedule/scheduler.h"

#include <utlist.h>

char *shape_describe(const struct job *job, const int *sizes)
{
    json_auto_t *description = gang_describe(job, sizes);
    int64_t priority = 0;

    tree_set(description, "clusters", tree_string(job_annotation(job, ANNOTATION_CLUSTERS)));
    if (text_to_int(job_annotation(job, ANNOTATION_PRIORITY), &priority) && priority)
        tree_set(description, "priority", json_integer(priority));
    return tree_dump_sorted(description);
}

/* A shape that is not shared is filed under a key that no text equals: its own address. */
static struct shape *create(struct scheduler *scheduler, const char *text, bool shared)
{
    struct shape *shape = xcalloc(1, sizeof *shape);
    json_auto_t *description = tree_parse(text);
    struct error unused;

    *shape = (struct shape){
        .text = xstrdup(text), .priority = (int)tree_int(description, "priority", 0), .shared = shared};
    gang_read(&shape->gang, description);
    selector_parse(&shape->clusters, text_or(tree_text(description, "clusters"), ""), &unused);
    if (shared)
        HASH_ADD_KEYPTR(hh, scheduler->shapes, shape->text, strlen(shape->text), shape);
    else
        HASH_ADD_KEYPTR(hh, scheduler->shapes, &shape->text, sizeof shape->text, shape);
    return shape;
}

void shape_release(struct scheduler *scheduler, struct shape *shape)
{
    if (!shape || --shape->users)
        return;
    HASH_DEL(scheduler->shapes, shape);
    for (size_t i = 0; i < shape->rest_count; i++) {
        free(shape->rests[i].cluster);
        free(shape->rests[i].reason);
        free(shape->rests[i].message);
    }
    gang_clear(&shape->gang);
    selector_clear(&shape->clusters);
    refusal_clear(&shape->summary);
    free(shape->rests);
    free(shape->text);
    free(shape);
}

static void adopt(struct scheduler *scheduler, struct ticket *ticket, struct shape *shape)
{
    bool waits = ticket->prev != NULL;

    ticket_leave(ticket);
    if (shape)
        shape->users++;
    shape_release(scheduler, ticket->shape);
    ticket->shape = shape;
    if (waits && shape)
        ticket_wait(ticket);
}

void ticket_set_shape(struct scheduler *scheduler, struct ticket *ticket, const char *text)
{
    struct shape *shape = NULL;

    if (text)
        HASH_FIND(hh, scheduler->shapes, text, strlen(text), shape);
    adopt(scheduler, ticket, text && !shape ? create(scheduler, text, true) : shape);
}

void ticket_wait(struct ticket *ticket)
{
    struct shape *shape = ticket->shape;
    struct ticket *later = shape->waiting;

    if (ticket->prev)
        return;
    /* New jobs go last, and those that come back belong near the front. */
    if (!later || later->prev->seq < ticket->seq) {
        DL_APPEND(shape->waiting, ticket);
        return;
    }
    while (later->seq < ticket->seq)
        later = later->next;
    DL_PREPEND_ELEM(shape->waiting, later, ticket);
}

void ticket_leave(struct ticket *ticket)
{
    if (ticket->prev)
        DL_DELETE(ticket->shape->waiting, ticket);
    ticket->prev = ticket->next = NULL;
}

void ticket_rest(struct scheduler *scheduler, struct ticket *ticket, const char *cluster, const char *reason,
                 const char *message, int64_t until)
{
    struct rest *rest = NULL;

    if (ticket->shape->shared)
        adopt(scheduler, ticket, create(scheduler, ticket->shape->text, false));
    struct shape *shape = ticket->shape;
    for (size_t i = 0; i < shape->rest_count; i++)
        if (text_equal(shape->rests[i].cluster, cluster))
            rest = &shape->rests[i];
    if (!rest)
        rest = APPEND(shape->rests, shape->rest_count);
    text_replace(&rest->cluster, cluster);
    text_replace(&rest->reason, reason);
    text_replace(&rest->message, message);
    rest->until = until;
    shape->tried = shape->summarized = 0;
}
