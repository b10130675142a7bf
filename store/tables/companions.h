/* This has the companions, and the ledger of their copies in clusters. The rules of store.h apply. */
#pragma once

#include "store/store.h"

struct companion_row {
    const char *namespace, *kind, *name;
    const char *body; /* The body is JSON, and a Secret's is sealed. */
    json_t *facts;    /* The `size` among the facts is what the companion is charged. */
    bool temporary;   /* A temporary companion goes when no job holds it. */
    int64_t version, born, created_at;
    const char *home; /* At a start, a claim has the cluster that it was first made in. */
    /* A claim, a Service or an account that is read by name comes with one unfinished job that uses it. A
     * claim also comes with one such job that is not of its own Helm release. */
    const char *used_by, *used_outside_release;
    /* Any companion that is read by name comes with one unfinished job that has an edition of it. */
    const char *kept_by;
};

/* The way in which a companion changes decides which jobs keep what it has held as an edition. */
struct companion_change {
    enum { CHANGE_EDIT, CHANGE_REPLACE, CHANGE_REMOVE } how; /* A replacement comes with other jobs. */
    /* Other people's jobs keep what they brought. With NULL, an edit reaches those too. */
    const char *editor;
};

struct copy_key {
    const char *cluster, *namespace, *kind, *name;
};

struct copy_row {
    const char *cluster, *namespace, *kind, *name; /* Only the rows of a list have these. */
    const char *source;                            /* This is the name of the copy's companion. */
    const char *uid;                               /* The UID is NULL until the copy is known to exist. */
    int64_t edition, version, checked_at;
    /* The wanted version and the body are those of the copy's companion or edition. The version is 0 if there
     * is neither. */
    int64_t wanted_version;
    const char *body;
    bool used;
    bool is_outlived; /* The copy cannot change, and its companion has been deleted and made again. */
};

/* This blocks. Only definitions have their bodies. */
bool store_load_companions(struct store *store, void (*visit)(void *context, const struct companion_row *row),
                           void *context, struct error *error);
/* Gives `companions` of the filter's `resource`, which is a kind, in order of namespace and name, and the
 * store's `version`. */
void store_list_companions(struct store *store, const struct object_filter *filter, store_done *done,
                           void *context);
/* Gives all the filter's `companions`, in order of version. Only those that have changed `after` the filter's
 * version have facts and bodies, and of those only the first if there are `more`. */
void store_list_companion_changes(struct store *store, const struct object_filter *filter, store_done *done,
                                  void *context);
/* Gives the companion as the one of `companions`, without its body. A row that has no body removes its
 * companion, which is then given only if editions of it stay, with the facts `kept` and `owner`. A start
 * loads such rows too. */
void store_save_companion(struct store *store, const struct companion_row *row,
                          struct companion_change change, const struct audit_record *audit, store_done *done,
                          void *context);
/* Removes the editions and the temporary companions that no job holds. Gives as `companions` those of which
 * nothing is left. */
void store_purge_companions(struct store *store, store_done *done, void *context);

/* A job uses a copy of the companion `source` while it is placed in that cluster, and in any case up to the
 * moment `until`. */
struct copy_use {
    const char *job, *source;
    int64_t until;
};

/* Gives the copy as the one of `copies`, in order with the writes. If the use has a job, the use is first
 * noted. The answer is STORE_NAME_TAKEN if the copy must go on holding other content, and `version` is then
 * the job's. */
void store_find_copy(struct store *store, const struct copy_key *key, const struct copy_use *use,
                     store_done *done, void *context);
/* With no `uid`, the copy is removed from the ledger. */
void store_save_copy(struct store *store, const struct copy_key *key, const char *uid, int64_t version,
                     store_done *done, void *context);
/* The ledger has these as the copy's edition. Nothing is written over either of the last two, and the last is
 * a personal Secret of the submitter whose job uses it. */
enum stray { STRAY_PLAIN = 0, STRAY_WITH_OWN_CONTENT = -1, STRAY_OF_A_PERSON = -2 };
/* Enters a copy that the ledger may lack, and the `job` that uses it unless that is NULL. */
void store_enter_stray_copy(struct store *store, const struct copy_key *key, enum stray stray,
                            const char *job);
/* Gives `copies` in these clusters that are unused or out of date. */
void store_list_stale_copies(struct store *store, const struct string_list *clusters, store_done *done,
                             void *context);
/* Gives as `keys` the ids of the jobs that use the copy. */
void store_list_jobs_of_copy(struct store *store, const struct copy_key *key, store_done *done,
                             void *context);
