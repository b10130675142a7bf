/* The process's time is shared. At any moment the loop works for one payer, or for none, and whatever it
 * hands to a thread or leaves waiting for a lock goes on as that payer's. While others ask for time too, a
 * tenant that has had more than its part must rest, but for those of its users who have had little. All this
 * is for the loop's thread. */
#pragma once

#include "base/mem.h"

struct payer;

/* Returns the payer for one user of a tenant, which lasts as long as the process. One that is `exempt` never
 * rests. */
struct payer *payer_get(const char *tenant, const char *user, bool exempt);
/* All the functions below take NULL, which stands for the process's own work. */
struct payer *payer_current(void);
/* Returns its tenant's name. */
const char *payer_name(const struct payer *payer);
/* Charges the present payer for the loop's time so far, and returns it. */
struct payer *payer_switch(struct payer *payer);
void payer_charge(struct payer *payer, int64_t nanos);
/* Returns for how many milliseconds the payer's next piece of work must wait. */
int64_t payer_rest(struct payer *payer);

static inline void payer_switch_back(struct payer **before)
{
    payer_switch(*before);
}

/* The rest of the block is that payer's work. */
#define ON_BEHALF_OF(whom) CLEANUP(payer_switch_back) struct payer *payer_before = payer_switch(whom)
