/*
 * Borrowed expressions are never volatile, so a row whose arguments were seen lately takes the
 * result that they gave then. With few distinct values, that is nearly every row.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "engine/scalar.h"
#include "engine/simd.h"
#include "executor/borrow.h"

#define MEMO_BITS 12
#define MEMO_TRIAL_ROWS 1024 /* after which it is dropped, unless one row in 16 was a repeat */

typedef struct LearnedFormat
{
	Expr *expr;
	HsFormat format;
} LearnedFormat;

static HsFormat *
learned_format(HsAttempt *attempt, Expr *expr)
{
	ListCell *cell;

	foreach(cell, attempt->borrowed_formats)
		if (equal(((LearnedFormat *) lfirst(cell))->expr, expr))
			return &((LearnedFormat *) lfirst(cell))->format;

	MemoryContext caller = MemoryContextSwitchTo(attempt->context->ecxt_per_query_memory);
	LearnedFormat *learned = palloc(sizeof(LearnedFormat));

	*learned = (LearnedFormat){copyObject(expr),
							   hs_format_guess(exprType((Node *) expr), exprTypmod((Node *) expr))};
	attempt->borrowed_formats = lappend(attempt->borrowed_formats, learned);
	MemoryContextSwitchTo(caller);
	return &learned->format;
}

static Node *
read_from_slot(Node *node, void *vars)
{
	ListCell *cell;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, read_from_slot, vars);

	Var *var = copyObject((Var *) node);

	foreach(cell, (List *) vars)
		if (lfirst_node(Var, cell)->varno == var->varno &&
			lfirst_node(Var, cell)->varattno == var->varattno)
			break;
	var->varno = OUTER_VAR;
	var->varattno = (AttrNumber) (list_cell_number(vars, cell) + 1);
	return (Node *) var;
}

HsBorrowed *
hs_borrow(HsAttempt *attempt, Expr *expr, List *vars, const HsPlace *places)
{
	HsBorrowed *borrowed = palloc(sizeof(HsBorrowed));
	Expr *ready = (Expr *) read_from_slot((Node *) expr, vars);

	fix_opfuncids((Node *) ready);
	*borrowed = (HsBorrowed){
		.attempt = attempt,
		.expression = ExecInitExpr(ready, NULL),
		.arguments = MakeSingleTupleTableSlot(ExecTypeFromExprList(vars), &TTSOpsVirtual),
		.places = places,
		.format = learned_format(attempt, expr)};
	ExecStoreAllNullTuple(borrowed->arguments);
	return borrowed;
}

static const char *
evaluate_row(HsBorrowed *borrowed, const HsSegment *segment, int64 row, HsArena *arena)
{
	ExprContext *context = borrowed->attempt->context;
	TupleTableSlot *slot = context->ecxt_outertuple = borrowed->arguments;
	MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
	bool is_null;

	for (int i = 0; i < slot->tts_nvalid; i++)
		slot->tts_values[i] =
			hs_place_datum(&borrowed->places[i], segment, row, &slot->tts_isnull[i]);

	Datum result = ExecEvalExpr(borrowed->expression, context, &is_null);
	const char *stored = is_null ? NULL : hs_store_datum(arena, *borrowed->format, result);

	MemoryContextSwitchTo(caller);
	ResetExprContext(context);
	return stored;
}

/* The columns that the arguments are in, and how each is compared. */
typedef struct Arguments
{
	int count;
	const HsColumn **columns;
	uint8 *kinds;
} Arguments;

static Arguments
list_arguments(const HsBorrowed *borrowed, const HsSegment *segment, HsArena *arena)
{
	int nvalues = borrowed->arguments->tts_nvalid;
	Arguments arguments = {0, HS_NEW(arena, const HsColumn *, nvalues *HS_PARTS),
						   HS_NEW(arena, uint8, nvalues * HS_PARTS)};

	for (const HsPlace *place = borrowed->places; place < borrowed->places + nvalues; place++)
		for (int part = 0; part < HS_PARTS; part++)
			if (hs_format_has(place->format, part))
			{
				const HsColumn *column = arguments.columns[arguments.count] =
					&segment->columns[place->columns[part]];

				/* A dictionary's strings are equal just when their addresses are. */
				arguments.kinds[arguments.count++] = part == HS_PART_WORD && !column->dictionary
														 ? hs_format_kind(place->format)
														 : HS_WORD;
			}
	return arguments;
}

static uint64
hash_row(const Arguments *arguments, int64 row)
{
	uint64 hash = 0;

	for (int i = 0; i < arguments->count; i++)
		if (!hs_column_is_null(arguments->columns[i], row))
			hash = hs_hash_key(hash + i, hs_column_word(arguments->columns[i], row),
							   arguments->kinds[i]);
	return hash;
}

static bool
rows_are_equal(const Arguments *arguments, int64 a, int64 b)
{
	for (int i = 0; i < arguments->count; i++)
	{
		const HsColumn *column = arguments->columns[i];

		if (hs_column_is_null(column, a) != hs_column_is_null(column, b) ||
			(!hs_column_is_null(column, a) &&
			 !hs_key_equal(hs_column_word(column, a), hs_column_word(column, b),
						   arguments->kinds[i])))
			return false;
	}
	return true;
}

/* The stored result for each row: NULL for a NULL, and for a row that is not visible. */
static const char **
evaluate_segment(HsBorrowed *borrowed, const HsSegment *segment, HsArena *scratch, HsArena *arena)
{
	HsWorker *leader = hs_run_worker(arena->run, 0);
	Arguments arguments = list_arguments(borrowed, segment, scratch);
	const char **results = HS_NEW_ZERO(scratch, const char *, segment->rows);
	int bits = Min(MEMO_BITS, hs_bit_width(segment->rows));
	int32 *memo = HS_NEW_ZERO(scratch, int32, 1 << bits); /* a row + 1 */
	int64 evaluated = 0;

	for (int64 row = 0, seen = 0; row < segment->rows; row++)
	{
		if (segment->visible && !segment->visible[row])
			continue;
		if (seen++ == MEMO_TRIAL_ROWS && evaluated > MEMO_TRIAL_ROWS - MEMO_TRIAL_ROWS / 16)
			memo = NULL;
		if (memo)
		{
			int32 *earlier = &memo[hash_row(&arguments, row) >> (64 - bits)];

			if (*earlier != 0 && rows_are_equal(&arguments, *earlier - 1, row))
			{
				results[row] = results[*earlier - 1];
				continue;
			}
			*earlier = (int32) row + 1;
		}
		if (evaluated++ % 16 == 0)
			hs_poll(leader);
		results[row] = evaluate_row(borrowed, segment, row, arena);
	}
	return results;
}

/* Returns false, having widened the format, if it was too narrow. */
static bool
encode(HsBorrowed *borrowed, const char **results, int64 rows, HsArena *arena, HsColumn *columns)
{
	HsEncoder encoder;

	hs_encoder_begin(&encoder, *borrowed->format, arena, rows);
	hs_encoder_add(&encoder, results, (int) rows, true);
	*borrowed->format = encoder.needed;
	return hs_encoder_finish(&encoder, columns);
}

HsColumn **
hs_borrow_for_table(HsBorrowed *borrowed, const HsTable *table, HsArena *arena)
{
	HsArena scratch = {.run = arena->run};
	HsColumn **columns = HS_NEW(arena, HsColumn *, table->nsegments);
	const char ***results = HS_NEW(&scratch, const char **, table->nsegments);

	for (int64 i = 0; i < table->nsegments; i++)
	{
		columns[i] = HS_NEW(arena, HsColumn, HS_PARTS);
		results[i] = evaluate_segment(borrowed, &table->segments[i], &scratch, arena);
	}
	for (int64 i = 0; i < table->nsegments;)
		i = encode(borrowed, results[i], table->segments[i].rows, arena, columns[i]) ? i + 1 : 0;
	hs_arena_free(&scratch);
	return columns;
}

typedef struct BorrowingSource
{
	HsSource base;
	HsSource *inner;
	List *borrowed;
} BorrowingSource;

static void
rewind_inner(HsSource *source)
{
	HsSource *inner = ((BorrowingSource *) source)->inner;

	inner->rewind(inner);
}

static bool
claim_inner(HsSource *source, HsMorsel *morsel)
{
	HsSource *inner = ((BorrowingSource *) source)->inner;

	return inner->claim(inner, morsel);
}

static bool
prepare_inner(HsSource *source, HsMorsel *morsel, HsWorker *worker)
{
	HsSource *inner = ((BorrowingSource *) source)->inner;

	morsel->prepared = inner->prepare == NULL || inner->prepare(inner, morsel, worker);
	return false;
}

static void
add_borrowed_columns(HsSource *source, HsMorsel *morsel)
{
	BorrowingSource *self = (BorrowingSource *) source;
	HsSegment *segment = &morsel->segment;
	ListCell *cell;

	if (!morsel->prepared)
		self->inner->complete(self->inner, morsel);
	foreach(cell, segment->rows > 0 ? self->borrowed : NIL)
	{
		HsBorrowed *borrowed = lfirst(cell);
		const char **results = evaluate_segment(borrowed, segment, &morsel->arena, &morsel->arena);

		if (!encode(borrowed, results, segment->rows, &morsel->arena,
					&segment->columns[borrowed->position]))
			hs_raise(morsel->arena.run, HS_FAULT_REFORMAT);
	}
}

static void
release_inner(HsSource *source, HsMorsel *morsel)
{
	HsSource *inner = ((BorrowingSource *) source)->inner;

	if (inner->release)
		inner->release(inner, morsel);
}

HsSource *
hs_borrowing_source(HsSource *source, List *borrowed)
{
	if (borrowed == NIL)
		return source;

	BorrowingSource *self = palloc(sizeof(BorrowingSource));

	*self = (BorrowingSource){*source, source, borrowed};
	self->base.rewind = rewind_inner;
	self->base.claim = claim_inner;
	self->base.prepare = prepare_inner;
	self->base.complete = add_borrowed_columns;
	self->base.release = release_inner;
	return &self->base;
}
