#include "base/payer.h"

#include "base/clock.h"

#include <string.h>
#include <uthash.h>

/* Work is paid off this many times as slowly as it was done, so a payer gets this part of one core. */
enum { PARTS = 5 };
/* A payer may be this far behind with that, and still not rest. */
#define CREDIT (SECOND * NANOS_A_MILLISECOND)
/* For this long after it has asked for time, a payer is taken to want more. */
#define INTEREST (10 * SECOND * NANOS_A_MILLISECOND)

struct payer {
    char *name;
    bool exempt;
    int64_t paid_off_at, asked_at;
    UT_hash_handle hh;
};

static struct payer *payers, *current;
static int64_t current_since;
/* These are the last two that asked for time with no debt, the later one first. */
static struct payer *modest[2];

struct payer *payer_get(const char *name, bool exempt)
{
    struct payer *payer;

    HASH_FIND_STR(payers, name, payer);
    if (!payer) {
        payer = xcalloc(1, sizeof *payer);
        payer->name = xstrdup(name);
        HASH_ADD_KEYPTR(hh, payers, payer->name, strlen(name), payer);
    }
    payer->exempt = exempt;
    return payer;
}

struct payer *payer_current(void)
{
    return current;
}

const char *payer_name(const struct payer *payer)
{
    return payer ? payer->name : "";
}

static bool has_rival(const struct payer *payer, int64_t now)
{
    const struct payer *rival = modest[modest[0] == payer];

    return rival && now < rival->asked_at + INTEREST;
}

void payer_charge(struct payer *payer, int64_t nanos)
{
    if (!payer || payer->exempt)
        return;
    int64_t now = clock_steady_nanos();

    payer->paid_off_at = max64(payer->paid_off_at, now) + nanos * PARTS;
    /* Time that nobody else wanted leaves next to no debt. */
    if (!has_rival(payer, now))
        payer->paid_off_at = min64(payer->paid_off_at, now + 2 * CREDIT);
}

struct payer *payer_switch(struct payer *payer)
{
    struct payer *before = current;

    if (payer == before)
        return before;
    int64_t now = clock_steady_nanos();
    payer_charge(before, now - current_since);
    current = payer;
    current_since = now;
    return before;
}

int64_t payer_rest(struct payer *payer)
{
    if (!payer)
        return 0;
    int64_t now = clock_steady_nanos(), debt = payer->paid_off_at - now;

    /* One that has only just rested is not modest, or two busy payers would hold each other back. */
    if (debt < CREDIT / 2) {
        modest[1] = modest[modest[0] == payer];
        modest[0] = payer;
        payer->asked_at = now;
    }
    return debt > CREDIT && has_rival(payer, now) ? (debt - CREDIT) / NANOS_A_MILLISECOND + 1 : 0;
}
