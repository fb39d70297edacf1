# Everything that is built goes into build/, laid out as an installation, and into target/.

PREFIX ?= /usr/local
# `PROFILE=dev` builds quickly and runs slowly.
PROFILE ?= release

BUILD := $(CURDIR)/build
DIST := $(CURDIR)/dist
TARGET := $(or $(CARGO_TARGET_DIR),target)/$(if $(filter dev,$(PROFILE)),debug,$(PROFILE))
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
PLATFORM := $(shell uname -sm | tr 'A-Z ' 'a-z-')
SONAME := libferrymq.so.0
LIBRARY := $(BUILD)/lib/$(SONAME)
PYTHON := $(BUILD)/venv/bin/python
C_FLAGS := -std=c11 -O2 -g -Wall -Wextra -Werror -pthread -I$(BUILD)/include
C_LIBS := -L$(BUILD)/lib -Wl,-rpath,$(BUILD)/lib -lferrymq -lm
STRICT := -g -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror -pthread -I$(BUILD)/include
C_TESTS := $(patsubst tests/c/%,$(BUILD)/tests/%,$(basename $(wildcard tests/c/*.c tests/c/*.cpp)))
C_SOURCES = $(shell git ls-files '*.c' '*.h' '*.cpp' '*.hpp' ':!include/ferrymq.h' ':!include/ferrymq/fields.hpp')

export PKG_CONFIG_PATH := $(BUILD)/lib/pkgconfig:$(PKG_CONFIG_PATH)
export LD_LIBRARY_PATH := $(BUILD)/lib$(if $(LD_LIBRARY_PATH),:$(LD_LIBRARY_PATH))
export PATH := $(BUILD)/bin:$(PATH)

.PHONY: all core toolchains install test test-rust test-c test-valgrind test-corpus \
	rust-tests bench bench-docs lint lint-rust lint-c check-generated clean test-crashes test-backlog
.NOTPARALLEL:

all: core

toolchains:
	@tools/require cargo cc c++ pkg-config go python3 java javac mvn

# $(call install-into,DIR). Files that have not changed keep their times, so nothing is rebuilt.
define install-into
	install -CD $(TARGET)/ferrymq "$(1)/bin/ferrymq"
	install -CD -m 644 -t "$(1)/include" include/*.h*
	install -CD -m 644 -t "$(1)/include/ferrymq" include/ferrymq/*
	install -CD $(TARGET)/libferrymq.so "$(1)/lib/$(SONAME)"
	ln -sf $(SONAME) "$(1)/lib/libferrymq.so"
	install -CD -m 644 $(TARGET)/libferrymq.a "$(1)/lib/libferrymq.a"
	install -CD -m 644 -t "$(1)/lib/pkgconfig" $(BUILD)/packaging/*.pc
	install -CD -m 644 -t "$(1)/lib/cmake/ferrymq" $(BUILD)/packaging/*.cmake
endef

$(BUILD)/packaging/%: packaging/%.in Cargo.toml
	@mkdir -p $(@D)
	@sed 's/@VERSION@/$(VERSION)/; s/@SONAME@/$(SONAME)/' $< >$@

core: $(addprefix $(BUILD)/packaging/,ferrymq.pc ferrymqConfig.cmake ferrymqConfigVersion.cmake)
	@tools/require cargo cc
	cargo build --locked --profile $(PROFILE)
	@$(call install-into,$(BUILD))

$(LIBRARY): core ;

install: core
	$(call install-into,$(DESTDIR)$(PREFIX))

# Each defines LANGUAGE, test-LANGUAGE and lint-LANGUAGE, and adds itself to WRAPPERS.
include $(wildcard bindings/*/build.mk)
include packaging/build.mk tests/brokers.mk tests/limits.mk
include examples/build.mk examples/flow/build.mk
include tests/tracing/build.mk
include fuzz/build.mk src/simulation/build.mk tests/soak/build.mk tests/sanitizers/build.mk
include tests/faults/languages/build.mk

test: toolchains test-rust test-c $(WRAPPERS:%=test-%)

# Most of these tests wait more than they work.
test-rust:
	RUST_TEST_THREADS=6 cargo test --locked --no-fail-fast

rust-tests:
	cargo test --locked --no-run

# The long forms of the store's tests. `make test` runs 20 rounds of the first.
ROUNDS ?= 500
test-crashes:
	FERRYMQ_ROUNDS=$(ROUNDS) cargo test --locked --release --test serve crashes:: -- --nocapture

test-backlog:
	cargo test --locked --release --test serve backlog:: -- --ignored --nocapture --test-threads 1

$(BUILD)/tests/%: tests/c/%.c $(wildcard tests/c/*.h) $(LIBRARY)
	@mkdir -p $(@D)
	cc $(C_FLAGS) $< -o $@ $(C_LIBS)

$(BUILD)/tests/%: tests/c/%.cpp $(wildcard tests/c/*.h include/*.hpp include/ferrymq/*) $(LIBRARY)
	@mkdir -p $(@D)
	c++ -std=c++17 $(STRICT) $< -o $@ $(C_LIBS)

test-c: $(C_TESTS)
	@for name in $$(grep ^ferry_ packaging/symbols.txt); do \
	  grep -qw $$name tests/c/races.c || { echo "add $$name to tests/c/races.c"; exit 1; }; done
	@set -e; for test in $^; do echo $$test; $$test; done
	cc -std=c99 $(STRICT) examples/poll_loop/main.c -o $(BUILD)/tests/poll_loop $(C_LIBS)
	test "$$($(BUILD)/tests/poll_loop)" = "1000 sales at 100 tills: 5500 cents"

.PHONY: test-costs
test-costs: python
	@tools/require strace
	cc $(C_FLAGS) tests/costs/probe.c -o $(BUILD)/costs-probe $(C_LIBS)
	cc $(C_FLAGS) tests/costs/bursts.c -o $(BUILD)/costs-bursts $(C_LIBS)
	$(BUILD)/costs-bursts
	FERRYMQ_COSTS_PROBE=$(BUILD)/costs-probe python3 tools/broker serve --memory -- $(PYTEST) tests/costs

test-valgrind: $(C_TESTS)
	@tools/require valgrind
	@set -e; for test in $^; do echo valgrind $$test; \
	  valgrind -q --fair-sched=yes --error-exitcode=1 --leak-check=full \
	    --show-leak-kinds=definite,indirect --errors-for-leak-kinds=definite,indirect $$test; done

test-corpus:
	cargo test --locked --test corpus --test corpus_jndi -- --ignored

bench: toolchains core $(WRAPPERS)
	$(PYTHON) benches/run.py $(if $(CASES),--cases $(CASES)) $(if $(OUT),--out $(OUT))

bench-docs:
	python3 benches/publish.py $(OUT) docs/performance.md

lint: lint-rust lint-c $(WRAPPERS:%=lint-%)

lint-rust:
	cargo fmt --check
	cargo clippy --locked --all-targets --all-features -- -D warnings

lint-c:
	@tools/require clang-format
	clang-format --dry-run -Werror $(C_SOURCES)

check-generated: check-symbols
	python3 tools/generate --check
	git diff --exit-code include

clean:
	rm -rf build target
