#include "base/loop/payer.h"

#include "base/clock.h"

#include <string.h>
#include <uthash.h>

/* Work is paid off this many times as slowly as it was done, so a payer gets this part of one core. */
enum { PARTS = 5 };
/* A user may have this part of a core even while their tenant must rest. */
enum { USER_PARTS = 50 };
/* A payer may be this far behind with that, and still not rest. */
#define CREDIT (SECOND * NANOS_A_MILLISECOND)
#define LARGEST_DEBT (30 * SECOND * NANOS_A_MILLISECOND)
/* For this long after it has asked for time, a payer is taken to want more. */
#define INTEREST (10 * SECOND * NANOS_A_MILLISECOND)

struct payer {
    char *name;
    struct payer *tenant; /* This is NULL for a tenant itself. */
    bool exempt;
    int64_t paid_off_at, asked_at;
    UT_hash_handle hh;
};

static struct payer *payers, *current;
static int64_t current_since;
/* These are the last two that asked for time with no debt, the later one first. */
static struct payer *modest[2];

static struct payer *find(const char *name)
{
    struct payer *payer;

    HASH_FIND_STR(payers, name, payer);
    if (!payer) {
        payer = xcalloc(1, sizeof *payer);
        payer->name = xstrdup(name);
        HASH_ADD_KEYPTR(hh, payers, payer->name, strlen(name), payer);
    }
    return payer;
}

struct payer *payer_get(const char *tenant, const char *user, bool exempt)
{
    autofree char *name = xasprintf("%s\n%s", tenant, user);
    struct payer *payer = find(name);

    if (!payer->tenant)
        payer->tenant = find(tenant);
    payer->exempt = exempt;
    return payer;
}

struct payer *payer_current(void)
{
    return current;
}

const char *payer_name(const struct payer *payer)
{
    return payer ? payer->tenant->name : "";
}

static bool has_rival(const struct payer *payer, int64_t now)
{
    const struct payer *rival = modest[modest[0] == payer];

    return rival && now < rival->asked_at + INTEREST;
}

static void add_debt(struct payer *payer, int64_t nanos, int64_t now, int64_t most)
{
    payer->paid_off_at = now + min64(max64(payer->paid_off_at - now, 0) + nanos, most);
}

void payer_charge(struct payer *payer, int64_t nanos)
{
    if (!payer || payer->exempt)
        return;
    int64_t now = clock_steady_nanos();

    /* Time that nobody else wanted leaves next to no debt. */
    int64_t most = has_rival(payer->tenant, now) ? LARGEST_DEBT : 2 * CREDIT;
    add_debt(payer->tenant, nanos * PARTS, now, most);
    add_debt(payer, nanos * USER_PARTS, now, most);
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
    struct payer *tenant = payer->tenant;
    int64_t now = clock_steady_nanos(), debt = min64(tenant->paid_off_at, payer->paid_off_at) - now;

    /* A payer that has only just rested is not modest, or two busy tenants would hold each other back. */
    if (tenant->paid_off_at - now < CREDIT / 2) {
        modest[1] = modest[modest[0] == tenant];
        modest[0] = tenant;
        tenant->asked_at = now;
    }
    return debt > CREDIT && has_rival(tenant, now) ? (debt - CREDIT) / NANOS_A_MILLISECOND + 1 : 0;
}
