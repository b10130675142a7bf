/* Accounts form a tree: the whole, its tenants, and their users, who have the charges. */
#include "base/loop/shares.h"

#include "base/loop/payer.h"
#include "base/text.h"

#include <uthash.h>
#include <utlist.h>

struct account {
    struct shares *shares;
    struct account *parent, *children;
    char *name;
    int64_t held, limit;
    uint64_t last_turn;
    int waiting; /* This counts the charges below it too. */
    struct charge *line, *holding;
    UT_hash_handle hh;
};

struct shares {
    struct account whole;
    struct share_limits limits;
    struct timer *timer;
    uint64_t turns;
    bool is_short; /* The next charge waits for room in the whole, so no later one may pass it. */
};

static struct account *child_named(struct account *parent, const char *name, int64_t limit)
{
    struct account *child;

    HASH_FIND_STR(parent->children, name, child);
    if (child)
        return child;
    child = xcalloc(1, sizeof *child);
    *child = (struct account){parent->shares, parent, .name = xstrdup(name), .limit = limit};
    HASH_ADD_KEYPTR(hh, parent->children, child->name, strlen(name), child);
    return child;
}

static void prune(struct account *account)
{
    while (account->parent && !account->children && !account->line && !account->holding) {
        struct account *parent = account->parent;

        HASH_DEL(parent->children, account);
        free(account->name);
        free(account);
        account = parent;
    }
}

static void book(struct account *account, int64_t held, int waiting)
{
    for (; account; account = account->parent) {
        account->held += held;
        account->waiting += waiting;
    }
}

static void enter(struct shares *shares, struct share_holder holder, int64_t amount, struct charge *charge)
{
    struct account *tenant = child_named(&shares->whole, holder.tenant, shares->limits.tenant);

    charge->account = child_named(tenant, text_or(holder.user, ""), shares->limits.user);
    charge->payer = payer_current();
    charge->amount = amount;
    charge->is_held = false;
    DL_APPEND(charge->account->line, charge);
    book(charge->account, 0, 1);
}

static void hold(struct charge *charge)
{
    struct account *user = charge->account;

    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the charge is on this list */
    DL_DELETE(user->line, charge);
    DL_APPEND(user->holding, charge);
    charge->is_held = true;
    book(user, charge->amount, -1);
    user->last_turn = user->parent->last_turn = ++user->shares->turns;
}

static bool has_room(const struct account *account, int64_t amount)
{
    return !account->limit || !account->held || account->held + amount <= account->limit;
}

/* Returns the lowest account above the charge that has no room for it, or NULL. */
static const struct account *find_full(const struct charge *charge)
{
    const struct account *account = charge->account;

    while (account && has_room(account, charge->amount))
        account = account->parent;
    return account;
}

static struct account *greatest_child(const struct account *parent)
{
    struct account *greatest = parent->children;

    for (struct account *each = greatest; each; each = each->hh.next)
        greatest = each->held > greatest->held ? each : greatest;
    return greatest;
}

/* A holder gives way only to one that would still have less, so two never push each other out in turn. */
static struct charge *find_victim(const struct charge *charge, const struct account *full)
{
    const struct account *own = charge->account, *greatest = greatest_child(full);
    struct charge *victim;

    if (own->parent && own->parent->parent == full)
        own = own->parent;
    if (!greatest || greatest->held <= own->held + charge->amount)
        return NULL;
    DL_FOREACH(greatest->children ? greatest_child(greatest)->holding : greatest->holding, victim)
        if (victim->give_way)
            break;
    return victim;
}

static bool make_room(const struct charge *charge)
{
    for (const struct account *full; (full = find_full(charge));) {
        struct charge *victim = find_victim(charge, full);

        if (!victim)
            return false;
        victim->give_way(victim->context);
    }
    return true;
}

static bool goes_before(const struct account *account, const struct account *other)
{
    if (account->parent != other->parent)
        return goes_before(account->parent, other->parent);
    return account->held != other->held ? account->held < other->held : account->last_turn < other->last_turn;
}

/* Returns whether only the whole could lack room for the charge. */
static bool is_ready(struct shares *shares, const struct charge *charge)
{
    const struct account *full = find_full(charge);

    if (full && full->parent && !find_victim(charge, full))
        return false;
    int64_t rest = payer_rest(charge->payer);
    if (rest)
        timer_within(shares->timer, min64(rest, SECOND));
    return !rest;
}

static struct charge *next_in_turn(struct shares *shares)
{
    struct account *best = NULL;

    for (struct account *tenant = shares->whole.children; tenant; tenant = tenant->hh.next)
        for (struct account *user = tenant->waiting ? tenant->children : NULL; user; user = user->hh.next)
            if (user->line && (!best || goes_before(user, best)) && is_ready(shares, user->line))
                best = user;
    return best ? best->line : NULL;
}

static void advance(void *context)
{
    struct shares *shares = context;

    /* Charges that are asked for meanwhile wait for the next turn of the loop, so that this one ends. */
    for (int left = shares->whole.waiting; left; left--) {
        struct charge *charge = next_in_turn(shares);

        shares->is_short = charge && !make_room(charge);
        if (!charge || shares->is_short)
            return;
        hold(charge);
        ON_BEHALF_OF(charge->payer);
        charge->start(charge->context);
    }
}

static void wake(struct shares *shares)
{
    if (shares->whole.waiting)
        timer_within(shares->timer, 0);
    else
        shares->is_short = false;
}

struct shares *shares_create(struct event_base *loop, struct share_limits limits)
{
    struct shares *shares = xcalloc(1, sizeof *shares);

    *shares = (struct shares){{shares, .limit = limits.total}, limits, timer_new(loop, advance, shares)};
    return shares;
}

void shares_start_all(struct shares *shares)
{
    while (shares->whole.waiting) {
        struct account *account = &shares->whole;

        while (!account->line)
            for (account = account->children; !account->waiting;)
                account = account->hh.next;
        struct charge *charge = account->line;
        hold(charge);
        charge->start(charge->context);
    }
}

void shares_destroy(struct shares *shares)
{
    timer_free(shares->timer);
    free(shares);
}

bool shares_ask(struct shares *shares, struct share_holder holder, int64_t amount, struct charge *charge)
{
    enter(shares, holder, amount, charge);
    const struct account *full = find_full(charge);
    shares->is_short |= full == &shares->whole;
    if (charge->account->line == charge && !full && !shares->is_short && !payer_rest(charge->payer))
        hold(charge);
    else
        wake(shares);
    return charge->is_held;
}

bool shares_try(struct shares *shares, struct share_holder holder, int64_t amount, struct charge *charge)
{
    enter(shares, holder, amount, charge);
    bool fits = make_room(charge);
    (fits ? hold : charge_end)(charge);
    return fits;
}

void shares_take(struct shares *shares, struct share_holder holder, int64_t amount, struct charge *charge)
{
    enter(shares, holder, amount, charge);
    hold(charge);
}

void charge_settle(struct charge *charge, int64_t amount)
{
    book(charge->account, amount - charge->amount, 0);
    charge->amount = amount;
    wake(charge->account->shares);
}

void charge_end(struct charge *charge)
{
    struct account *user = charge->account;

    if (!user)
        return;
    struct charge **list = charge->is_held ? &user->holding : &user->line;
    DL_DELETE(*list, charge);
    book(user, charge->is_held ? -charge->amount : 0, charge->is_held ? 0 : -1);
    charge->account = NULL;
    charge->is_held = false;
    wake(user->shares);
    prune(user);
}

int64_t shares_held(const struct shares *shares, const char *tenant)
{
    const struct account *account = &shares->whole;

    if (tenant)
        HASH_FIND_STR(shares->whole.children, tenant, account);
    return account ? account->held : 0;
}

const char *shares_greatest(const struct shares *shares)
{
    const struct account *greatest = greatest_child(&shares->whole);

    return greatest && greatest->held ? greatest->name : NULL;
}

bool shares_keep_asking(struct shares *shares, struct share_holder holder, struct charge *charge,
                        void (*start)(void *context), void *context)
{
    if (charge->account)
        return charge->is_held;
    *charge = (struct charge){.start = start, .context = context};
    return shares_ask(shares, holder, 1, charge);
}
