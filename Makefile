EXTENSION = hybrid_sched
MODULE_big = hybrid_sched
RELEASE := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" hybrid_sched.control)
DATA_built = sql/hybrid_sched--$(RELEASE).sql
DATA = $(wildcard sql/hybrid_sched--*--*.sql)
OBJS = $(patsubst %.c,%.o,$(wildcard src/*.c src/*/*.c))

REGRESS = setup $(filter-out setup hybrid_sched--%,$(sort $(notdir $(basename $(wildcard sql/*.sql)))))

EXTRA_CLEAN += $(OBJS:.o=.d)

PG_CPPFLAGS = -MMD -MP -Isrc -D_GNU_SOURCE
# No fused multiply-add: floats must match stock bit for bit.
PG_CFLAGS = -std=gnu11 -pthread -ffp-contract=off -fno-semantic-interposition \
	-Wno-declaration-after-statement
SHLIB_LINK = -Wl,-Bsymbolic -pthread -lgsl -lgslcblas -lzstd -lm

# The JIT has nothing to gain from inlining this library.
override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)
include cuda/rules.mk

INSTALL_PARTS = base history compare diagnose charts report
$(DATA_built): $(INSTALL_PARTS:%=sql/install/%.sql)
	cat $^ >$@

src/engine/%.o src/storage/%.o src/compiler/derive.o src/compiler/json.o \
	src/executor/distinct.o: CFLAGS += -O3 -fno-math-errno -fno-trapping-math

$(basename $(wildcard test/unit/*.c bench/model/*.c)): %: %.o $(filter src/engine/% src/model/%,$(OBJS))
	$(CC) $(CFLAGS) $^ $(LDFLAGS) $(SHLIB_LINK) -o $@

-include $(wildcard src/*.d src/*/*.d test/unit/*.d bench/model/*.d)

.PHONY: dist
dist:
	mkdir -p build
	git archive --prefix=$(EXTENSION)-$(RELEASE)/ -o build/$(EXTENSION)-$(RELEASE).zip HEAD
