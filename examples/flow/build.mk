.PHONY: test-flow-postgres test-flow-brokers

# Lookups in a PostgreSQL that tools/broker starts.
test-flow-postgres:
	python3 tools/broker postgres -- \
	  cargo test --locked --test serve flows::postgres -- --ignored --test-threads 1

# The example flow between two running brokers, with SQLite and with PostgreSQL.
test-flow-brokers:
	@test -n "$$FERRYMQ_FROM_URL" -a -n "$$FERRYMQ_TO_URL" || \
	  { echo "set FERRYMQ_FROM_URL and FERRYMQ_TO_URL" >&2; exit 2; }
	python3 tools/broker postgres -- \
	  cargo test --locked --test serve flows::brokers -- --ignored --test-threads 1
