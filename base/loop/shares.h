/* Something that tenants share, such as memory or slots. Whatever takes some of it is first charged to a
 * holder. Charges that do not fit wait, and the holder who has least goes first; if that one finds no room,
 * the holder who has most gives way. A charge also waits while the payer that asked for it must rest. All
 * this is for the loop's thread. */
#pragma once

#include "base/loop/loop.h"

struct shares;

/* Each is the most that may be held, or 0 for no limit. One charge alone may be larger. */
struct share_limits {
    int64_t total, tenant, user;
};

struct share_holder {
    const char *tenant;
    const char *user; /* A tenant's users take turns as tenants do. It may be NULL. */
};

struct charge {
    /* Set these before asking. */
    void (*start)(void *context);
    void (*give_way)(void *context); /* This must end the charge. With NULL, it never has to. */
    void *context;

    struct account *account; /* This is NULL unless the charge waits or is held. */
    struct payer *payer;
    int64_t amount;
    bool is_held;
    struct charge *prev, *next;
};

struct shares *shares_create(struct event_base *loop, struct share_limits limits);
/* Starts every charge that waits, whatever the limits. This is for when the loop has stopped. */
void shares_start_all(struct shares *shares);
/* No charge may be left. */
void shares_destroy(struct shares *shares);

/* Returns true if the charge is held at once. Else `start` is called once it is, from a turn of the loop that
 * does nothing else. */
bool shares_ask(struct shares *shares, struct share_holder holder, int64_t amount, struct charge *charge);
/* Asks for one, unless the charge has been asked for already, and returns whether it is held. If it has to
 * wait, `start` is called once it is. */
bool shares_keep_asking(struct shares *shares, struct share_holder holder, struct charge *charge,
                        void (*start)(void *context), void *context);
/* Asks for a charge that cannot wait, and so is not made if this returns false. Another may give way. */
bool shares_try(struct shares *shares, struct share_holder holder, int64_t amount, struct charge *charge);
/* Charges what is in use already, whatever the limits. */
void shares_take(struct shares *shares, struct share_holder holder, int64_t amount, struct charge *charge);
/* Gives a held charge its real size, whatever the limits. */
void charge_settle(struct charge *charge, int64_t amount);
/* Does nothing if the charge neither waits nor is held. */
void charge_end(struct charge *charge);

/* Returns what a tenant holds, or with NULL what all do. */
int64_t shares_held(const struct shares *shares, const char *tenant);
/* Returns the tenant that holds most, or NULL. The name lasts while it has a charge. */
const char *shares_greatest(const struct shares *shares);
