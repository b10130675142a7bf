/* What the files at the root of this folder share. */
#pragma once

#include "gateway/config.h"
#include "gateway/gateway.h"
#include "gateway/server/server.h"

struct gateway {
    const struct gateway_options *options;
    struct gateway_config *config;
    char *key, *blob_folder, *blob_place, *certificate_file, *key_file;
    struct event_base *loop;
    struct store *store;
    struct blobs *blobs;
    bool has_noted_mark;
    struct permits *permits;
    struct scheduler *scheduler;
    struct lifecycle *lifecycle;
    struct members *members;
    struct companions *companions;
    struct logs *logs;
    struct dispatch *dispatch;
    struct services services; /* These are empty in a standby. */
    struct server *server;
    struct timer *upkeep;

    /* These fields are for a shared store. */
    struct {
        int64_t epoch; /* This is 0 in a standby. */
        int64_t asked_at;
        struct timer *timer;
        void (*take_over)(struct gateway *gateway); /* This is NULL once the gateway is stopping. */
        struct timer *comparison; /* This is NULL until a leader is known to have marked its blobs. */
        void (*after_comparing)(struct gateway *gateway);
    } lead;
    struct error failure; /* This failure has ended the loop. */
};

/* blob_store.c */
/* Opens the blobs for a gateway that has its store to itself, or has taken the lead. */
bool blob_store_claim(struct gateway *gateway, const struct stored_settings *stored, struct error *error);
/* Tells the store, and so any standby, once the blobs have their mark. */
void blob_store_note_mark(struct gateway *gateway);
/* A standby ends its loop if its blobs lack that mark, and else calls `then`. */
void blob_store_compare(struct gateway *gateway, void (*then)(struct gateway *gateway));

/* lead.c */
extern const struct frontend standby_frontend;
/* Checks that its key is that of the store's other gateways, and takes their certificate authority. */
bool lead_share_secrets(struct gateway *gateway, struct error *error);
/* Asks for the lead until it has it, calls `take_over`, and keeps it. Once it is lost, it ends the loop. */
void lead_seek(struct gateway *gateway, void (*take_over)(struct gateway *gateway));

/* reload.c */
/* Gives each part what the config says. Its clusters' kubeconfigs must have been loaded. */
void reload_apply(struct gateway *gateway);
/* This is called on SIGHUP. */
void reload_config(struct gateway *gateway);
