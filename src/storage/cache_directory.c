/*
 * The cache's tables, their segments and those segments' columns, with the totals kept of each.
 */
#include "postgres.h"

#include "common/hashfn.h"

#include "gpu/client.h"
#include "storage/cache_private.h"

#define SAMPLED_SEGMENTS 4

static dlist_head *
bucket_of(Oid database, Oid relation)
{
	return &hs_cache->buckets[murmurhash32(hash_combine(database, relation)) % HS_CACHE_BUCKETS];
}

HsCachedTable *
hs_find_relation(Oid database, Oid relation)
{
	dlist_iter iterator;

	dlist_foreach(iterator, bucket_of(database, relation))
	{
		HsCachedTable *table = dlist_container(HsCachedTable, in_bucket, iterator.cur);

		if (table->key.relation == relation && table->key.database == database)
			return table;
	}
	return NULL;
}

HsCachedTable *
hs_find_table(const HsCacheKey *key)
{
	HsCachedTable *table = hs_find_relation(key->database, key->relation);

	return table && memcmp(&table->key, key, sizeof(HsCacheKey)) == 0 ? table : NULL;
}

HsCachedTable *
hs_enter_table(const HsCacheScan *scan)
{
	HsCachedTable *table = hs_find_relation(scan->key.database, scan->key.relation);
	size_t size = hs_table_size(scan->nattributes);

	if (table && table == hs_find_table(&scan->key))
		return table;
	if (table)
		hs_remove_table(table);
	table = hs_cache_make_room(scan, size);
	if (table == NULL)
		return NULL;
	memset(table, 0, size);
	table->key = scan->key;
	table->nattributes = scan->nattributes;
	pg_atomic_init_u64(&table->scans, 0);
	dlist_push_head(bucket_of(scan->key.database, scan->key.relation), &table->in_bucket);
	dlist_push_tail(&hs_cache->tables, &table->in_cache);
	hs_cache->ntables++;
	return table;
}

void
hs_remove_table(HsCachedTable *table)
{
	for (int number = 0; number < table->nslots; number++)
		hs_remove_segment(table, number);
	dlist_delete(&table->in_bucket);
	dlist_delete(&table->in_cache);
	hs_cache->ntables--;
	hs_cache_free(table->slots);
	hs_cache_free(table);
}

/* These two add to the totals if `sign` is 1, and take from them if it is -1. */
static void
count_column(HsCachedTable *table, const HsCachedSegment *segment, int index, int64 sign)
{
	int64 bytes = sign * (int64) hs_cache_size_of(segment->columns[index]);

	table->columns[index].pages += sign * segment->npages;
	table->columns[index].bytes += bytes;
	table->bytes += bytes;
}

static void
count_segment(HsCachedTable *table, const HsCachedSegment *segment, int64 sign)
{
	table->rows += sign * segment->rows;
	table->pages += sign * segment->npages;
	table->live_pages += sign * hs_count_pages(&segment->validity.live);
	table->bytes += sign * (int64) hs_cache_size_of(segment);
	for (int index = 0; index < segment->nattributes; index++)
		if (segment->columns[index])
			count_column(table, segment, index, sign);
}

void
hs_list_segment(HsCachedTable *table, int number, HsCachedSegment *segment)
{
	hs_remove_segment(table, number);
	pg_atomic_fetch_add_u32(&segment->references, 1);
	table->slots[number].segment = segment;
	count_segment(table, segment, 1);
}

void
hs_remove_segment(HsCachedTable *table, int number)
{
	HsCachedSegment *segment = table->slots[number].segment;

	if (segment == NULL)
		return;
	table->slots[number].segment = NULL;
	count_segment(table, segment, -1);
	if (pg_atomic_sub_fetch_u32(&segment->references, 1) == 0)
		hs_free_segment(segment);
}

void
hs_free_segment(HsCachedSegment *segment)
{
	for (int index = 0; index < segment->nattributes; index++)
		hs_cache_free(segment->columns[index]);
	hs_cache_free(segment);
}

void
hs_add_column(HsCachedTable *table, HsCachedSegment *segment, int index, HsChunk *chunks)
{
	segment->columns[index] = chunks;
	count_column(table, segment, index, 1);
}

/* A pinned segment must keep its columns, so it goes whole, once it is let go. */
void
hs_remove_column(HsCachedTable *table, int number, int index)
{
	HsCachedSegment *segment = table->slots[number].segment;

	if (segment == NULL || segment->columns[index] == NULL)
		return;
	if (pg_atomic_read_u32(&segment->references) > 1)
	{
		hs_remove_segment(table, number);
		return;
	}
	count_column(table, segment, index, -1);
	hs_cache_free(segment->columns[index]);
	segment->columns[index] = NULL;
}

double
hs_share_on_device(const HsCachedTable *table, int index)
{
	int64 segments = HS_DIVIDE_UP(table->columns[index].pages, HS_SEGMENT_PAGES);
	int samples = hs_gpu_is_ready() ? (int) Min(segments, SAMPLED_SEGMENTS) : 0;
	int held = 0;

	for (int i = 0; i < samples; i++)
	{
		const HsCachedSegment *segment = table->slots[segments * i / samples].segment;

		held +=
			segment && segment->columns[index] && hs_gpu_holds(segment->columns[index]->identity);
	}
	return (double) held / Max(samples, 1);
}
