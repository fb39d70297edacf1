package ferrymq.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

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
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The built jar, in other JVMs and class loaders. */
class ProcessTest {
  private static final Path JAR = Path.of("build/java/ferrymq.jar");

  @TempDir Path folder;

  private String java(int status, String... arguments) throws Exception {
    return run(status, javaCommand(arguments));
  }

  private static List<String> javaCommand(String... arguments) throws Exception {
    Path tests =
        Path.of(Programs.class.getProtectionDomain().getCodeSource().getLocation().toURI());
    List<String> command =
        new ArrayList<>(List.of("java", "-Xcheck:jni", "-cp", JAR + File.pathSeparator + tests));
    command.addAll(List.of(arguments));
    return command;
  }

  private String run(int status, List<String> command) throws Exception {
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
  @Execution(ExecutionMode.CONCURRENT)
  @Timeout(value = 20, unit = TimeUnit.MINUTES) // A debug build is slow.
  @ValueSource(strings = {"1000000 100", "100000 10240", "10000 1048576"})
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

  private String start(int status, String... properties) throws Exception {
    List<String> command = javaCommand(properties);
    command.addAll(List.of("ferrymq.jms.Programs", "return", "mem://"));
    return run(status, command);
  }

  @Test
  void theFolderOfTheNativeLibraryCanBeChosen() throws Exception {
    Path missing = folder.resolve("missing");
    String noTemporary = "-Djava.io.tmpdir=" + missing;
    String noHome = "-Duser.home=" + missing;
    String refusal = start(1, noTemporary, noHome);
    assertTrue(
        refusal.contains(missing.toString()) && refusal.contains("ferrymq.native.dir"), refusal);
    start(0, noTemporary, noHome, "-Dferrymq.native.dir=" + folder);
    start(0, noTemporary, noHome, "-Dferrymq.native.path=build/lib/libferrymq.so");
    try (Stream<Path> left = Files.list(folder)) {
      assertEquals(List.of(folder.resolve("output")), left.toList());
    }
  }

  @Test
  void itLoadsThoughTheTemporaryFolderForbidsExecution() throws Exception {
    Path barred = Files.createDirectory(folder.resolve("noexec"));
    // The mount is in a namespace that only this command sees.
    List<String> mounted =
        List.of(
            "unshare",
            "-Urm",
            "sh",
            "-c",
            "mount -t tmpfs -o noexec none \"$0\" && exec \"$@\"",
            barred.toString());
    assumeTrue(
        new ProcessBuilder(mounted).start().waitFor() == 0, "this system lets no user mount");
    for (Path home : List.of(folder, barred)) {
      List<String> command = new ArrayList<>(mounted);
      command.addAll(
          javaCommand(
              "-Djava.io.tmpdir=" + barred,
              "-Duser.home=" + home,
              "ferrymq.jms.Programs",
              "return",
              "mem://"));
      String output = run(home.equals(barred) ? 1 : 0, command);
      assertTrue(
          home.equals(barred) ? output.contains("mounted noexec") : output.isEmpty(), output);
    }
  }

  @Test
  void aLibraryOfAnotherAbiVersionIsRefused() throws Exception {
    Path source =
        Files.writeString(
            folder.resolve("other.c"),
            "int Java_ferrymq_jms_Native_abiVersion(void) { return 999; }");
    Path library = folder.resolve("other.so");
    run(0, List.of("cc", "-shared", "-fPIC", "-o", library.toString(), source.toString()));
    String refusal = start(1, "-Dferrymq.native.path=" + library);
    assertTrue(refusal.contains("has ABI version 999"), refusal);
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
  @Test
  void theGuidesExamplesRun() throws Exception {
    Matcher blocks =
        Pattern.compile("```java\n([^`]*// Prints: ([^\n]*)\n[^`]*|[^`]*)```")
            .matcher(
                Files.readString(Path.of("docs/java.md"))
                    + Files.readString(Path.of("docs/mediation.md")));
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
