VERSION := 0.2.0
PREFIX ?= /usr/local
SHARE = $(DESTDIR)$(PREFIX)/share
# SANITIZE=1 builds the same programs under ASan and UBSan, and SANITIZE=thread under TSan, each in its own folder.
OUT := build$(if $(SANITIZE),/$(if $(filter thread,$(SANITIZE)),thread,sanitize))
JOBS := -j$(shell nproc)

PACKAGES := libevent libevent_openssl jansson libcurl openssl sqlite3 yaml-0.1 cjose libzstd libpcre2-8 libpq
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla \
	-Wno-unused-parameter -Wno-missing-field-initializers $(if $(WERROR),-Werror)
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -I. -isystem $(shell pkg-config --variable=includedir libpq) -DMUSTER_VERSION='"$(VERSION)"'
ifeq ($(SANITIZE),thread)
CHECKS := -O1 -fsanitize=thread
else ifdef SANITIZE
CHECKS := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
else
CHECKS := -D_FORTIFY_SOURCE=2 -fstack-protector-strong
# Trees are many small blocks, on which glibc's allocator spends a quarter to a half of the time.
ALLOCATOR := -ljemalloc
endif
# The shared libarchive would bring 35 MB of XML and Unicode libraries, for formats that are not used.
LIBS = -Wl,--gc-sections -l:libarchive.a -lacl -lz -lnettle -lwslay $(shell pkg-config --libs $(PACKAGES)) -lpthread -lm

sources = $(sort $(shell find $(1) -name '*.c'))
objects = $(patsubst %.c,$(OUT)/obj/%.o,$(1))
LIBRARY := $(call sources,base api clusters store gateway operator)
UNIT_TESTS := $(patsubst tests/unit/%.c,$(OUT)/tests/%,$(wildcard tests/unit/test_*.c))
UNIT_SUPPORT := $(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c)) $(call sources,tests/sim)
BENCHMARKS := $(OUT)/bench/packing $(patsubst tests/%.c,$(OUT)/%,$(wildcard tests/bench/*.c))
ALL_C := $(LIBRARY) $(call sources,cli tests)
HEADERS := $(shell find base api clusters store gateway operator cli tests -name '*.h')

.PHONY: all programs install image deb chart clean
.SECONDARY:
all: $(OUT)/muster
programs: $(OUT)/muster $(OUT)/simulator $(BENCHMARKS) $(UNIT_TESTS)

define link
@mkdir -p $(@D)
@echo "LD $@"
@$(CC) $(CFLAGS) $(CHECKS) $(LDFLAGS) -Wl,-z,relro,-z,now -o $@ $^ $(ALLOCATOR) $(LIBS)
endef

$(OUT)/muster: $(call objects,$(call sources,cli)) $(OUT)/libmuster.a
	$(link)

$(OUT)/simulator: $(call objects,$(call sources,tests/lab)) $(OUT)/libmuster.a
	$(link)

$(OUT)/bench/packing: $(call objects,$(call sources,tests/bench/packing)) $(OUT)/libmuster.a
	$(link)

$(OUT)/bench/%: $(OUT)/obj/tests/bench/%.o $(call objects,$(call sources,tests/sim)) $(OUT)/libmuster.a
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
	$< manual | install -D -m 644 /dev/stdin $(SHARE)/man/man1/muster.1
	$< completion bash | install -D -m 644 /dev/stdin $(SHARE)/bash-completion/completions/muster
	$< completion fish | install -D -m 644 /dev/stdin $(SHARE)/fish/vendor_completions.d/muster.fish
	mkdir -p $(SHARE)/muster && cp -r deploy/chart deploy/alerts.yaml deploy/muster-gateway.service $(SHARE)/muster

# `make image` always packs, since the system's libraries may have changed. The tests ask for the file, and reuse it.
image build/muster-image.tar: build/muster scripts/make-image
	scripts/make-image $< build/muster-image.tar

deb: build/muster
	scripts/make-deb build

# The chart's copies of the CRDs and the roles. A test fails if they are out of date.
chart: build/muster
	scripts/make-chart $< deploy/chart

clean:
	rm -rf build

.PHONY: demo demo-stop
demo:
	@scripts/install-packages build lab
	@$(MAKE) --no-print-directory $(JOBS) build/muster build/simulator
	@scripts/demo start

demo-stop:
	@scripts/demo stop

.PHONY: test test-programs test-unit test-cluster test-pytorch test-ray test-jax test-rollout test-model fuzz chaos agreement lint format
.PHONY: test-threads all-cluster-tests sanitized-tests patient-tests slow-checks tidy quick-lint
PYTEST := /usr/bin/python3 -m pytest
LONG := pytorch or ray or jax or rollout
STRICT_MAKE = MAKEFLAGS= $(MAKE) --no-print-directory WERROR=1
# Runs the tests that have the first marker and none of the others, and holds their output back until they end.
test_aside = MUSTER_BUILD=build/sanitize $(PYTEST) -m '$(1) and not ($(2))' >build/$(1).log 2>&1; \
	status=$$?; cat build/$(1).log; exit $$status

test:
	@scripts/install-packages build lab test
	@$(STRICT_MAKE) test-unit
	@$(STRICT_MAKE) SANITIZE=1 test-programs
	@$(STRICT_MAKE) $(JOBS) quick-lint test-model fuzz build/muster-image.tar
	@$(STRICT_MAKE) -j2 all-cluster-tests slow-checks

all-cluster-tests:
	@$(STRICT_MAKE) test-cluster ARGS='-m "release and not rollout"'
	@$(STRICT_MAKE) -j2 sanitized-tests patient-tests

sanitized-tests:
	MUSTER_BUILD=build/sanitize $(PYTEST) -m 'not (release or patient or late or $(LONG))'

patient-tests:
	@$(call test_aside,patient,release or late)

# A process in which ThreadSanitizer has seen a race exits with 66, which fails its test.
test-threads:
	@$(MAKE) --no-print-directory SANITIZE=thread $(JOBS) build/thread/muster build/thread/simulator
	MUSTER_BUILD=build/thread $(PYTEST) -m threads $(ARGS)

# These run beside the cluster tests, on the CPU time that those leave idle.
slow-checks:
	@nice -n 19 env $(STRICT_MAKE) SANITIZE=1 $(JOBS) tidy test-unit >build/slow-checks.log 2>&1 || \
		{ grep -v '^TIDY' build/slow-checks.log; exit 1; }
	@echo "clang-tidy passed, and so did the unit tests under the sanitizers"
	@$(STRICT_MAKE) test-threads >build/threads.log 2>&1 || { cat build/threads.log; exit 1; }
	@tail -n 1 build/threads.log
	@$(call test_aside,late,release or $(LONG))

test-model:
	tests/model/check build/model

# Each target runs for this many seconds.
FUZZ_SECONDS ?= 3
FUZZED := $(filter-out base/http/%,$(call sources,base api clusters/capacity)) clusters/kube/kubeconfig.c \
	cli/submit/kueue.c clusters/gke/pool.c $(addprefix gateway/access/,caller.c jwt.c oidc_config.c) tests/fuzz/targets.c
FUZZ_FLAGS := -g -O1 -fsanitize=address,undefined -fno-sanitize-recover=all

build/fuzz/%.o: %.c $(HEADERS) $(wildcard api/schema/types/*.yaml)
	@mkdir -p $(@D)
	@clang $(LANGUAGE) $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link -c -o $@ $<

build/fuzz/fuzzer: $(patsubst %.c,build/fuzz/%.o,$(FUZZED))
	@clang $(FUZZ_FLAGS) -fsanitize=fuzzer -o $@ $^ $(LIBS)

fuzz: build/fuzz/fuzzer
	tests/fuzz/run $< $(FUZZ_SECONDS)

chaos:
	@scripts/install-packages build lab test
	@$(MAKE) --no-print-directory test-programs
	CHAOS_JOBS=$(or $(CHAOS_JOBS),1000) $(PYTEST) -qs tests/cluster/failures/test_chaos.py

agreement:
	@scripts/install-packages build lab test
	@$(MAKE) --no-print-directory test-programs
	AGREEMENT_GANGS=$(or $(AGREEMENT_GANGS),2000) $(PYTEST) -qs tests/cluster/placement/test_gang_agreement.py

test-programs:
	@$(MAKE) --no-print-directory $(JOBS) programs

test-unit: test-programs
	@set -e; for test in $(UNIT_TESTS); do $$test; done
	tests/lab/postgres around $(OUT)/tests/test_store

# ARGS goes to pytest, as in ARGS='-k gang'.
test-cluster: test-programs
	MUSTER_BUILD=$(OUT) $(PYTEST) -m 'not ($(LONG))' $(ARGS)

test-pytorch test-ray test-jax test-rollout: test-%:
	@scripts/install-packages build lab test
	@$(MAKE) --no-print-directory test-programs
	MUSTER_BUILD=$(OUT) $(PYTEST) -m $* -s $(ARGS)

# BESIDE and TURNS are for tests/bench/conftest.py, and KUEUE and KUEUE_MANIFESTS for multikueue.py.
.PHONY: bench
bench:
	@scripts/install-packages build lab test bench
	@$(MAKE) --no-print-directory test-programs
	$(PYTEST) -qs tests/bench $(ARGS)
	/usr/bin/python3 tests/bench/plot.py $(OUT)/bench/figures.json $(OUT)/bench/scale.png

lint: quick-lint tidy
tidy: $(patsubst %.c,build/tidy/%.ok,$(ALL_C))

quick-lint: $(OUT)/muster
	@clang-format --dry-run -Werror $(ALL_C) $(HEADERS)
	shellcheck -x $$(grep -rlE '^#!.*(ba)?sh|^# shellcheck shell' .ci scripts tests deploy api)
	/usr/bin/python3 -m flake8 tests
	scripts/check-includes
	scripts/check-calls $(OUT)/obj
	scripts/check-web

# The analyzer's budget for a function. Its default of 225000 takes over twice as long, which CI cannot spare.
TIDY_NODES ?= 75000

build/tidy/%.ok: %.c $(HEADERS) .clang-tidy
	@mkdir -p $(@D)
	@echo "TIDY $<"
	@clang-tidy --quiet $< -- $(LANGUAGE) -fno-caret-diagnostics -Xclang -analyzer-config -Xclang max-nodes=$(TIDY_NODES)
	@touch $@

format:
	@clang-format -i $(ALL_C) $(HEADERS)
	@scripts/check-web --write
