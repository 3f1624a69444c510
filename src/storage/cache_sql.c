/*
 * The view hybrid_sched.cache, cache_load() and cache_drop(); and forgetting what is dropped.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/objectaccess.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_database_d.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/array.h"

#include "compat.h"
#include "monitor/rows.h"
#include "monitor/trial.h"
#include "storage/cache_private.h"

#define COLUMNS_PER_QUERY 32

static object_access_hook_type previous_access_hook;

/* Only to free memory early: no key would match these again. */
static void
forget_dropped(ObjectAccessType access, Oid catalog, Oid object, int column, void *arg)
{
	if (previous_access_hook)
		previous_access_hook(access, catalog, object, column, arg);
	if (catalog == RelationRelationId && (access == OAT_DROP || access == OAT_TRUNCATE) &&
		column == 0)
		hs_cache_forget(MyDatabaseId, object);
	else if (catalog == DatabaseRelationId && access == OAT_DROP)
		hs_cache_forget(object, InvalidOid);
}

void
hs_cache_watch_drops(void)
{
	previous_access_hook = object_access_hook;
	object_access_hook = forget_dropped;
}

/* Changed pages that no scan has met yet. It reads nothing, so it misses those not in memory. */
static int64
count_newly_stale_pages(const HsCacheKey *key)
{
	int64 count = 0;

	for (int number = 0, nslots = 1; number < nslots; number++)
	{
		CHECK_FOR_INTERRUPTS();
		LWLockAcquire(hs_cache->lock, LW_SHARED);

		HsCachedTable *table = hs_find_table(key);

		nslots = table ? table->nslots : 0;

		HsCachedSegment *segment = number < nslots ? table->slots[number].segment : NULL;
		BufferTag tag = key->file;

		for (int i = 0; segment && i < segment->npages; i++)
		{
			HsCachedPage *page = &segment->pages[i];
			uint64 version;

			tag.blockNum = (BlockNumber) (hs_segment_start(number) + i);
			count += hs_has_page(&segment->validity.live, i) &&
					 hs_page_peek_version(&tag, &page->buffer, &version) &&
					 version != page->version;
		}
		LWLockRelease(hs_cache->lock);
	}
	return count;
}

/* A copy of the table's totals, or NULL if it holds nothing. */
static HsCachedTable *
copy_totals(const HsCacheKey *key, double *device_bytes)
{
	HsCachedTable *copy = palloc(hs_table_size(MaxHeapAttributeNumber));

	LWLockAcquire(hs_cache->lock, LW_SHARED);

	HsCachedTable *table = hs_find_table(key);
	bool holds_any = table && table->bytes > 0;

	if (holds_any)
		memcpy(copy, table, hs_table_size(table->nattributes));
	for (int index = 0; holds_any && index < table->nattributes; index++)
		*device_bytes += (double) table->columns[index].bytes * hs_share_on_device(table, index);
	LWLockRelease(hs_cache->lock);
	if (holds_any)
		return copy;
	pfree(copy);
	return NULL;
}

static void
put_table(FunctionCallInfo fcinfo, const HsCacheKey *key)
{
	double device_bytes = 0;
	HsCachedTable *table = copy_totals(key, &device_bytes);
	Datum attnums[MaxHeapAttributeNumber];
	int count = 0;
	HsRow row = {0};

	if (table == NULL)
		return;
	for (int index = 0; index < table->nattributes; index++)
		if (table->columns[index].bytes > 0)
			attnums[count++] = Int16GetDatum((int16) (index + 1));
	hs_row_add(&row, ObjectIdGetDatum(key->database), false);
	hs_row_add(&row, ObjectIdGetDatum(key->relation), false);
	hs_row_add(&row, ObjectIdGetDatum(hs_tag_file(&key->file)), false);
	hs_row_add(&row,
			   PointerGetDatum(construct_array(attnums, count, INT2OID, 2, true, TYPALIGN_SHORT)),
			   false);
	hs_row_int(&row, table->rows);
	hs_row_int(&row, table->pages);
	hs_row_int(&row,
			   Min(table->pages, table->pages - table->live_pages + count_newly_stale_pages(key)));
	hs_row_int(&row, table->bytes);
	hs_row_int(&row, (int64) device_bytes);
	hs_row_int(&row, (int64) pg_atomic_read_u64(&table->scans));
	hs_row_int(&row, table->fills);
	hs_rows_put(fcinfo, &row);
	pfree(table);
}

PG_FUNCTION_INFO_V1(hs_cached_tables);

Datum
hs_cached_tables(PG_FUNCTION_ARGS)
{
	dlist_iter iterator;
	int64 count = 0;

	hs_rows_begin(fcinfo);
	if (hs_cache == NULL)
		return (Datum) 0;
	LWLockAcquire(hs_cache->lock, LW_SHARED);

	HsCacheKey *keys = palloc_extended(hs_cache->ntables * sizeof(HsCacheKey), MCXT_ALLOC_HUGE);

	dlist_foreach(iterator, &hs_cache->tables)
		keys[count++] = dlist_container(HsCachedTable, in_cache, iterator.cur)->key;
	LWLockRelease(hs_cache->lock);
	for (int64 i = 0; i < count; i++)
		put_table(fcinfo, &keys[i]);
	return (Datum) 0;
}

/* Locks a table and its partitions or children, if the user may read some column of it. */
static List *
lock_family(Oid relation)
{
	hs_require_preload();
	if (pg_class_aclcheck(relation, GetUserId(), ACL_SELECT) != ACLCHECK_OK &&
		pg_attribute_aclcheck_all(relation, GetUserId(), ACL_SELECT, ACLMASK_ANY) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, get_relkind_objtype(get_rel_relkind(relation)),
					   get_rel_name(relation));
	table_close(table_open(relation, AccessShareLock), NoLock);
	return find_all_inheritors(relation, AccessShareLock, NULL);
}

static void
check_cacheable(Relation relation)
{
	const char *objection = hs_cache_objection(relation);

	if (objection == NULL && IsolationIsSerializable())
		objection = "Serializable transactions do not use the cache.";
	if (objection)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot load \"%s\" into the column cache", RelationGetRelationName(relation)),
			errdetail_internal("%s", objection));
}

/* The names in the array, or all the relation's if it is NULL. */
static List *
column_names(Relation relation, ArrayType *array)
{
	List *names = NIL;
	Datum name;
	bool is_null;

	for (int i = 0; array == NULL && i < RelationGetNumberOfAttributes(relation); i++)
		if (!TupleDescAttr(RelationGetDescr(relation), i)->attisdropped)
			names = lappend(names, NameStr(TupleDescAttr(RelationGetDescr(relation), i)->attname));
	for (ArrayIterator iterator = array ? array_create_iterator(array, 0, NULL) : NULL;
		 iterator && array_iterate(iterator, &name, &is_null);)
	{
		if (is_null)
			ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("column names must not be null"));
		names = lappend(names, TextDatumGetCString(name));
		if (get_attnum(RelationGetRelid(relation), llast(names)) <= 0)
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
					errmsg("column \"%s\" of relation \"%s\" does not exist", (char *) llast(names),
						   RelationGetRelationName(relation)));
	}
	return names;
}

typedef struct Load
{
	Relation relation;
	List *names;
} Load;

/* Queries do the loading, so that the user's rights are checked as for any other. */
static void
run_loading_queries(void *arg)
{
	const Load *load = arg;
	int first = 0;

	do
	{
		StringInfoData query;

		initStringInfo(&query);
		appendStringInfoString(&query, "SELECT pg_catalog.count(*)");
		for (int i = first; i < Min(first + COLUMNS_PER_QUERY, list_length(load->names)); i++)
			appendStringInfo(&query, ", pg_catalog.count(%s)",
							 quote_identifier(list_nth(load->names, i)));
		appendStringInfo(
			&query, " FROM %s",
			quote_qualified_identifier(get_namespace_name(RelationGetNamespace(load->relation)),
									   RelationGetRelationName(load->relation)));

		SPIPlanPtr plan = SPI_prepare(query.data, 0, NULL);

		/* The second run refills the segments that the first found stale. */
		hs_trial_run(plan, HS_CPU);
		hs_trial_run(plan, HS_CPU);
	} while ((first += COLUMNS_PER_QUERY) < list_length(load->names));
}

/* Adds the table's pages, and those of them that are cached with all the columns. */
static void
count_loaded_pages(Oid table, List *names, int64 *pages, int64 *loaded)
{
	Relation relation = table_open(table, NoLock);
	AttrNumber *attnums = palloc(list_length(names) * sizeof(AttrNumber));
	double bytes = 0;
	HsCacheKey key;
	ListCell *cell;

	foreach(cell, names)
		attnums[foreach_current_index(cell)] = get_attnum(table, lfirst(cell));
	if (RELKIND_HAS_STORAGE(relation->rd_rel->relkind))
		*pages += RelationGetNumberOfBlocks(relation);
	if (RELKIND_HAS_STORAGE(relation->rd_rel->relkind) && hs_cache_key(relation, &key))
		*loaded += hs_cache_coverage(&key, attnums, list_length(names), &bytes);
	pfree(attnums);
	table_close(relation, NoLock);
}

PG_FUNCTION_INFO_V1(hs_cache_load);

Datum
hs_cache_load(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();

	List *family = lock_family(PG_GETARG_OID(0));
	Relation relation = table_open(PG_GETARG_OID(0), NoLock);
	Load load = {relation,
				 column_names(relation, PG_ARGISNULL(1) ? NULL : PG_GETARG_ARRAYTYPE_P(1))};
	HsTrial trial = {0};
	int64 pages = 0;
	int64 loaded = 0;
	ListCell *cell;

	check_cacheable(relation);
	hs_cache_begin_load();
	PG_TRY();
	{
		hs_in_trial(&trial, run_loading_queries, &load);
	}
	PG_FINALLY();
	{
		hs_cache_is_loading = false;
	}
	PG_END_TRY();

	foreach(cell, family)
		count_loaded_pages(lfirst_oid(cell), load.names, &pages, &loaded);
	if (loaded < pages)
		ereport(NOTICE,
				errmsg("loaded %lld of the %lld pages of \"%s\"", (long long) loaded,
					   (long long) pages, RelationGetRelationName(relation)),
				errdetail("The others do not fit in \"hybrid_sched.cache_size\", hold very large "
						  "values, or have changes that some transaction does not see yet."));
	table_close(relation, NoLock);
	PG_RETURN_INT64(loaded);
}

PG_FUNCTION_INFO_V1(hs_cache_drop);

Datum
hs_cache_drop(PG_FUNCTION_ARGS)
{
	List *family = lock_family(PG_GETARG_OID(0));
	int64 bytes = 0;
	ListCell *cell;

	foreach(cell, family)
		bytes += hs_cache_forget(MyDatabaseId, lfirst_oid(cell));
	PG_RETURN_INT64(bytes);
}
