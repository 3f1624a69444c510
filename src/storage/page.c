/*
 * Visibility, by the same steps as a sequential scan takes for a page.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "storage/predicate.h"

#include "storage/page.h"

void
hs_copy_visible_page(Relation relation, BlockNumber block, Snapshot snapshot,
					 BufferAccessStrategy strategy, char *copy)
{
	Buffer buffer = ReadBufferExtended(relation, MAIN_FORKNUM, block, RBM_NORMAL, strategy);
	Page page = BufferGetPage(buffer);

	heap_page_prune_opt(relation, buffer);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	memcpy(copy, page, BLCKSZ);

	/* A standby's snapshots can be older than the flag, which is set by the primary's horizon. */
	bool all_visible = PageIsAllVisible(page) && !snapshot->takenDuringRecovery;
	bool serializable = CheckForSerializableConflictOutNeeded(relation, snapshot);
	OffsetNumber last = all_visible && !serializable ? 0 : PageGetMaxOffsetNumber(page);

	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		ItemId line = PageGetItemId(page, offset);
		HeapTupleData tuple = {.t_tableOid = RelationGetRelid(relation)};

		if (!ItemIdIsNormal(line))
			continue;
		tuple.t_data = (HeapTupleHeader) PageGetItem(page, line);
		tuple.t_len = ItemIdGetLength(line);
		ItemPointerSet(&tuple.t_self, block, offset);

		bool visible = all_visible || HeapTupleSatisfiesVisibility(&tuple, snapshot, buffer);

		if (serializable)
			HeapCheckForSerializableConflictOut(visible, relation, &tuple, buffer, snapshot);
		if (!visible)
			ItemIdSetUnused(PageGetItemId((Page) copy, offset));
	}
	UnlockReleaseBuffer(buffer);
}
