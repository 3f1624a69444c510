/*
 * Which of PostgreSQL's comparisons the engine can make itself.
 */
#ifndef HS_COMPILER_TYPES_H
#define HS_COMPILER_TYPES_H

#include "access/transam.h"
#include "nodes/primnodes.h"

#include "engine/stage.h"

typedef enum HsRelation
{
	HS_NO_RELATION,
	HS_LESS,
	HS_LESS_OR_EQUAL,
	HS_EQUAL,
	HS_NOT_EQUAL,
	HS_GREATER_OR_EQUAL,
	HS_GREATER
} HsRelation;

typedef struct HsComparison
{
	HsRelation relation;
	Oid left;
	Oid right;
	HsKind kind;
	bool native_equality; /* the engine's words are equal just when the values are */
	bool native_order;
} HsComparison;

/* Only these have a meaning that we know, whatever a user has named their own. */
static inline bool
hs_is_builtin(Oid object)
{
	return object < FirstGenbkiObjectId;
}

static inline HsRelation
hs_commute(HsRelation relation)
{
	return relation == HS_EQUAL || relation == HS_NOT_EQUAL ? relation
															: HS_GREATER + HS_LESS - relation;
}

extern HsComparison hs_classify_operator(Oid operator, Oid collation);
extern bool hs_is_native_equality(const OpExpr *equality);
extern bool hs_is_integer_type(Oid type);

#endif
