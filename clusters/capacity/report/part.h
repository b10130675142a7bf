/* What the files that write and read reports share. */
#pragma once

#include "base/crypto/crypto.h"
#include "clusters/capacity/report/report.h"

enum { NODE_HASH_LENGTH = 8 };
extern const char *const node_state_names[NODE_RESTING + 1];

/* How much a report leaves out. */
struct report_terms {
    json_t *omitted; /* keys of labels */
    int bits;        /* that are kept of a free amount, which is rounded down; 0 for all */
};

/* report.c. `alike` gets each group's number among the `nodes` of all classes, or -1 if it is left out. */
/* Returns the terms that made it fit, with a reference for the caller. */
struct report_terms report_write_fitting(const struct snapshot *snapshot, json_t *status, int *alike);
/* Unless it `may_leave_out` nodes, it returns false and writes nothing if they do not fit. */
bool report_write_on_terms(const struct snapshot *snapshot, struct report_terms terms, bool may_leave_out,
                           json_t *status, int *alike);
/* Of all that a report can say of the group. */
uint64_t report_hash_group(const struct node_group *group);

/* One report, as it has been read. */
struct report_part {
    json_t *status; /* without the `nodes` of its classes */
    struct report_alike *alikes;
    size_t alike_count;
    struct arena arena;
    struct digest digest;
    char *serial; /* its own, or that of the one that it changes */
    int64_t jobs_version;
    json_t *gone; /* of changes: the hashes, as keys */
};

/* Returns NULL unless the report has changes that belong to its whole part. */
const struct report_part *report_changes(const struct cluster_report *report);
