# One trace across the languages, and across other people's JMS clients.

TRACING := $(BUILD)/tracing
TRACING_MAVEN := mvn --batch-mode --quiet --file tests/tracing/pom.xml
TRACING_AGENT := io.opentelemetry.javaagent:opentelemetry-javaagent:2.34.0

.PHONY: tracing test-tracing test-tracing-others

$(TRACING)/jars: tests/tracing/pom.xml
	@tools/require mvn
	rm -rf $@
	$(TRACING_MAVEN) dependency:copy-dependencies -DoutputDirectory=$@

$(TRACING)/opentelemetry-javaagent.jar:
	$(TRACING_MAVEN) dependency:copy -Dartifact=$(TRACING_AGENT) -Dmdep.stripVersion -DoutputDirectory=$(@D)

lint-java: $(TRACING)/jars

tracing: python java $(TRACING)/jars
	go -C bindings/go/otelferrymq build -o $(TRACING)/relay ./internal/relay

# On the broker at FERRYMQ_TEST_URL, or else on a bus of its own.
test-tracing: tracing
	go -C bindings/go/otelferrymq test -count=1 .
	$(PYTEST) tests/tracing/test_one_trace.py

test-tracing-others: python $(TRACING)/jars $(TRACING)/opentelemetry-javaagent.jar
	$(PYTEST) tests/tracing/test_others.py
