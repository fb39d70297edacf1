# The Java wrapper. The jar's manifest names its dependencies, so the jar alone is a class path.

WRAPPERS += java
JAVA_CLASSPATH := $(BUILD)/java/ferrymq.jar

MAVEN := mvn --batch-mode --quiet --file bindings/java/pom.xml
JAVA_POM := bindings/java/pom.xml
JAVA_NATIVE := $(BUILD)/java-native/$(PLATFORM)/libferrymq.so
JAVA_CASES := bindings/java/src/test/java/ferrymq/jms/Cases.java
JAVA_PACKAGE := $(DIST)/ferrymq-$(VERSION)
JAVA_FILES = $(shell git ls-files '*.java')
# google-java-format and Error Prone are built on the compiler's internals.
JAVAC_INTERNALS := $(foreach package,api code comp file main model parser processing tree util, \
	--add-opens=jdk.compiler/com.sun.tools.javac.$(package)=ALL-UNNAMED)
JAVA_FORMAT := java $(JAVAC_INTERNALS) -cp '$(BUILD)/java-lint/*' com.google.googlejavaformat.java.Main

.PHONY: java test-java test-java-interop dist-java test-dist-java lint-java format-java

java: $(JAVA_CLASSPATH) $(BUILD)/bin/cases-java

$(JAVA_NATIVE): $(LIBRARY)
	@mkdir -p $(@D)
	strip -o $@ $<

$(JAVA_CLASSPATH): $(JAVA_POM) $(JAVA_NATIVE) $(shell find bindings/java/src/main -type f)
	@tools/require java javac mvn
	$(MAVEN) -Dmaven.test.skip package dependency:copy-dependencies -DincludeScope=runtime -DoutputDirectory=$(@D)
	cp bindings/java/target/ferrymq.jar $@

$(BUILD)/bin/cases-java: $(JAVA_CASES) $(JAVA_CLASSPATH)
	javac -encoding UTF-8 -cp $(JAVA_CLASSPATH) -d $(BUILD)/java-cases $<
	printf '#!/bin/sh\ncd "%s" && exec java -cp "%s" ferrymq.jms.Cases "$$@"\n' \
	  $(CURDIR) $(JAVA_CLASSPATH):$(BUILD)/java-cases >$@
	chmod +x $@

# $(call test-with-maven,ARGUMENTS). -Xcheck:jni only warns of most faults, in the JVM's own output.
define test-with-maven
	$(MAVEN) $(1) test
	test -s $(BUILD)/java/jvm.log && ! grep -A 8 '^WARNING.*\(JNI\|native\)' $(BUILD)/java/jvm.log
endef

test-java: java
	$(call test-with-maven)

test-java-interop: java
	@test -n "$$FERRYMQ_TEST_URL" || { echo "run it under tools/broker, which sets FERRYMQ_TEST_URL"; exit 1; }
	$(call test-with-maven,-Pinterop)

dist-java: $(JAVA_CLASSPATH)
	install -D -m 644 $< $(JAVA_PACKAGE).jar
	install -m 644 $(JAVA_POM) $(JAVA_PACKAGE).pom

test-dist-java: dist-java
	bindings/java/test-package $(JAVA_PACKAGE)

$(BUILD)/java-lint: $(JAVA_POM)
	@tools/require java javac mvn
	rm -rf $@
	$(MAVEN) -Plint dependency:copy-dependencies -DoutputDirectory=$@

format-java: $(BUILD)/java-lint
	@$(JAVA_FORMAT) --replace $(JAVA_FILES)

# Programs of one file have no package.
lint-java: $(BUILD)/java-lint
	@$(JAVA_FORMAT) --dry-run --set-exit-if-changed $(JAVA_FILES)
	@javac $(addprefix -J,$(JAVAC_INTERNALS)) -encoding UTF-8 -Xlint:all,-path,-processing -Werror \
	  -XDcompilePolicy=simple --should-stop=ifError=FLOW -XDaddTypeAnnotationsToSymbol=true \
	  '-Xplugin:ErrorProne -Xep:DefaultPackage:OFF' -processorpath "$$(printf '%s:' $(BUILD)/java-lint/*.jar)" \
	  -cp "$(BUILD)/java-lint/*:$(TRACING)/jars/*$(foreach jars,artemis-server activemq-server qpid-jms,:$$(python3 tools/broker classpath $(jars)))" \
	  -d $(BUILD)/java-linted $(JAVA_FILES)
