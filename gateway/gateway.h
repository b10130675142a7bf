/* The gateway: accept → queue → place → dispatch → follow. */
#pragma once

#include "gateway/schedule/scheduler.h"
#include "store/store.h"

struct gateway {
    struct event_base *loop;
    struct store *store;
    struct scheduler *scheduler;
    char *id; /* marks the MusterJobs that this store has made */
    json_t *config;
    json_t *tokens;         /* {name, role} by hash */
    struct intent *intents; /* the unfinished jobs, by id */
    struct attempt *attempts;
    struct member *members; /* by name */
    struct timer *pass;
};

/* Opens the store and picks up where it stopped. `config_path` may be NULL. */
bool gateway_start(struct gateway *gateway, struct event_base *loop, const char *folder,
                   const char *config_path, struct error *error);
/* Commits what is under way, also after a failed start. The process must then end. */
void gateway_stop(struct gateway *gateway);
/* Asks for a scheduling pass. */
void gateway_schedule(struct gateway *gateway);
