/* Companions, and the ledger of their copies in clusters. As store.h. */
#pragma once

#include "store/store.h"

struct companion_row {
    const char *namespace, *kind, *name;
    const char *body; /* JSON; a Secret's is sealed */
    json_t *facts;    /* Its `size` is what the companion is charged. */
    bool temporary;   /* it goes when no job holds it */
    int64_t version, born, created_at;
    const char *home; /* of a claim, at a start: the cluster that it was first made in */
    /* A claim, a Service or an account that is read by name has one unfinished job that uses it. A claim also
     * has one that is not of its own Helm release. */
    const char *used_by, *used_outside_release;
    /* Any companion that is read by name has one unfinished job that has an edition of it. */
    const char *kept_by;
};

/* How a companion changes, which decides the jobs that keep what it has held as an edition. */
struct companion_change {
    enum { CHANGE_EDIT, CHANGE_REPLACE, CHANGE_REMOVE } how; /* A replacement comes with other jobs. */
    /* Other people's jobs keep what they brought. With NULL, an edit reaches those too. */
    const char *editor;
};

struct copy_key {
    const char *cluster, *namespace, *kind, *name;
};

struct copy_row {
    const char *cluster, *namespace, *kind, *name; /* only in a list */
    const char *source;                            /* This is its companion's name. */
    const char *uid;                               /* NULL until it is known to exist */
    int64_t edition, version, checked_at;
    int64_t wanted_version; /* its companion's or its edition's, as is the body; 0 if there is none */
    const char *body;
    bool used;
    bool is_outlived; /* It cannot change, and its companion has been deleted and made again. */
};

/* It blocks. Only definitions have their bodies. */
bool store_load_companions(struct store *store, void (*visit)(void *context, const struct companion_row *row),
                           void *context, struct error *error);
/* Gives `companions` of the filter's `resource`, which is a kind, in order of namespace and name, and the
 * store's `version`. */
void store_list_companions(struct store *store, const struct object_filter *filter, store_done *done,
                           void *context);
/* Gives them all, in order of version. Only those that have changed `after` the filter's version have facts
 * and bodies, and of those only the first if there are `more`. */
void store_list_companion_changes(struct store *store, const struct object_filter *filter, store_done *done,
                                  void *context);
/* Gives it as the one of `companions`, with no body. One that has no body is removed, and is given only if
 * editions of it stay, with the facts `kept` and `owner`. A start loads those too. */
void store_save_companion(struct store *store, const struct companion_row *row,
                          struct companion_change change, const struct audit_record *audit, store_done *done,
                          void *context);
/* Removes the editions and the temporary companions that no job holds. Gives as `companions` those of which
 * nothing is left. */
void store_purge_companions(struct store *store, store_done *done, void *context);

/* A job uses a copy of the companion `source` while it is placed in that cluster, and in any case `until`
 * then. */
struct copy_use {
    const char *job, *source;
    int64_t until;
};

/* Gives it as the one of `copies`, in order with the writes. If the use has a job, this first notes it. The
 * answer is STORE_NAME_TAKEN if the copy must go on holding other content, and `version` is then the job's.
 */
void store_find_copy(struct store *store, const struct copy_key *key, const struct copy_use *use,
                     store_done *done, void *context);
/* With no `uid`, it is removed. */
void store_save_copy(struct store *store, const struct copy_key *key, const char *uid, int64_t version,
                     store_done *done, void *context);
/* The ledger has these as the copy's edition. Nothing is written over either of the last two, and the last is
 * a personal Secret of the submitter whose job uses it. */
enum stray { STRAY_PLAIN = 0, STRAY_WITH_OWN_CONTENT = -1, STRAY_OF_A_PERSON = -2 };
/* Enters a copy that the ledger may lack, and unless it is NULL, a job that uses it. */
void store_enter_stray_copy(struct store *store, const struct copy_key *key, enum stray stray,
                            const char *job);
/* Gives `copies` in these clusters that are unused or out of date. */
void store_list_stale_copies(struct store *store, const struct string_list *clusters, store_done *done,
                             void *context);
/* Gives the ids of the jobs that use it as `keys`. */
void store_list_jobs_of_copy(struct store *store, const struct copy_key *key, store_done *done,
                             void *context);
