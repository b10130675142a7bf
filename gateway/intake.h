/* Reads submitted manifests on threads of their own, since that is most of what a submission costs, and a
 * large one would hold up the loop. What needs the gateway's state is left to the loop. */
#pragma once

#include "api/manifest.h"
#include "base/crew.h"
#include "base/error.h"

struct intake {
    struct chore chore;
    /* These must stay as they are until `done` is called. */
    const char *text;
    size_t length;
    const char *asked, *home; /* namespaces: the request's, which may be NULL, and the caller's */
    const json_t *priority_classes;
    void (*done)(struct intake *intake);

    int refusal; /* an HTTP status, if the text is not one manifest; then there is only `error` */
    struct error error;
    struct manifest_list list;
    const char *namespace;
    struct findings findings;
    json_t *aliases; /* for more findings */
    struct job *job; /* NULL if those have errors; else the rest is set */
    char *normal, *shape, *resource;
    json_t *sizes, *warnings;
    int priority;
};

struct crew *intake_start(struct event_base *loop);
void intake_clear(struct intake *intake);
