EXTENSION = hybrid_sched
MODULE_big = hybrid_sched
DATA = $(wildcard sql/hybrid_sched--*.sql)
OBJS = $(patsubst %.c,%.o,$(wildcard src/*.c src/*/*.c))

PG_CPPFLAGS = -Isrc -D_GNU_SOURCE
# No fused multiply-add: floats must match stock bit for bit.
PG_CFLAGS = -std=gnu11 -pthread -ffp-contract=off -fvisibility=hidden \
	-Wno-declaration-after-statement
SHLIB_LINK = -pthread -lgsl -lgslcblas -lm

# The JIT has nothing to gain from inlining this library.
override with_llvm = no
override autodepend = yes

PG_CONFIG ?= pg_config
include $(shell $(PG_CONFIG) --pgxs)

src/engine/%.o: CFLAGS += -O3
