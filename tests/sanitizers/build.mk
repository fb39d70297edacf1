# The C and C++ tests under AddressSanitizer and ThreadSanitizer. It is not part of CI, and needs
# `rustup toolchain install nightly --component rust-src`.

HOST = $(shell rustc +nightly --print host-tuple)
RUNTIME_address := asan
RUNTIME_thread := tsan
# ThreadSanitizer must see the standard library's own locks, so that is built too.
CARGO_thread := -Zbuild-std
SANITIZED = $(or $(CARGO_TARGET_DIR),target)/sanitizers/$*

.PHONY: test-sanitizers

test-sanitizers: test-sanitizer-address test-sanitizer-thread

sanitized-library-%:
	RUSTFLAGS=-Zsanitizer=$* CARGO_INCREMENTAL=0 cargo +nightly rustc --locked --lib --crate-type staticlib \
	  --no-default-features --target $(HOST) --target-dir $(SANITIZED) $(CARGO_$*)

# The runtime is Rust's, since the C compiler's may be too old for it. A test may leave the library's
# threads running, and starts new ones after a fork.
test-sanitizer-%: sanitized-library-%
	@set -e; for source in $(wildcard tests/c/*.c tests/c/*.cpp); do echo $* $$source; \
	  cc -g -fsanitize=$* -Iinclude -c $$source -o $(SANITIZED)/test.o; \
	  c++ $(SANITIZED)/test.o $(SANITIZED)/$(HOST)/debug/libferrymq.a -pthread -ldl -Wl,--gc-sections \
	    -Wl,--whole-archive $$(rustc +nightly --print target-libdir)/librustc-nightly_rt.$(RUNTIME_$*).a \
	    -Wl,--no-whole-archive -o $(SANITIZED)/test; \
	  TSAN_OPTIONS=die_after_fork=0 $(SANITIZED)/test; done
