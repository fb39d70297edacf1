# The C and C++ tests under AddressSanitizer and ThreadSanitizer. It is not part of CI, and needs
# `rustup toolchain install nightly --component rust-src`.

HOST = $(shell rustc +nightly --print host-tuple)
NIGHTLY = $(shell rustc +nightly --print target-libdir)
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

# The runtime is Rust's, since the C compiler's may be too old for it, and so is the linker, for speed.
# One test starts threads after a fork, and one starts a server.
test-sanitizer-%: sanitized-library-% core
	@for source in $(wildcard tests/c/*.c tests/c/*.cpp); do echo $* $$source; \
	  cc -g -fsanitize=$* -Iinclude -c $$source -o $(SANITIZED)/test.o && \
	  c++ -fuse-ld=lld -B$(NIGHTLY)/../bin/gcc-ld -o $(SANITIZED)/test $(SANITIZED)/test.o \
	    -Wl,--whole-archive $(NIGHTLY)/librustc-nightly_rt.$(RUNTIME_$*).a -Wl,--no-whole-archive \
	    $(SANITIZED)/$(HOST)/debug/libferrymq.a -Wl,--gc-sections -pthread -ldl && \
	  TSAN_OPTIONS=die_after_fork=0 $(SANITIZED)/test || failed=1; done; test -z "$$failed"
