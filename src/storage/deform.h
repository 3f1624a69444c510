/*
 * From heap pages to the columns of a segment.
 */
#ifndef HS_STORAGE_DEFORM_H
#define HS_STORAGE_DEFORM_H

#include "utils/rel.h"

#include "storage/format.h"
#include "storage/page.h"

typedef struct HsWantedColumn
{
	AttrNumber attnum;
	HsFormat format;
	int position; /* of its first column in the segment */
} HsWantedColumn;

typedef struct HsAttributeLayout
{
	int16 length;
	uint8 alignment;
	int16 wanted;        /* its index among the wanted columns, or -1 */
	const char *missing; /* the value in rows written before it was added, or NULL */
} HsAttributeLayout;

/* What threads need to know of a table's rows, without its descriptor. */
typedef struct HsRowLayout
{
	int nattributes; /* up to the last one wanted */
	HsAttributeLayout *attributes;
	int last_varlena; /* the number of the last wanted attribute that may be toasted, or 0 */
	int nwanted;
	const HsWantedColumn *wanted;
} HsRowLayout;

typedef enum HsDeformResult
{
	HS_DEFORMED,
	HS_DEFORM_TOASTED, /* only the leader can do these pages */
	HS_DEFORM_MISFIT   /* see `needed` */
} HsDeformResult;

extern HsRowLayout *hs_row_layout(HsArena *arena, Relation relation, const HsWantedColumn *wanted,
								  int nwanted);

/*
 * Fills in segment->rows and the wanted columns from the visible tuples of the pages.
 * Strings point into the pages. `needed` gets the format that each wanted column needs. Safe on any
 * thread unless `detoast` is set.
 */
extern HsDeformResult hs_deform_pages(const HsRowLayout *layout, const HsPage *pages, int npages,
									  bool detoast, HsArena *arena, HsSegment *segment,
									  HsFormat *needed);

/* What the toasted values among the wanted ones will take once they are not. */
extern int64 hs_toasted_bytes(const HsRowLayout *layout, const HsPage *page);

#endif
