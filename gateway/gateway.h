/* The gateway: accept → queue → place → dispatch → follow. docs/architecture.md has its folders. */
#pragma once

#include "base/error.h"
#include "base/json/tree.h"

/* The folder of a gateway that runs on PostgreSQL has this file, so that a muster.db there is not taken for
 * its store. */
#define SHARED_STORE_FILE "store.postgresql"
/* The blobs are here in its folder unless its config says otherwise. */
#define BLOBS_FOLDER "blobs"

/* All but the first two may be NULL. */
struct gateway_options {
    const char *folder, *listen;
    const char *config_file, *key_file;
    const char *tls_certificate_file, *tls_key_file;
    json_t *tls_names; /* A certificate is made for these, beside loopback. */
    bool allow_plain_http;
    const char *store;  /* This is the store's URL, if it is not in the folder. */
    int64_t generation; /* See store_seek_lead. */
};

/* Reads the config, the files that it names and the certificate, and starts nothing. */
bool gateway_check(const struct gateway_options *options, struct error *error);

/* Picks up where the store stopped, and serves until it is told to stop. The process must then end. */
bool gateway_run(const struct gateway_options *options, struct error *error);
