package ferrymq.jms;

import jakarta.jms.JMSException;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.ObjectInputFilter;
import java.io.ObjectInputStream;
import java.io.ObjectStreamClass;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;

/** The classes that the body of a received object message may be made of. */
final class AllowedClasses implements Serializable {
  private static final long serialVersionUID = 1;
  private static final int MAX_DEPTH = 64;

  static final AllowedClasses DEFAULT =
      new AllowedClasses("java.lang.*;java.math.*;java.time.*;java.util.*");

  final String patterns;

  private AllowedClasses(String patterns) {
    this.patterns = patterns;
  }

  /** The first pattern that matches counts, so later ones go in front. */
  AllowedClasses and(String pattern) {
    AllowedClasses more = new AllowedClasses(pattern + ";" + patterns);
    more.filter();
    return more;
  }

  private ObjectInputFilter filter() {
    return ObjectInputFilter.Config.createFilter("maxdepth=" + MAX_DEPTH + ";" + patterns + ";!*");
  }

  Serializable deserialize(ByteArrayInputStream bytes, boolean isTrusted) throws JMSException {
    // No honest array has many more elements than the body has bytes.
    long longestArray = 8L * bytes.available() + 1024;
    ObjectInputFilter listed = filter();
    List<String> refusals = new ArrayList<>();
    ObjectInputFilter guard =
        seen -> {
          ObjectInputFilter.Status status =
              seen.arrayLength() > longestArray
                  ? ObjectInputFilter.Status.REJECTED
                  : listed.checkInput(seen);
          if (status == ObjectInputFilter.Status.REJECTED) {
            refusals.add(
                seen.serialClass() == null || seen.depth() > MAX_DEPTH
                    ? "its depth"
                    : seen.serialClass().getTypeName());
          }
          return status;
        };
    try (ObjectInputStream in = new ContextInput(bytes)) {
      if (!isTrusted) {
        in.setObjectInputFilter(ObjectInputFilter.merge(guard, in.getObjectInputFilter()));
      }
      return (Serializable) in.readObject();
    } catch (IOException | ClassNotFoundException | RuntimeException cause) {
      throw Failures.format(
          refusals.isEmpty()
              ? "the object cannot be deserialized"
              : "the object is refused for "
                  + refusals.get(0)
                  + "; see FerryConnectionFactory.allowClasses",
          cause);
    }
  }

  /** Also finds the classes of an application whose loader is below the provider's. */
  private static final class ContextInput extends ObjectInputStream {
    ContextInput(InputStream in) throws IOException {
      super(in);
    }

    @Override
    protected Class<?> resolveClass(ObjectStreamClass description)
        throws IOException, ClassNotFoundException {
      try {
        return Class.forName(
            description.getName(), false, Thread.currentThread().getContextClassLoader());
      } catch (ClassNotFoundException unknown) {
        return super.resolveClass(description);
      }
    }
  }
}
