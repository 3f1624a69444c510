/*
 * What a node computes: a tree of relational operations, made from the meaning of the query.
 *
 * It is turned into stages only when it runs, since parameters, the formats of columns and the
 * sizes of inputs are known only then. In its expressions, a Var's varno is the `table` of the
 * operation that defines it, whatever query level it came from.
 */
#ifndef HS_PLANNER_OPERATION_H
#define HS_PLANNER_OPERATION_H

#include "nodes/primnodes.h"

typedef enum HsOperationKind
{
	HS_OPERATION_SCAN,
	HS_OPERATION_JOIN,
	HS_OPERATION_AGGREGATE, /* defines its keys, and then its terms */
	HS_OPERATION_SORT,
	HS_OPERATION_PROJECT /* defines its terms */
} HsOperationKind;

typedef enum HsFunction
{
	HS_FUNCTION_VALUE, /* in an aggregate: of any one row of the group */
	HS_FUNCTION_COUNT,
	HS_FUNCTION_COUNT_FOR_AVERAGE, /* gives up on a float so large that stock's avg() may fail */
	HS_FUNCTION_SUM,
	HS_FUNCTION_FIRST /* the least by `order`: min() or max() */
} HsFunction;

/* A key, an aggregate or an output. */
typedef struct HsTerm
{
	Expr *expr;
	HsFunction function;
	Oid type;  /* of a sum */
	Oid order; /* a btree "<" or ">" operator */
	Oid collation;
	bool nulls_first;
} HsTerm;

typedef struct HsOperation HsOperation;

struct HsOperation
{
	HsOperationKind kind;
	int table;
	double rows;      /* the planner's estimate, after the conditions */
	List *conditions; /* on its result, in the order in which they must be applied */
	HsOperation *input;

	/* A scan. */
	List *relations; /* OIDs: the table, or its partitions */
	List *attnums;   /* for each, its numbers for the parent's attributes; NIL if the same */
	double rows_per_page;

	/* A join. */
	HsOperation *inner;
	JoinType join_type;
	List *equalities;      /* OpExprs, each with the outer side on the left */
	List *join_conditions; /* the rest of what makes a match */

	List *keys;  /* HsTerms */
	List *terms; /* HsTerms */
	Expr *offset;
	Expr *limit;

	int stage; /* set by the executor */
};

typedef struct HsPlan
{
	HsOperation *root;
	List *outputs;
	List *names; /* an Alias for each table, for EXPLAIN */
} HsPlan;

extern HsOperation *hs_make_operation(HsOperationKind kind, HsOperation *input);
extern HsTerm *hs_make_term(Expr *expr, HsFunction function);
extern List *hs_term_expressions(List *terms);

/* The Var for a column that an aggregate or projection defines. */
extern Var *hs_operation_column(const HsOperation *operation, int attnum);

/* A plan is kept in a CustomScan as plain lists, which the server can copy. */
extern List *hs_plan_to_list(const HsPlan *plan);
extern HsPlan *hs_plan_from_list(List *list);

#endif
