# Long-lived programs in each language, on a server that is restarted. It is not part of CI.

MINUTES ?= 30
SOAK := $(BUILD)/soak

.PHONY: soak test-soak

soak: python java
	javac -cp $(JAVA_CLASSPATH) -d $(SOAK) tests/soak/Soak.java
	cc $(C_FLAGS) tests/soak/soak.c -o $(SOAK)/soak-c $(C_LIBS)
	cc $(STRICT) -shared -fPIC tests/soak/heap.c -o $(SOAK)/heap.so
	go -C tests/soak/go build -o $(SOAK)/soak-go .
	cp tests/soak/soak.py $(SOAK)

test-soak: soak
	python3 tests/soak/run.py $(BUILD) $(MINUTES) 2>$(SOAK)/log || { tail $(SOAK)/log; false; }
