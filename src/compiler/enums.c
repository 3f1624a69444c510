/*
 * An enum is stored as the OID of its label, and ordered by the label's place in the declaration.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_enum.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compiler/native.h"

#define UNKNOWN_LABEL (-1)

static int
compare_places(const ListCell *a, const ListCell *b)
{
	float4 left = ((Form_pg_enum) lfirst(a))->enumsortorder;
	float4 right = ((Form_pg_enum) lfirst(b))->enumsortorder;

	return (left > right) - (left < right);
}

/* A step from each label's place to its word, in order. */
static HsStep *
list_labels(Oid type, int *count)
{
	CatCList *found = SearchSysCacheList1(ENUMTYPOIDNAME, ObjectIdGetDatum(getBaseType(type)));
	HsStep *steps = palloc0((found->n_members + 1) * sizeof(HsStep));
	List *labels = NIL;

	*count = found->n_members;
	for (int i = 0; i < *count; i++)
		labels = lappend(labels, GETSTRUCT(&found->members[i]->tuple));
	list_sort(labels, compare_places);
	for (int i = 0; i < *count; i++)
		steps[i] = (HsStep){i, (int32) ((Form_pg_enum) list_nth(labels, i))->oid};
	ReleaseSysCacheList(found);
	return steps;
}

bool
hs_ranks_enum(const HsCompiler *compiler, Oid type)
{
	return compiler->hopeful && type_is_enum(getBaseType(type));
}

/* A label may be newer than what this backend has heard of, so other words are rare values. */
HsNode
hs_enum_rank(HsCompiler *compiler, Oid type, HsNode word)
{
	int count;
	HsStep *labels = list_labels(type, &count);
	HsStep *steps = palloc((2 * count + 1) * sizeof(HsStep));
	int nsteps = 1;

	for (int i = 0; i < count; i++)
		labels[i] = (HsStep){labels[i].value, i};
	hs_sort_steps(labels, count);
	steps[0] = (HsStep){PG_INT64_MIN, UNKNOWN_LABEL};
	for (int i = 0; i < count; i++)
	{
		nsteps -= steps[nsteps - 1].start == labels[i].start;
		steps[nsteps++] = labels[i];
		steps[nsteps++] = (HsStep){labels[i].start + 1, UNKNOWN_LABEL};
	}
	return hs_assume_range(compiler, hs_emit_steps(&compiler->code, word, steps, nsteps), 0, count);
}

HsNode
hs_enum_at_rank(HsBuilder *code, Oid type, HsNode rank)
{
	int count;
	HsStep *labels = list_labels(type, &count);

	return hs_emit_steps(code, rank, labels, Max(count, 1));
}
