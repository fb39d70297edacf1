package ferrymq.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.JMSContext;
import java.io.File;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The built jar, in other JVMs and class loaders. */
class ProcessTest {
  private static final Path JAR = Path.of("build/java/ferrymq.jar");

  @TempDir Path folder;

  private String java(int status, String... arguments) throws Exception {
    Path tests =
        Path.of(Programs.class.getProtectionDomain().getCodeSource().getLocation().toURI());
    List<String> command =
        new ArrayList<>(List.of("java", "-Xcheck:jni", "-cp", JAR + File.pathSeparator + tests));
    command.addAll(List.of(arguments));
    Path output = folder.resolve("output");
    Process process =
        new ProcessBuilder(command)
            .redirectErrorStream(true)
            .redirectOutput(output.toFile())
            .start();
    try {
      int ended = process.waitFor();
      assertEquals(status, ended, Files.readString(output));
      return Files.readString(output).strip();
    } finally {
      process.destroyForcibly();
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"return", "listen", "throw"})
  void aProgramThatClosesNothingEndsQuietlyAndLosesNothing(String ending) throws Exception {
    String url = "file://" + folder.resolve("bus");
    assertEquals("", java(ending.equals("throw") ? 1 : 0, "ferrymq.jms.Programs", ending, url));
    try (JMSContext context = new FerryConnectionFactory(url).createContext()) {
      Enumeration<?> left = context.createBrowser(context.createQueue("left")).getEnumeration();
      assertEquals(501, Collections.list(left).size());
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"100000 10240", "2000 1048576"})
  void memoryStaysFlatThoughNoMessageIsDisposed(String countAndSize) throws Exception {
    String[] work = countAndSize.split(" ", -1);
    String[] result =
        java(
                0,
                "-Xms64m",
                "-Xmx64m",
                "-XX:+DisableExplicitGC",
                "ferrymq.jms.Programs",
                "memory",
                work[0],
                work[1])
            .split(" ", -1);
    assertTrue(Integer.parseInt(result[0]) < 100, "it grew by " + result[0] + " MiB");
    assertEquals("0", result[1], "handles left");
  }

  @Test
  void theFolderOfTheNativeLibraryCanBeChosen() throws Exception {
    String missing = "-Djava.io.tmpdir=" + folder.resolve("missing");
    assertTrue(
        java(1, missing, "ferrymq.jms.Programs", "return", "mem://")
            .contains("ferrymq.native.dir"));
    java(0, missing, "-Dferrymq.native.dir=" + folder, "ferrymq.jms.Programs", "return", "mem://");
    java(
        0,
        missing,
        "-Dferrymq.native.path=build/lib/libferrymq.so",
        "ferrymq.jms.Programs",
        "return",
        "mem://");
    try (Stream<Path> left = Files.list(folder)) {
      assertEquals(List.of(folder.resolve("output")), left.toList());
    }
  }

  @Test
  void severalClassLoadersEachGetTheirOwnCopy() throws Exception {
    try (URLClassLoader second = loader()) {
      try (URLClassLoader first = loader()) {
        exchangeIn(first);
        exchangeIn(second);
      }
      System.gc();
      try (URLClassLoader third = loader()) {
        exchangeIn(third);
      }
      exchangeIn(second);
    }
  }

  private static URLClassLoader loader() throws IOException {
    URL tests = Programs.class.getProtectionDomain().getCodeSource().getLocation();
    return new URLClassLoader(
        new URL[] {JAR.toUri().toURL(), tests}, ClassLoader.getPlatformClassLoader());
  }

  private static void exchangeIn(ClassLoader loader) throws Exception {
    assertSame(loader, loader.loadClass("ferrymq.jms.Programs").getMethod("exchange").invoke(null));
  }

  /** Each block of the guide runs by itself, and prints what its last comment says. */
  @ParameterizedTest
  @ValueSource(strings = {"docs/java.md", "docs/java-topics.md"})
  void theGuidesExamplesRun(String guide) throws Exception {
    Matcher blocks =
        Pattern.compile("```java\n([^`]*// Prints: ([^\n]*)\n[^`]*|[^`]*)```")
            .matcher(Files.readString(Path.of(guide)));
    int count = 0;
    while (blocks.find()) {
      String source =
          "import ferrymq.jms.*; import jakarta.jms.*; class Example { public static void"
              + " main(String[] args) throws Exception {\n"
              + blocks.group(1)
              + "}}";
      assertEquals(
          blocks.group(2),
          java(0, Files.writeString(folder.resolve("Example.java"), source).toString()));
      count++;
    }
    assertTrue(count > 0);
  }
}
