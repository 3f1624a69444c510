/*
 * Time zones, as step functions from a time to its offset.
 */
#ifndef HS_COMPILER_ZONES_H
#define HS_COMPILER_ZONES_H

#include "datatype/timestamp.h"

#include "compiler/native.h"

/*
 * Days outside these, about 4000 BC and 200,000 AD, are rare values, as the infinities are. Inside,
 * nothing overflows or leaves stock's range, even after a few centuries are added or taken away.
 */
#define HS_FIRST_ORDINARY_DAY (-15 * HS_DAYS_PER_CYCLE)
#define HS_LAST_ORDINARY_DAY (495 * HS_DAYS_PER_CYCLE)

typedef struct HsZone HsZone;

/* These return NULL for a zone that only PostgreSQL can convert. */
extern const HsZone *hs_session_zone(HsCompiler *compiler);
extern const HsZone *hs_named_zone(HsCompiler *compiler, Expr *name);

/* The zone that needs no conversion, for a timestamp that has none. */
extern const HsZone hs_no_zone;

/* Both assume that the time is an ordinary one. */
extern HsNode hs_to_local(HsCompiler *compiler, const HsZone *zone, HsNode instant);
extern HsNode hs_from_local(HsCompiler *compiler, const HsZone *zone, HsNode local);

/* A constant name of a unit or zone, as the server's tables have it; or NULL. */
extern char *hs_constant_keyword(HsCompiler *compiler, Expr *expr);

#endif
