# make fuzz [TARGET=name] [SECONDS=600]. A finding is left in fuzz/artifacts, and
# `fuzz/target/debug/NAME FILE` runs it again.

FUZZ_TARGETS := $(basename $(notdir $(wildcard fuzz/fuzz_targets/*.rs)))
# The main Makefile has a TARGET of its own, so only one from the command line counts.
FUZZ_CHOSEN = $(if $(filter command line,$(origin TARGET)),$(TARGET),$(FUZZ_TARGETS))
SECONDS ?= 600
FUZZ_LIMITS := -rss_limit_mb=1024 -malloc_limit_mb=512 -timeout=20 -max_len=16384

.PHONY: fuzz fuzz-build lint-fuzz

# The lock file starts as the product's, so that the same dependencies are tested.
fuzz-build:
	@tools/require cargo c++
	cp Cargo.lock fuzz/Cargo.lock
	RUSTC_WRAPPER=$(CURDIR)/fuzz/instrument cargo build --manifest-path fuzz/Cargo.toml \
	  $(FUZZ_CHOSEN:%=--bin %)

# The environment is empty because a JNDI file can quote it.
fuzz: fuzz-build
	@failed=; for name in $(FUZZ_CHOSEN); do \
	  mkdir -p fuzz/corpus/$$name fuzz/artifacts; \
	  env -i FERRYMQ_FUZZ_CORPUS=fuzz/corpus/$$name fuzz/target/debug/$$name fuzz/corpus/$$name \
	    $(FUZZ_LIMITS) -max_total_time=$(SECONDS) -artifact_prefix=fuzz/artifacts/$$name- \
	    2>fuzz/artifacts/$$name.log || failed="$$failed $$name"; \
	  echo "$$name: $$(grep -a '^#[0-9]' fuzz/artifacts/$$name.log | tail -1)"; \
	done; \
	if [ -n "$$failed" ]; then echo "findings in:$$failed; see fuzz/artifacts/NAME.log"; exit 1; fi

lint-rust: lint-fuzz

lint-fuzz:
	cargo fmt --check --manifest-path fuzz/Cargo.toml
