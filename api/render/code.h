/* How a job's pods get its code: an init container of Muster's own image unpacks it into a volume that all
 * the others mount. An archive is a tar file in parts, each a zstd frame that is known by its SHA-256. */
#pragma once

#include "api/job/job.h"

#define CODE_CONTAINER "muster-code"
#define CODE_PIECE_PREFIX "muster-code-"
#define CODE_FOLDER "/workdir"
#define MUSTER_IMAGE "muster:" MUSTER_VERSION

enum {
    LARGEST_CODE = 512 << 20, /* This bounds the sum of the files' sizes. */
    MOST_CODE_FILES = 100000,
    LARGEST_CODE_TAR = LARGEST_CODE + MOST_CODE_FILES * 2048,
    LARGEST_CODE_PART = 768 << 10, /* This holds before compression. */
    /* Whole parts share a ConfigMap up to this size, which is so the largest part after compression. */
    LARGEST_CODE_PIECE = 900 << 10,
    LARGEST_INLINE_CODE = 4 << 20,
    MOST_CODE_PARTS = 10000,
};

bool code_is_digest(const char *text);
/* The name of a ConfigMap that has a piece of a small archive, under the key "piece". */
char *code_piece_name(const char *digest, int piece);
/* Reports a container that would pass for the one that brings code. */
void code_check_names(const struct job *job, struct findings *findings);
/* Reports what else in the pods is in the way. */
void code_check(const struct job *job, struct findings *findings);
/* Changes the job's templates. With no `pieces`, the init container waits for a gateway to send the archive.
 */
void code_wire(const struct job *job, const char *digest, int pieces);
/* The digest that a pod is waiting for now, or NULL. */
const char *code_awaited_by(const json_t *pod);
/* Returns the digest that a pod or a template will wait for, though it may have yet to start. */
const char *code_to_await(const json_t *pod);
