# The limits that take much time or memory to reach. `make test` tries the others.

.PHONY: test-limits

test-limits: $(BUILD)/tests/limits/live_messages
	$<
	cargo test --locked --profile $(PROFILE) --test serve --test security limits:: -- --ignored --test-threads 1
