/* The files that write and read reports share this. */
#pragma once

#include "base/crypto/crypto.h"
#include "clusters/capacity/report/report.h"

enum { NODE_HASH_LENGTH = 8 };
extern const char *const node_state_names[NODE_RESTING + 1];

/* The terms say how much a report leaves out. */
struct report_terms {
    json_t *omitted; /* The labels with these keys are left out. */
    int bits;        /* A free amount is rounded down to this many bits, or with 0 kept whole. */
};

/* `alike` gets each group's number among the `nodes` of all classes, or -1 if the group is left out. Returns
 * the terms that made the report fit, with a reference for the caller. */
struct report_terms report_write_fitting(const struct snapshot *snapshot, json_t *status, int *alike);
/* If the nodes do not fit, this returns false and writes nothing, unless it `may_leave_out` some. */
bool report_write_on_terms(const struct snapshot *snapshot, struct report_terms terms, bool may_leave_out,
                           json_t *status, int *alike);
/* The hash covers all that a report can say of the group. */
uint64_t report_hash_group(const struct node_group *group);

/* A part is one report, as it has been read. */
struct report_part {
    json_t *status; /* The status lacks the `nodes` of its classes. */
    struct report_alike *alikes;
    size_t alike_count;
    struct arena arena;
    struct digest digest;
    char *serial; /* A whole report has its own serial, and changes have that of their base. */
    int64_t jobs_version;
    json_t *gone; /* Changes have the hashes of the nodes that they replace, as keys. */
};

/* Returns NULL unless the report has changes that belong to its whole part. */
const struct report_part *report_changes(const struct cluster_report *report);
