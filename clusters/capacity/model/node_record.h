/* A record has what is known of one node's faults, and says what follows from that. These functions are
 * pure. */
#pragma once

#include "clusters/capacity/model/snapshot.h"

struct health_settings {
    int64_t suspect_for;
    /* A node is left out for this long the first time. The time doubles, up to suspect_for. */
    int64_t left_out_for;
    int most_left_out; /* At most this percentage of a pool is left out, rounded up. */
};

struct node_fault {
    const char *reason, *message;
    enum {
        /* The fault may be anybody's doing, such as not being ready. It only breaks ties between nodes. */
        FAULT_SLIGHT,
        FAULT_SHOWN,   /* The node shows the fault itself. */
        FAULT_BARRING, /* The node shows the fault, and is left out for as long as it does. */
        FAULT_TOLD,    /* A tenant's pods have shown the fault. */
    } weight;
    const char *namespace; /* The pods that told of the fault are in this namespace. */
};

struct node_record {
    char *reason, *message; /* These are of the last fault, and NULL if there has been none. */
    int faults;
    int strikes; /* The node has been left out this many times in a row. */
    int64_t faulted_at;
    int64_t shown_at;    /* The node last showed a fault itself at this time. */
    int64_t quiet_since; /* This is 0 while a fault lasts. */
    int64_t suspect_until, left_out_until;
    bool barred;
    /* This is the hash of the namespace that told of the last fault, or 0 if the node did. */
    uint32_t witness;
    int64_t pardon; /* This is the version of the last order to forgive the node. */
};

/* A fault that the node shows lasts until node_record_mend. A fault that comes while the node is suspect has
 * it left out, unless both faults were told by the same namespace. */
void node_record_add(struct node_record *record, const struct node_fault *fault,
                     const struct health_settings *settings, int64_t now);
/* Replaces the message of the last fault, and counts no new one. */
void node_record_describe(struct node_record *record, const char *message);
void node_record_mend(struct node_record *record, const struct health_settings *settings, int64_t now);
void node_record_forgive(struct node_record *record);
bool node_record_is_ailing(const struct node_record *record);
bool node_record_wants_rest(const struct node_record *record, int64_t now);
/* Sets the class's `suspect` and `wear`. Returns when either of those or the node's wish for rest next
 * changes, or 0. */
int64_t node_record_mark(const struct node_record *record, struct node_class *class, int64_t now);

json_t *node_record_to_json(const struct node_record *record, int64_t now);
void node_record_read(struct node_record *record, const json_t *object);
void node_record_clear(struct node_record *record);
