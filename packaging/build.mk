# The packages, and the checks of what they promise.

STAGE := $(BUILD)/stage
C_PACKAGE := ferrymq-$(VERSION)-$(PLATFORM)
GO_MODULE := ferrymq.invalid/ferrymq@v$(VERSION)
C_SYMBOLS = $(filter ferry_%,$(file <packaging/symbols.txt))
PORTABLE_TARGETS := aarch64-unknown-linux-gnu aarch64-apple-darwin x86_64-pc-windows-gnu

.PHONY: dist dist-c dist-go dist-python test-dist test-packages test-cargo-install check-symbols check-portable

dist: dist-c dist-go dist-python dist-java

# The static library becomes one object in which only the C ABI is global, so that it cannot collide
# with another Rust library in the same program.
dist-c: core
	rm -rf $(STAGE)/$(C_PACKAGE)
	@$(call install-into,$(STAGE)/$(C_PACKAGE))
	@cd $(STAGE)/$(C_PACKAGE) && cp $(CURDIR)/LICENSE . && strip bin/ferrymq lib/$(SONAME) && \
	  ld -r -S --gc-sections --force-group-allocation $(C_SYMBOLS:%=-u %) lib/libferrymq.a -o ferrymq.o && \
	  objcopy -R .llvmbc -R .llvmcmd --strip-unneeded --wildcard -G 'ferry_*' ferrymq.o && \
	  rm lib/libferrymq.a && ar rcs lib/libferrymq.a ferrymq.o && rm ferrymq.o
	mkdir -p $(DIST)
	tar -C $(STAGE) -czf $(DIST)/$(C_PACKAGE).tar.gz $(C_PACKAGE)

# The zip is laid out as a module proxy serves it. A module inside this one is no part of it.
dist-go: dist-c
	rm -rf $(STAGE)/go
	mkdir -p $(STAGE)/go/$(GO_MODULE)
	cp -r bindings/go/. LICENSE include/ferrymq.h $(STAGE)/$(C_PACKAGE)/lib/libferrymq.a $(STAGE)/go/$(GO_MODULE)
	cp packaging/link.go.in $(STAGE)/go/$(GO_MODULE)/link.go
	cd $(STAGE)/go/$(GO_MODULE) && rm -r build.mk *_test.go internal $$(find */ -name go.mod -printf '%h\n')
	rm -f $(DIST)/ferrymq-go-$(VERSION)-$(PLATFORM).zip
	cd $(STAGE)/go && find * -type f | sort | zip -q -@ $(DIST)/ferrymq-go-$(VERSION)-$(PLATFORM).zip

dist-python: dist-c $(VENV)/tools-installed
	rm -f $(DIST)/*.whl
	cd bindings/python && FERRYMQ_LIBRARY=$(STAGE)/$(C_PACKAGE)/lib/$(SONAME) $(VENV)/bin/hatchling build -d $(DIST)

test-dist: test-packages test-cargo-install

test-packages: dist test-dist-java
	PROFILE=$(PROFILE) CARGO_TARGET_DIR=$(abspath $(TARGET)/..) tests/install/run c python go

# Cargo compiles the crate again for this, so it gets the quick profile.
test-cargo-install:
	PROFILE=dev CARGO_TARGET_DIR=$(abspath $(TARGET)/..) tests/install/run cargo

check-symbols: core
	nm -D --defined-only $(LIBRARY) | awk '{ print $$3 }' | LC_ALL=C sort | diff packaging/symbols.txt -

# Type-checking links nothing, so the build script of ring, which needs each target's C compiler, is
# overridden by the name that it links under.
RING_LINKS = ring_core_$(subst .,_,$(lastword $(subst @, ,$(shell cargo pkgid ring))))_
check-portable:
	rustup target add $(PORTABLE_TARGETS)
	cargo check --locked --lib --no-default-features $(foreach target,$(PORTABLE_TARGETS), \
	  --target $(target) --config 'target.$(target).$(RING_LINKS).rustc-link-lib=[]')
