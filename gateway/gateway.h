/* The gateway: accept → queue → place → dispatch → follow. */
#pragma once

#include "base/http_server.h"
#include "base/metrics.h"
#include "gateway/access/caller.h"
#include "gateway/schedule/scheduler.h"
#include "store/store.h"

#define ADMIN_TOKEN_FILE "admin.token"
#define TOKEN_PREFIX "muster_"

/* Since the start. */
struct tallies {
    uint64_t replies[5]; /* by the status's first digit, from 1 */
    uint64_t placements, preemptions, failovers;
    struct histogram reply_time;
};

struct gateway {
    struct event_base *loop;
    struct http_server *server;
    struct store *store;
    struct crew *intake;
    struct scheduler *scheduler;
    char *id; /* marks the MusterJobs that this store has made */
    char *folder, *key;

    json_t *config;

    json_t *tokens;     /* callers, by hash */
    json_t *privileged; /* namespaces, as keys */
    struct oidc *oidc;
    struct rates rates;
    struct stream *streams;

    struct intent *intents; /* the unfinished jobs, by id */
    size_t *in_state;       /* how many of them are in each */
    struct attempt *attempts;
    struct member *members; /* by name */
    bool recovering;        /* from a backup */
    struct timer *pass, *upkeep, *news;
    int64_t purge_at;
    struct tallies tallies;
};

/* All but the folder may be NULL. */
struct gateway_files {
    const char *folder, *config, *key;
};

/* Opens the store and picks up where it stopped. */
bool gateway_start(struct gateway *gateway, struct event_base *loop, const struct gateway_files *files,
                   struct error *error);
/* Commits what is under way, also after a failed start. The process must then end. */
void gateway_stop(struct gateway *gateway);
/* Asks for a scheduling pass. */
void gateway_schedule(struct gateway *gateway);
/* Some job's change has been committed: tells the streams, soon. */
void gateway_announce(struct gateway *gateway);
/* A duration of the config file. */
int64_t gateway_duration(const struct gateway *gateway, const char *key, int64_t fallback);

/* upkeep.c: what is done every second. */
void upkeep_run(void *gateway);
