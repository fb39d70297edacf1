package ferrymq.jms;

import static java.nio.charset.StandardCharsets.UTF_8;

import jakarta.jms.JMSException;
import jakarta.jms.Queue;
import jakarta.jms.Topic;
import java.lang.ref.Reference;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Hashtable;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import javax.naming.Binding;
import javax.naming.CompositeName;
import javax.naming.ConfigurationException;
import javax.naming.Context;
import javax.naming.InitialContext;
import javax.naming.Name;
import javax.naming.NameClassPair;
import javax.naming.NameNotFoundException;
import javax.naming.NameParser;
import javax.naming.NamingEnumeration;
import javax.naming.NamingException;
import javax.naming.NotContextException;
import javax.naming.OperationNotSupportedException;

/**
 * The core's JNDI directory, which is flat. What it inherits goes through {@link
 * #getDefaultInitCtx}, and so is refused.
 */
// JNDI has Hashtable in its interfaces, and the only lookup called here deserializes nothing.
@SuppressWarnings({"JdkObsolete", "BanJNDI"})
final class Directory extends InitialContext {
  private final Hashtable<?, ?> environment;
  private final Handle handle;

  Directory(Hashtable<?, ?> environment) throws NamingException {
    super(/* lazy= */ true);
    this.environment = new Hashtable<>(environment == null ? Map.of() : environment);
    StringBuilder entries = new StringBuilder();
    for (Map.Entry<?, ?> entry : this.environment.entrySet()) {
      for (Object part : List.of(entry.getKey(), entry.getValue())) {
        String text = Handle.textOf(part);
        if (text.indexOf('\0') >= 0) {
          throw new ConfigurationException("a JNDI key or value cannot hold U+0000");
        }
        entries.append(text).append('\0');
      }
    }
    Failures.run(Logs::start);
    handle =
        new Handle("context", null, ask(() -> Native.createDirectory(Utf8.of(entries.toString()))));
  }

  private <T> T ask(Failures.Call<T> call) throws NamingException {
    try {
      return call.call();
    } catch (JMSException cause) {
      NamingException failure =
          "NOT_FOUND".equals(cause.getErrorCode())
              ? new NameNotFoundException(cause.getMessage())
              : new ConfigurationException(cause.getMessage());
      failure.setRootCause(cause);
      throw failure;
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  private int kindOf(String name) throws NamingException {
    return ask(() -> Native.directoryKind(handle.check(), Utf8.of(name)));
  }

  /** The name as the core has it, without a composite name's quoting. */
  private static String flat(Name name) {
    return String.join("/", Collections.list(name.getAll()));
  }

  @Override
  public Object lookup(String name) throws NamingException {
    if (name.isEmpty()) {
      return new Directory(environment);
    }
    String text = new String(ask(() -> Native.directoryText(handle.check(), Utf8.of(name))), UTF_8);
    return switch (kindOf(name)) {
      case Native.JNDI_FACTORY -> new FerryConnectionFactory(text);
      case Native.JNDI_TOPIC -> ask(() -> FerryDestination.topic(text));
      default -> ask(() -> FerryDestination.queue(text));
    };
  }

  @Override
  public Object lookup(Name name) throws NamingException {
    return lookup(flat(name));
  }

  @Override
  public Object lookupLink(String name) throws NamingException {
    return lookup(name);
  }

  @Override
  public Object lookupLink(Name name) throws NamingException {
    return lookup(name);
  }

  private List<String> namesIn(String context) throws NamingException {
    if (!context.isEmpty()) {
      throw new NotContextException(context + " is not a context; list the empty name");
    }
    String names = new String(ask(() -> Native.directoryNames(handle.check())), UTF_8);
    return names.isEmpty() ? List.of() : List.of(names.split("\0"));
  }

  @Override
  public NamingEnumeration<NameClassPair> list(String context) throws NamingException {
    List<NameClassPair> pairs = new ArrayList<>();
    for (String name : namesIn(context)) {
      Class<?> type =
          switch (kindOf(name)) {
            case Native.JNDI_FACTORY -> FerryConnectionFactory.class;
            case Native.JNDI_QUEUE -> Queue.class;
            case Native.JNDI_TOPIC -> Topic.class;
            default -> Object.class;
          };
      pairs.add(new NameClassPair(name, type.getName()));
    }
    return new Listing<>(pairs.iterator());
  }

  @Override
  public NamingEnumeration<NameClassPair> list(Name context) throws NamingException {
    return list(flat(context));
  }

  @Override
  public NamingEnumeration<Binding> listBindings(String context) throws NamingException {
    List<Binding> bindings = new ArrayList<>();
    for (String name : namesIn(context)) {
      bindings.add(new Binding(name, kindOf(name) == Native.JNDI_OTHER ? null : lookup(name)));
    }
    return new Listing<>(bindings.iterator());
  }

  @Override
  public NamingEnumeration<Binding> listBindings(Name context) throws NamingException {
    return listBindings(flat(context));
  }

  @Override
  public NameParser getNameParser(String name) {
    return CompositeName::new;
  }

  @Override
  public NameParser getNameParser(Name name) {
    return CompositeName::new;
  }

  @Override
  public Hashtable<?, ?> getEnvironment() {
    return new Hashtable<>(environment);
  }

  @Override
  public String getNameInNamespace() {
    return "";
  }

  @Override
  public void close() {
    handle.abandon();
  }

  @Override
  protected Context getDefaultInitCtx() throws NamingException {
    throw new OperationNotSupportedException("ferrymq's JNDI context is read-only");
  }

  @Override
  protected Context getURLOrDefaultInitCtx(String name) throws NamingException {
    return getDefaultInitCtx();
  }

  @Override
  protected Context getURLOrDefaultInitCtx(Name name) throws NamingException {
    return getDefaultInitCtx();
  }

  private record Listing<T>(Iterator<T> items) implements NamingEnumeration<T> {
    @Override
    public boolean hasMore() {
      return items.hasNext();
    }

    @Override
    public boolean hasMoreElements() {
      return hasMore();
    }

    @Override
    public T next() {
      return items.next();
    }

    @Override
    public T nextElement() {
      return next();
    }

    @Override
    public void close() {}
  }
}
