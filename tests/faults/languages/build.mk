# The faults of a broker, as each language meets them.

PUPPETS := $(BUILD)/puppets

.PHONY: test-faults

test: test-faults

test-faults: python java
	javac -cp $(JAVA_CLASSPATH) -d $(PUPPETS) tests/faults/languages/Puppet.java
	cc $(C_FLAGS) tests/faults/languages/puppet.c -o $(PUPPETS)/c $(C_LIBS)
	go -C tests/faults/languages/go build -o $(PUPPETS)/go .
	$(PYTEST) tests/faults/languages
