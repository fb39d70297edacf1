# The limits that take much time or memory to reach. `make test` tries the others.

.PHONY: test-limits

test-limits:
	cargo test --locked --profile $(PROFILE) --test serve limits:: -- --ignored --test-threads 1
