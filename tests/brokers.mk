# The tests that need a broker, which tools/broker installs and starts.

BROKER := python3 tools/broker
ON_BROKER := cargo test --locked --no-fail-fast

.PHONY: test-brokers test-rust-brokers test-interop-brokers test-artemis test-rabbitmq test-activemq \
	test-artemis-pair test-security on-artemis on-rabbitmq on-activemq on-broker on-plainer-broker

test-brokers: test-rust-brokers test-interop-brokers

test-rust-brokers: test-artemis test-artemis-pair test-rabbitmq test-activemq test-security test-flow-postgres

test-interop-brokers: core $(WRAPPERS)
	$(BROKER) artemis -- $(MAKE) test-interop test-java-interop
	$(BROKER) serve --memory -- $(MAKE) test-interop test-java-interop

test-artemis test-rabbitmq test-activemq: test-%: rust-tests
	$(BROKER) $* -- $(MAKE) on-$*

on-broker:
	$(ON_BROKER) --test behaviour -- --ignored --test-threads 6
	$(ON_BROKER) --test serve cli:: -- --ignored --test-threads 4

on-artemis: on-broker
	$(ON_BROKER) --test faults -- --ignored --skip pair_of_brokers --test-threads 6

test-artemis-pair: rust-tests
	$(BROKER) artemis-pair -- $(ON_BROKER) --test faults -- --ignored pair_of_brokers

# The other tests of faults need a broker that detects duplicates, or has selectors.
on-plainer-broker: on-broker
	$(ON_BROKER) --test faults -- --ignored come_back a_stale_ack checks_the_password

on-activemq: on-plainer-broker

on-rabbitmq: on-plainer-broker
	FERRYMQ_TO_URL=$$FERRYMQ_TEST_URL $(BROKER) artemis -- \
	  sh -c 'FERRYMQ_FROM_URL=$$FERRYMQ_TEST_URL $(MAKE) test-flow-brokers'

# TLS, WebSocket and logins against Artemis and Qpid JMS, which it starts itself.
test-security:
	$(ON_BROKER) --test security others:: -- --ignored
