/*
 * Hints live in the backend, until the table's file is replaced. A stale one costs only speed.
 */
#include "postgres.h"

#include "utils/hsearch.h"

#include "storage/hints.h"

typedef struct HintKey
{
	Oid relation;
	int32 attnum;
} HintKey;

typedef struct Hint
{
	HintKey key;
	Oid file;
	HsFormat format;
} Hint;

static HTAB *hints;

void
hs_hint_apply(Relation relation, AttrNumber attnum, HsFormat *format)
{
	HintKey key = {RelationGetRelid(relation), attnum};
	Hint *hint = hints ? hash_search(hints, &key, HASH_FIND, NULL) : NULL;

	if (hint && hint->file == relation->rd_rel->relfilenode)
		hs_format_merge(format, hint->format);
}

void
hs_hint_learn(Relation relation, AttrNumber attnum, HsFormat needed)
{
	HintKey key = {RelationGetRelid(relation), attnum};
	HASHCTL options = {.keysize = sizeof(HintKey), .entrysize = sizeof(Hint)};

	hs_hint_apply(relation, attnum, &needed);
	if (hints == NULL)
		hints = hash_create("hybrid_sched format hints", 64, &options, HASH_ELEM | HASH_BLOBS);
	*(Hint *) hash_search(hints, &key, HASH_ENTER, NULL) =
		(Hint){key, relation->rd_rel->relfilenode, needed};
}
