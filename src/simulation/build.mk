# The long forms of the simulation. `make test` runs its first 300 seeds.

# A count, or a range such as 5000..6000.
SEEDS ?= 100000

.PHONY: test-simulation test-planted

# Optimised, but with every assertion and overflow check on.
test-simulation:
	FERRYMQ_SIMULATION_SEEDS=$(SEEDS) cargo test --locked --lib \
	  --config profile.dev.package.ferrymq.opt-level=2 simulation::every_promise_holds -- --nocapture

test-planted:
	tests/planted/run
