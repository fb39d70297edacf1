package ferrymq.jms;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;

/** Finds and loads the native library. */
final class NativeLibrary {
  private static final String PATH = "ferrymq.native.path";
  private static final String FOLDER = "ferrymq.native.dir";

  private NativeLibrary() {}

  static void load() {
    String installed = System.getProperty(PATH);
    if (installed != null) {
      System.load(Path.of(installed).toAbsolutePath().toString());
      return;
    }
    String system = System.getProperty("os.name").toLowerCase(Locale.ROOT).replace(" ", "");
    String platform = system + "-" + System.getProperty("os.arch");
    String name = System.mapLibraryName("ferrymq");
    String folder = System.getProperty(FOLDER, System.getProperty("java.io.tmpdir"));
    try (InputStream bundled =
        NativeLibrary.class.getResourceAsStream("/ferrymq/native/" + platform + "/" + name)) {
      if (bundled == null) {
        throw new UnsatisfiedLinkError(
            "this jar has no ferrymq library for "
                + platform
                + "; set the system property "
                + PATH
                + " to the path of one");
      }
      loadCopy(bundled, Path.of(folder), name);
    } catch (IOException cause) {
      throw new LinkageError(
          "the ferrymq library cannot be loaded from a copy in "
              + folder
              + " ("
              + cause
              + "); set the system property "
              + FOLDER
              + " to a writable folder that allows execution",
          cause);
    }
  }

  /** The copy has a name of its own, because a JVM binds a file to one class loader. */
  private static void loadCopy(InputStream library, Path folder, String name) throws IOException {
    Path copy = Files.createTempFile(folder, null, "-" + name).toAbsolutePath();
    try {
      try (OutputStream out = Files.newOutputStream(copy)) {
        library.transferTo(out);
      }
      System.load(copy.toString());
    } catch (UnsatisfiedLinkError cause) {
      throw new IOException(cause.getMessage(), cause);
    } finally {
      Files.delete(copy);
    }
  }
}
