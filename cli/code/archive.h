/* This folder packs a researcher's code for a gateway, without their credentials, and unpacks it in a pod.
 *
 * An archive is a folder of code, packed for a gateway as api/render/code.h describes. */
#pragma once

#include "cli/client/client.h"

struct code_archive;

/* A folder that is too large is refused before any file is read. */
struct code_archive *code_archive_pack(const char *path, struct error *error);
const char *code_archive_digest(const struct code_archive *archive);
/* Sends the parts that the namespace lacks. The namespace may be "" for the caller's own. A failure is
 * printed. */
bool code_archive_upload(struct code_archive *archive, struct client *client, const char *namespace);
/* The archive may be NULL. */
void code_archive_destroy(struct code_archive *archive);
