.PHONY: demo

# Only a URL on make's command line counts. It travels in the environment, so no shell reads it.
DEMO_URL := $(if $(filter command line,$(origin URL)),$(value URL))
demo: export FERRYMQ_TEST_URL = $(DEMO_URL)

demo: toolchains core go python java
	@mkdir -p $(BUILD)/examples
	cc $(C_FLAGS) examples/pipeline/publish.c -o $(BUILD)/examples/publish $(C_LIBS)
	go -C examples/pipeline/price build -o $(BUILD)/examples/price .
	javac -cp $(JAVA_CLASSPATH) -d $(BUILD)/examples examples/pipeline/Total.java
	@echo
	@$(if $(DEMO_URL),,python3 tools/broker serve --memory --) $(PYTHON) examples/pipeline/run.py
