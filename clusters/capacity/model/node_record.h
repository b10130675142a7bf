/* What is known of one node's faults, and what follows from that. Pure. */
#pragma once

#include "clusters/capacity/model/snapshot.h"

struct health_settings {
    int64_t suspect_for;
    int64_t left_out_for; /* the first time; it doubles, up to suspect_for */
    int most_left_out;    /* of a pool, in percent, rounded up */
};

struct node_fault {
    const char *reason, *message;
    enum {
        FAULT_SLIGHT,  /* anybody's doing, such as not being ready: it only breaks ties between nodes */
        FAULT_SHOWN,   /* the node shows it itself */
        FAULT_BARRING, /* and is left out for as long as it does */
        FAULT_TOLD,    /* a tenant's pods have shown it */
    } weight;
    const char *namespace; /* of those pods */
};

struct node_record {
    char *reason, *message; /* of its last fault; NULL if it has had none */
    int faults;
    int strikes; /* times in a row that it has been left out */
    int64_t faulted_at;
    int64_t shown_at;    /* of the last fault that it showed itself */
    int64_t quiet_since; /* 0 while one lasts */
    int64_t suspect_until, left_out_until;
    bool barred;
    uint32_t witness; /* the hash of the namespace that told of the last; 0 if the node did */
    int64_t pardon;   /* the version of the last order to forgive it */
};

/* A fault that the node shows lasts until node_record_mend. One that comes while it is suspect has it left
 * out, unless both were told by the same namespace. */
void node_record_add(struct node_record *record, const struct node_fault *fault,
                     const struct health_settings *settings, int64_t now);
void node_record_mend(struct node_record *record, const struct health_settings *settings, int64_t now);
void node_record_forgive(struct node_record *record);
bool node_record_is_ailing(const struct node_record *record);
bool node_record_wants_rest(const struct node_record *record, int64_t now);
/* Sets the class's `suspect` and `wear`. Returns when either, or its wish for rest, next changes; or 0. */
int64_t node_record_mark(const struct node_record *record, struct node_class *class, int64_t now);

json_t *node_record_to_json(const struct node_record *record, int64_t now);
void node_record_read(struct node_record *record, const json_t *object);
void node_record_clear(struct node_record *record);
