package ferrymq.jms;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.URL;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;

/** Finds and loads the native library. */
final class NativeLibrary {
  private static final String PATH = "ferrymq.native.path";
  private static final String FOLDER = "ferrymq.native.dir";
  private static final String NAME = System.mapLibraryName("ferrymq");

  private NativeLibrary() {}

  static void load() {
    String installed = System.getProperty(PATH);
    try {
      if (installed == null) {
        loadBundled();
      } else {
        System.load(Path.of(installed).toAbsolutePath().toString());
      }
    } catch (NoSuchMethodError cause) {
      throw mismatch("has other native methods", cause);
    }
  }

  static LinkageError mismatch(String difference, Throwable cause) {
    return new LinkageError(
        "the ferrymq library %s; it must be of the same build as the jar (see the system property %s)"
            .formatted(difference, PATH),
        cause);
  }

  /** As {@code linux-x86_64}, whatever this JVM calls them. */
  private static String platform() {
    String system = System.getProperty("os.name").toLowerCase(Locale.ROOT).split(" ", -1)[0];
    return system.replace("mac", "macos")
        + "-"
        + System.getProperty("os.arch").replace("amd64", "x86_64").replace("arm64", "aarch64");
  }

  private static void loadBundled() {
    URL bundled = NativeLibrary.class.getResource("/ferrymq/native/" + platform() + "/" + NAME);
    if (bundled == null) {
      throw new UnsatisfiedLinkError(
          "this jar has no ferrymq library for %s; set the system property %s to the path of one"
              .formatted(platform(), PATH));
    }
    // Hardened systems forbid execution in the temporary folder.
    List<String> properties =
        System.getProperty(FOLDER) == null
            ? List.of("java.io.tmpdir", "user.home")
            : List.of(FOLDER);
    List<String> attempts = new ArrayList<>();
    for (String property : properties) {
      String folder = System.getProperty(property);
      try {
        loadCopy(bundled, Path.of(folder));
        return;
      } catch (IOException | UnsatisfiedLinkError cause) {
        attempts.add("%s (%s): %s".formatted(folder, property, cause));
      }
    }
    throw new UnsatisfiedLinkError(
        ("the ferrymq library cannot be loaded from a copy in %s. The folder may be missing,"
                + " read-only or mounted noexec; set the system property %s to another")
            .formatted(String.join(", or in ", attempts), FOLDER));
  }

  /** The copy has a name of its own, because a JVM binds a file to one class loader. */
  private static void loadCopy(URL library, Path folder) throws IOException {
    Path copy = Files.createTempFile(folder, null, "-" + NAME).toAbsolutePath();
    try {
      try (InputStream in = library.openStream();
          OutputStream out = Files.newOutputStream(copy)) {
        in.transferTo(out);
      }
      System.load(copy.toString());
    } finally {
      // Windows keeps a loaded file.
      if (!copy.toFile().delete()) {
        copy.toFile().deleteOnExit();
      }
    }
  }
}
