WRAPPERS += go

GO_MODULES = $(dir $(shell git ls-files '*go.mod'))
STATICCHECK_VERSION := v0.8.2
STATICCHECK := $(BUILD)/tools/staticcheck-$(STATICCHECK_VERSION)/staticcheck

# Go's cache does not see a change in a header outside the package, but it does see the flags.
go test-go lint-go demo bench tracing test-tracing soak test-faults: export CGO_CPPFLAGS += -DFERRY_HEADER=$(firstword $(shell cksum include/ferrymq.h))

.PHONY: go test-go lint-go

go: core
	@tools/require go pkg-config
	go -C bindings/go build -o $(BUILD)/bin/cases-go ./internal/cmd/cases

test-go: go
	go -C bindings/go test -race -count=1 ./...
	go -C bindings/go test -count=1 -run TestMemory .
	go -C examples/request_reply test -count=1 .

$(STATICCHECK):
	@tools/require go
	GOBIN=$(@D) go install honnef.co/go/tools/cmd/staticcheck@$(STATICCHECK_VERSION)

lint-go: core $(STATICCHECK)
	@unformatted=$$(gofmt -l $(GO_MODULES)); test -z "$$unformatted" || { echo "run gofmt on $$unformatted"; exit 1; }
	set -e; for module in $(GO_MODULES); do (cd $$module; go vet ./...; $(STATICCHECK) ./...); done
