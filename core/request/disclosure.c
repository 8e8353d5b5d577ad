#include "core/request/disclosure.h"

#include "base/bits.h"
#include "base/text.h"
#include "core/discover/names.h"
#include "core/erase/wording.h"
#include "core/ports/id.h"
#include "core/ports/pointer.h"
#include "core/ports/store_calls.h"

#include <string.h>

enum { NO_ID = 0 };

/* A row that has children. Ids are numbered from 1, for each `via` target apart. */
struct parent_row {
    size_t own_id; /* by which it was found; NO_ID if by a key */
    size_t childs_id;
    bool others;
};

struct accounts {
    const struct column *key; /* if the table is known to list the kind's accounts */
    bool likely;
};

struct disclosure {
    const struct table_targets *targets;
    const struct batch *batch;
    disclosure_visitor *visit;
    void *context;
    struct accounts *accounts; /* by target */
    bool *shares_ids; /* likewise: a row that is not the subject's may have one of its ids too */
    struct set ids;
    struct bits others_ids; /* that a row of someone else has */
    struct parent_row *parents;
    size_t parent_count;
    struct arena arena;
};

static const struct column *referred_key(const struct schema *schema,
                                         const struct table_target *keyed,
                                         const struct table *table)
{
    for (size_t i = 0; i < keyed->table->foreign_key_count; i++) {
        const struct foreign_key *key = &keyed->table->foreign_keys[i];

        if (key->parent && schema_related(key->parent, table) && key->column_count == 1
            && table_target_refers_by(schema, keyed, key))
            return schema_column(schema, table, key->parent_columns[0]);
    }
    return NULL;
}

/* A truth behind a gateway or a view shows only in the names. */
static bool looks_like_accounts(const struct table *table, const struct subject_kind *kind,
                                struct arena *arena)
{
    static const char *const usual[] = {"user",   "account",  "profile", "person",
                                        "member", "customer", NULL};
    const char *truth = json_string(kind->truth.json, "table");
    const char *name = name_singular(table->name, arena);
    bool likely = text_index(usual, name) >= 0 || text_equal(name, name_singular(kind->name, arena))
                  || (truth && text_equal(name, name_subject_of(truth, arena)));

    for (size_t i = 0; i < table->column_count; i++)
        likely |= strstr(name_words(table->columns[i].name, arena), "password") != NULL;
    return likely;
}

static struct accounts accounts_in(struct disclosure *disclosure, const struct table_target *target)
{
    const struct table *table = target->table;
    const struct schema *schema = disclosure->targets->schema;
    const struct subject_kind *kind = disclosure->batch->subjects[0].kind;
    struct accounts accounts = {target->accounts[kind->number],
                                looks_like_accounts(table, kind, &disclosure->arena)};

    FOR_EACH_TARGET (keyed, disclosure->targets)
        if (!accounts.key && target_has_keys(keyed->target) && keyed->target->kind == kind)
            accounts.key = referred_key(schema, keyed, table);
    return accounts;
}

/* What a row's mentions say, taken together. */
struct row_owners {
    bool account;  /* found by the key of its account */
    bool owned;    /* found by a key, and not as a mere link */
    bool linked;   /* found by a key that is only unlinked */
    bool followed; /* found through a parent whose children are all the subject's */
    bool included; /* or through one that has others' too */
    bool other_key;
    bool other_parent;
    bool own_value; /* of a follower */
    bool other_value;
};

/* An assignee who becomes a ghost user is no more the owner than one who becomes NULL. */
static bool only_links(const struct table_target *target)
{
    SCOPED(arena) arena = {0};
    const char *referent = name_referent(target->column->name, &arena);

    return target->target->action == ACTION_UNLINK || target_has_list(target->target)
           || (target->target->action == ACTION_ANONYMIZE && target->change_count == 1 && referent
               && name_is_mention(referent));
}

static void note_key(struct row_owners *owners, const struct disclosure *disclosure,
                     const struct mention *mention)
{
    const struct target *target = mention->target->target;
    const struct column *account = disclosure->accounts[target->index].key;
    const struct column *column = mention->target->column;
    size_t place = 0;
    struct key key;

    if (target->kind != disclosure->batch->subjects[0].kind)
        return;
    if (!batch_find(disclosure->batch, target->kind, mention->value, &place)) {
        owners->other_key |=
            key_parse(target->kind->key_type, mention->value, &key, NULL) != KEY_NOBODY;
        return;
    }
    if (!mention->covered || target->review)
        return;
    owners->account |=
        column == account || (!account && column->unique && target->action != ACTION_UNLINK);
    *(only_links(mention->target) ? &owners->linked : &owners->owned) = true;
}

static bool is_others(const struct disclosure *disclosure, const struct exported_row *row,
                      bool *by_key)
{
    const struct accounts *accounts = &disclosure->accounts[row->target->index];
    struct row_owners owners = {0};

    FOR_EACH_MENTION (mention, row->facts) {
        const struct target *target = mention->target->target;

        if (target->pointer && mention->covered)
            *(mention->matched ? &owners.own_value : &owners.other_value) = true;
        if (target_has_keys(target))
            note_key(&owners, disclosure, mention);
        else if (!mention->matched || target->review || disclosure->shares_ids[target->index])
            owners.other_parent |= mention->covered;
        else
            *(target->includes_others || target->action == ACTION_UNLINK ? &owners.included
                                                                         : &owners.followed) = true;
    }
    *by_key = owners.account || owners.owned || owners.linked;
    if (accounts->key || owners.account)
        return !owners.account;
    if (owners.owned)
        return false;
    if (owners.other_key || (owners.other_value && !owners.own_value)
        || !(owners.linked || owners.followed || owners.included))
        return true;
    return !owners.followed && (accounts->likely || (!owners.linked && owners.other_parent));
}

static size_t number_id(struct disclosure *disclosure, const struct target *target, struct value id)
{
    SCOPED(buffer) name = {0};

    buffer_printf(&name, "%zu ", target->index);
    id_fold(&name, (struct values){&id, 1});
    return set_add(&disclosure->ids, name.bytes, name.size) + 1;
}

static size_t own_id(struct disclosure *disclosure, const struct exported_row *row, bool by_key)
{
    FOR_EACH_MENTION (mention, row->facts)
        if (!by_key && mention->matched && mention->target->target == row->target)
            return number_id(disclosure, row->target, mention->value);
    return NO_ID;
}

static void note_parent(void *context, const struct exported_row *row)
{
    struct disclosure *disclosure = context;
    bool by_key = false;
    const bool others = is_others(disclosure, row, &by_key);

    FOR_EACH_TARGET (child, disclosure->targets) {
        const struct value id = row->ids[child->target->index];

        if (id.type != VALUE_NULL)
            *ARENA_PUSH(&disclosure->arena, disclosure->parents, disclosure->parent_count) =
                (struct parent_row){own_id(disclosure, row, by_key),
                                    number_id(disclosure, child->target, id), others};
    }
}

static void mark_others_ids(struct disclosure *disclosure)
{
    for (bool grew = true; grew;) {
        grew = false;
        for (const struct parent_row *parent = disclosure->parents;
             parent < disclosure->parents + disclosure->parent_count; parent++) {
            if (bits_has(&disclosure->others_ids, parent->childs_id)
                || !(parent->others || bits_has(&disclosure->others_ids, parent->own_id)))
                continue;
            bits_add(&disclosure->others_ids, parent->childs_id);
            grew = true;
        }
    }
}

static void disclose(void *context, const struct exported_row *row)
{
    struct disclosure *disclosure = context;
    bool by_key = false;
    const bool whole =
        row->facts ? !is_others(disclosure, row, &by_key)
                         && !bits_has(&disclosure->others_ids, own_id(disclosure, row, by_key))
                   : !disclosure->shares_ids[row->target->index];
    const cJSON *mention = row->mention ? row->mention : &(cJSON){.type = cJSON_Object};

    if (row->target->action != ACTION_LOOKUP)
        disclosure->visit(disclosure->context, row->target, whole ? row->row : mention, whole);
}

/* Whose each parent row is cannot be seen from here, so any that may be another's is enough. */
static bool may_follow_others(const struct batch_findings *findings, const struct target *follower)
{
    const struct catalog *catalog = follower->store->catalog;
    SCOPED(bits) ancestors = {0};
    bool may = findings->parents_in_doubt || follower->review;

    target_add_ancestors(follower, &ancestors);
    for (const struct store_config *store = catalog->stores;
         store < catalog->stores + catalog->store_count; store++)
        for (const struct target *target = store->targets;
             target < store->targets + store->target_count; target++)
            may |= bits_has(&ancestors, target->number)
                   && (target->includes_others || target->action == ACTION_UNLINK
                       || target_has_list(target));
    return may;
}

bool disclosure_export(struct store *store, const struct batch_findings *findings,
                       const struct plan *plan, disclosure_visitor *visit, void *context,
                       struct error *err)
{
    const struct batch *batch = findings->batch;
    struct disclosure disclosure = {store->targets, batch, visit, .context = context};
    bool has_children = false;

    disclosure.accounts =
        ARENA_NEW(&disclosure.arena, struct accounts, batch->config->target_count);
    disclosure.shares_ids = ARENA_NEW(&disclosure.arena, bool, batch->config->target_count);
    for (size_t i = 0; i < findings->wording_count; i++)
        if (findings->wordings[i].harm == HARM_SHARED_ID)
            disclosure.shares_ids[findings->wordings[i].target->target->index] = true;
    for (size_t i = 0; i < batch->config->target_count; i++)
        if (batch->config->targets[i].pointer)
            disclosure.shares_ids[i] = may_follow_others(findings, &batch->config->targets[i]);
    for (size_t i = 0; store->targets && i < store->targets->count; i++) {
        disclosure.accounts[i] = accounts_in(&disclosure, &store->targets->items[i]);
        has_children |= plan->parent_ids[i].count > 0;
    }
    bool ok = !has_children || store_export(store, batch, plan, note_parent, &disclosure, err);
    mark_others_ids(&disclosure);
    ok = ok && store_export(store, batch, plan, disclose, &disclosure, err);
    set_free(&disclosure.ids);
    bits_free(&disclosure.others_ids);
    arena_free(&disclosure.arena);
    return ok;
}
