/* A folder of code, packed for a gateway: see api/render/code.h. */
#pragma once

#include "cli/client/client.h"

struct code_archive;

/* It refuses a folder that is too large before it reads any file. */
struct code_archive *code_archive_pack(const char *path, struct error *error);
const char *code_archive_digest(const struct code_archive *archive);
/* Sends the parts that the namespace lacks, which may be "" for the caller's own. Returns false after
 * printing why not. */
bool code_archive_upload(struct code_archive *archive, struct client *client, const char *namespace);
/* Takes NULL. */
void code_archive_destroy(struct code_archive *archive);
