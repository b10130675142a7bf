VERSION := 0.1.0
PREFIX ?= /usr/local
# `make SANITIZE=1` builds the same programs under ASan and UBSan, in a folder of their own.
OUT := build$(if $(SANITIZE),/sanitize)
JOBS := -j$(shell nproc)

PACKAGES := libevent libevent_openssl jansson libcurl openssl sqlite3 yaml-0.1 cjose
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla \
	-Wno-unused-parameter -Wno-missing-field-initializers $(if $(WERROR),-Werror)
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -I. -DMUSTER_VERSION='"$(VERSION)"'
ifdef SANITIZE
CHECKS := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
else
CHECKS := -D_FORTIFY_SOURCE=2 -fstack-protector-strong
endif
LIBS = $(shell pkg-config --libs $(PACKAGES)) -lpthread -lm

sources = $(sort $(shell find $(1) -name '*.c'))
objects = $(patsubst %.c,$(OUT)/obj/%.o,$(1))
LIBRARY := $(call sources,base api clusters store gateway operator)
UNIT_TESTS := $(patsubst tests/unit/%.c,$(OUT)/tests/%,$(wildcard tests/unit/test_*.c))
UNIT_SUPPORT := $(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c)) $(call sources,tests/sim)
ALL_C := $(LIBRARY) $(call sources,cli tests)

.PHONY: all programs install clean
.SECONDARY:
all: $(OUT)/muster
programs: $(OUT)/muster $(OUT)/simulator $(OUT)/packing $(OUT)/queues $(UNIT_TESTS)

define link
@mkdir -p $(@D)
@echo "LD $@"
@$(CC) $(CFLAGS) $(CHECKS) $(LDFLAGS) -Wl,-z,relro,-z,now -o $@ $^ $(LIBS)
endef

$(OUT)/muster: $(call objects,$(call sources,cli)) $(OUT)/libmuster.a
	$(link)

$(OUT)/simulator: $(call objects,$(call sources,tests/lab)) $(OUT)/libmuster.a
	$(link)

$(OUT)/packing: $(call objects,$(call sources,tests/bench/packing)) $(OUT)/libmuster.a
	$(link)

$(OUT)/queues: $(call objects,tests/bench/queues.c $(call sources,tests/sim)) $(OUT)/libmuster.a
	$(link)

$(OUT)/tests/%: $(OUT)/obj/tests/unit/%.o $(call objects,$(UNIT_SUPPORT)) $(OUT)/libmuster.a
	$(link) -lcmocka

$(OUT)/libmuster.a: $(call objects,$(LIBRARY))
	@rm -f $@ && $(AR) rcs $@ $^

# The compiler does not list the files that EMBED names, so sed adds them to the dependencies.
$(OUT)/obj/%.o: %.c Makefile
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(CHECKS) -MMD -MP -c -o $@ $<
	@sed -n 's|^EMBED(.*"\(.*\)");|$@: \1\n\1:|p' $< >>$(@:.o=.d)

-include $(patsubst %.o,%.d,$(call objects,$(ALL_C)))

install: $(OUT)/muster
	install -D -m 755 $< $(DESTDIR)$(PREFIX)/bin/muster

clean:
	rm -rf build

.PHONY: demo demo-stop
demo:
	@scripts/install-packages build lab
	@$(MAKE) --no-print-directory $(JOBS) build/muster build/simulator
	@scripts/demo start

demo-stop:
	@scripts/demo stop

.PHONY: test test-programs test-unit test-cluster test-pytorch lint format
PYTEST := /usr/bin/python3 -m pytest

test:
	@scripts/install-packages build lab test
	@$(MAKE) --no-print-directory $(JOBS) lint
	@$(MAKE) --no-print-directory WERROR=1 test-unit test-cluster
	@$(MAKE) --no-print-directory WERROR=1 SANITIZE=1 test-unit test-cluster

test-programs:
	@$(MAKE) --no-print-directory $(JOBS) programs

test-unit: test-programs
	@set -e; for test in $(UNIT_TESTS); do $$test; done

# ARGS goes to pytest, as in ARGS='-k gang'.
test-cluster: test-programs
	MUSTER_BUILD=$(OUT) $(PYTEST) -m 'not pytorch' $(ARGS)

test-pytorch:
	@scripts/install-packages build lab test
	@$(MAKE) --no-print-directory test-programs
	MUSTER_BUILD=$(OUT) $(PYTEST) -m pytorch -s $(ARGS)

.PHONY: bench
bench:
	@scripts/install-packages build lab test
	@$(MAKE) --no-print-directory test-programs
	$(OUT)/packing ../shared/traces
	$(OUT)/queues
	$(PYTEST) -qs tests/bench

HEADERS := $(shell find base api clusters store gateway operator cli tests -name '*.h')

lint: $(patsubst %.c,build/tidy/%.ok,$(ALL_C))
	@clang-format --dry-run -Werror $(ALL_C) $(HEADERS)
	shellcheck -x $$(grep -rlE '^#!.*(ba)?sh|^# shellcheck shell' .ci scripts tests/lab api)
	/usr/bin/python3 -m flake8 tests
	scripts/check-includes

build/tidy/%.ok: %.c $(HEADERS) .clang-tidy
	@mkdir -p $(@D)
	@echo "TIDY $<"
	@clang-tidy --quiet $< -- $(LANGUAGE) -fno-caret-diagnostics
	@touch $@

format:
	@clang-format -i $(ALL_C) $(HEADERS)
