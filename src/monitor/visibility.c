/*
 * How much of a table VACUUM has yet to reach, for diagnose(). The catalog's figure is as old as
 * the last VACUUM or ANALYZE.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/visibilitymap.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/rel.h"

#include "monitor/rows.h"

PG_FUNCTION_INFO_V1(hs_visible_pages);

/* No row for a table that is locked, gone or temporary: a diagnosis should not wait. */
Datum
hs_visible_pages(PG_FUNCTION_ARGS)
{
	Oid table = PG_GETARG_OID(0);

	hs_rows_begin(fcinfo);
	if (!ConditionalLockRelationOid(table, AccessShareLock))
		return (Datum) 0;

	Relation relation = try_relation_open(table, NoLock);

	if (relation && RELKIND_HAS_TABLE_AM(relation->rd_rel->relkind) &&
		RelationIsPermanent(relation))
	{
		BlockNumber visible;
		HsRow row = {0};

		visibilitymap_count(relation, &visible, NULL);
		hs_row_int(&row, RelationGetNumberOfBlocks(relation));
		hs_row_int(&row, visible);
		hs_rows_put(fcinfo, &row);
	}
	if (relation)
		relation_close(relation, NoLock);
	UnlockRelationOid(table, AccessShareLock);
	return (Datum) 0;
}
