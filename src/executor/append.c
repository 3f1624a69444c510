/*
 * Puts the rows of one pipeline after those of another.
 */
#include "postgres.h"

#include "executor/lower.h"

static bool
is_null(HsPipeline *pipeline, HsValue value)
{
	return hs_node(hs_code(pipeline), hs_word(value))->op == HS_OP_NULL;
}

/* Gives two values one format, and binds each of its words on both sides. */
static HsFormat
align_values(HsPipeline *const *sides, HsValue *values, List **words)
{
	for (int side = 0; side < 2; side++)
		if (is_null(sides[side], values[side]))
			values[side] = hs_null_value(hs_code(sides[side]), values[!side].format);
	if (values[0].format.class != values[1].format.class)
		hs_raise(sides[0]->attempt->run, HS_FAULT_UNSUPPORTED);
	for (int turn = 0; turn < 3; turn++)
		hs_match_format(&sides[turn % 2]->compiler, &values[turn % 2], values[!(turn % 2)].format);

	HsFormat format = values[0].format;

	if (format.class == HS_CLASS_DECIMAL && format.display != values[1].format.display)
		format.display = HS_DISPLAY_VARIES;
	for (int side = 0; side < 2; side++)
	{
		values[side].parts[HS_PART_DISPLAY] = hs_display_node(hs_code(sides[side]), values[side]);
		for (int part = 0; part < HS_PARTS; part++)
			if (hs_format_has(format, part))
				words[side] = lappend(words[side],
									  hs_pipeline_bind_node(sides[side], values[side].parts[part]));
	}
	return format;
}

static void
add_segments(HsTable *table, HsPipeline *side, List *words)
{
	ListCell *cell;

	hs_pipeline_retain(side, words);
	hs_pipeline_materialise(side);

	const HsTable *from = side->table;
	HsColumn *columns =
		HS_NEW(hs_pipeline_arena(side), HsColumn, from->nsegments * table->ncolumns);

	table->segments =
		repalloc_huge(table->segments, (table->nsegments + from->nsegments) * sizeof(HsSegment));
	for (int64 i = 0; i < from->nsegments; i++)
		table->segments[table->nsegments++] =
			(HsSegment){.rows = from->segments[i].rows, .columns = columns + i * table->ncolumns};
	table->rows += from->rows;
	foreach(cell, words)
	{
		int column =
			hs_source_column(hs_code(side), hs_word(hs_pipeline_value(side, lfirst(cell))));

		table->kinds[foreach_current_index(cell)] = from->kinds[column];
		for (int64 i = 0; i < from->nsegments; i++)
			columns[i * table->ncolumns + foreach_current_index(cell)] =
				from->segments[i].columns[column];
	}
}

HsPipeline *
hs_append_pipelines(HsPipeline *first, List *first_vars, HsPipeline *second, List *second_vars,
					List *columns)
{
	HsPipeline *sides[] = {first, second};
	HsPlace *places = palloc0(list_length(columns) * sizeof(HsPlace));
	HsTable *table = palloc0(sizeof(HsTable));
	List *words[2] = {NIL, NIL};
	ListCell *cell;

	for (int i = 0; i < list_length(columns); i++)
	{
		HsValue values[] = {hs_pipeline_value(first, list_nth(first_vars, i)),
							hs_pipeline_value(second, list_nth(second_vars, i))};

		places[i].format = align_values(sides, values, words);
		for (int part = 0; part < HS_PARTS; part++)
			if (hs_format_has(places[i].format, part))
				places[i].columns[part] = table->ncolumns++;
	}
	table->kinds = palloc(table->ncolumns);
	table->segments = palloc(0);
	for (int side = 0; side < 2; side++)
		add_segments(table, sides[side], words[side]);

	HsPipeline *both = hs_pipeline_from_table(first->attempt, table, first->stage);

	foreach(cell, columns)
		hs_bind(&both->compiler, lfirst(cell),
				hs_pipeline_load(both, places[foreach_current_index(cell)]));
	return both;
}
