/*
 * The model as a sequence of little-endian 64-bit numbers, so that the file depends on no struct's
 * layout. One walk serves for writing and reading, and checks each number's range as it reads.
 *
 * A later version adds its fields under a test of the version, and so goes on reading this one.
 */
#include <endian.h>
#include <math.h>
#include <string.h>

#include "model/archive.h"

#define MAX_COUNT 1e15
#define MAX_SUM 1e30

typedef struct Archive
{
	const unsigned char *in; /* NULL when writing */
	unsigned char *out;      /* NULL when reading or counting */
	size_t size;
	size_t at;
	bool failed;
} Archive;

static uint64_t
transfer_word(Archive *archive, uint64_t word)
{
	word = htole64(word);
	if (archive->in != NULL && archive->at + sizeof(word) > archive->size)
		archive->failed = true;
	else if (archive->in != NULL)
		memcpy(&word, archive->in + archive->at, sizeof(word));
	else if (archive->out != NULL)
		memcpy(archive->out + archive->at, &word, sizeof(word));
	archive->at += sizeof(word);
	return le64toh(word);
}

static double
transfer_number(Archive *archive, double value, double low, double high)
{
	union
	{
		double number;
		uint64_t word;
	} bits = {hs_clamp(value, low, high)};

	bits.word = transfer_word(archive, bits.word);
	archive->failed |= !(bits.number >= low && bits.number <= high);
	return archive->failed ? low : bits.number;
}

#define TRANSFER(field, low, high)                                                                 \
	do                                                                                             \
	{                                                                                              \
		double number = transfer_number(archive, field, low, high);                                \
		if (archive->in != NULL)                                                                   \
			(field) = number;                                                                      \
	} while (0)

static void
transfer_point(Archive *archive, HsPoint *point)
{
	TRANSFER(point->rows, 0, HS_MAX_SIZE);
	TRANSFER(point->work, 1, HS_MAX_SIZE);
	TRANSFER(point->moved, 0, HS_MAX_SIZE);
	TRANSFER(point->speed, 1e-3, 1e3);
}

static void
transfer_curve(Archive *archive, HsCurve *curve)
{
	TRANSFER(curve->added, 0, MAX_COUNT);
	TRANSFER(curve->fitted_at, 0, curve->added);
	TRANSFER(curve->recomputations, 0, MAX_COUNT);
	TRANSFER(curve->largest_work, 0, HS_MAX_SIZE);
	for (int i = 0; i < HS_TERMS; i++)
		TRANSFER(curve->formula.b[i], 1e-20, HS_MAX_MS);
	for (int age = 0; age < curve->added && age < HS_MAX_RBS; age++)
	{
		HsSample *sample = (HsSample *) hs_curve_sample(curve, age);

		transfer_point(archive, &sample->point);
		TRANSFER(sample->ms, HS_MIN_MS, HS_MAX_MS);
		TRANSFER(sample->typical_ms, HS_MIN_MS, HS_MAX_MS);
		TRANSFER(sample->weight, 0, 1);
	}
}

static void
transfer_quality(Archive *archive, HsQuality *quality)
{
	TRANSFER(quality->decisions, 0, MAX_COUNT);
	TRANSFER(quality->estimates, 0, MAX_COUNT);
	TRANSFER(quality->error_sum, 0, MAX_SUM);
	TRANSFER(quality->running_ms, 0, MAX_SUM);
	TRANSFER(quality->overhead_ms, 0, MAX_SUM);
	TRANSFER(quality->audits, 0, MAX_COUNT);
	TRANSFER(quality->hits, 0, quality->audits);
	TRANSFER(quality->ideal_ms, 0, MAX_SUM);
	TRANSFER(quality->chosen_ms, 0, MAX_SUM);
	for (int i = 0; i < HS_ALGORITHMS; i++)
		TRANSFER(quality->fixed_ms[i], 0, MAX_SUM);
	for (int i = 0; i < quality->audits && i < HS_KEPT_SLOWDOWNS; i++)
		TRANSFER(quality->slowdowns[i], 1, MAX_SUM);
}

static void
transfer_anchor(Archive *archive, HsAnchor *anchor)
{
	TRANSFER(anchor->count, 0, HS_ANCHOR_TIMES);
	if (anchor->count == 0)
		return;
	transfer_point(archive, &anchor->point);
	for (int i = 0; i < anchor->count; i++)
		TRANSFER(anchor->ms[i], HS_MIN_MS, HS_MAX_MS);
	TRANSFER(anchor->median_ms, HS_MIN_MS, HS_MAX_MS);
	TRANSFER(anchor->passed_over, 0, MAX_COUNT);
	TRANSFER(anchor->debt, 0, MAX_COUNT);
	if (archive->in != NULL)
		anchor->used_at = 1;
}

static void
transfer_shape(Archive *archive, HsShape *shape)
{
	TRANSFER(shape->setbacks, 0, 16);
	TRANSFER(shape->avoided_for, 0, 1e9);
	TRANSFER(shape->avoid_work, 0, HS_MAX_SIZE);
	for (int side = 0; side < HS_SIDES; side++)
		for (int i = 0; i < HS_MAX_ANCHORS; i++)
			transfer_anchor(archive, &shape->anchors[side][i]);
}

/* The load factors are kept because the anchors' times are relative to them. */
static void
transfer_operators(Archive *archive, HsModel *model)
{
	for (int i = 0; i < HS_OPERATORS; i++)
	{
		for (int algorithm = 0; algorithm < HS_ALGORITHMS; algorithm++)
			transfer_curve(archive, &model->curves[i][algorithm]);
		transfer_quality(archive, &model->quality[i]);
	}
	TRANSFER(model->host_load.factor, HS_MIN_LOAD, HS_MAX_LOAD);
	TRANSFER(model->device_load.factor, HS_MIN_LOAD, HS_MAX_LOAD);
}

size_t
hs_archive_write(const HsModel *model, unsigned char *buffer)
{
	Archive archive = {.out = buffer};

	transfer_operators(&archive, (HsModel *) model);
	for (int i = 0; i < HS_MAX_SHAPES; i++)
	{
		const HsShape *shape = &model->shapes.entries[i];

		if (shape->key == 0)
			continue;
		transfer_word(&archive, shape->key);
		transfer_shape(&archive, (HsShape *) shape);
	}
	transfer_word(&archive, 0);
	return archive.at;
}

bool
hs_archive_read(HsModel *model, const unsigned char *buffer, size_t size)
{
	Archive archive = {.in = buffer, .size = size};
	uint64_t key;

	transfer_operators(&archive, model);
	while (!archive.failed && (key = transfer_word(&archive, 0)) != 0)
		transfer_shape(&archive, hs_shape_claim(&model->shapes, key));

	if (archive.failed || archive.at != size)
	{
		hs_model_init(model, model->parameters);
		return false;
	}
	hs_model_configure(model, model->parameters);
	return true;
}
