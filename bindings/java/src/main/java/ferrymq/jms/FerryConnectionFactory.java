package ferrymq.jms;

import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.QueueConnectionFactory;
import jakarta.jms.TopicConnectionFactory;
import java.io.Serializable;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import javax.naming.NamingException;
import javax.naming.OperationNotSupportedException;
import javax.naming.Reference;
import javax.naming.Referenceable;

/** The way into ferrymq's Jakarta Messaging provider. */
public final class FerryConnectionFactory
    implements QueueConnectionFactory, TopicConnectionFactory, Referenceable, Serializable {
  private static final long serialVersionUID = 1;

  /** Where it connects. */
  private final String url;

  /** The options that beat those of the URL. */
  private final ConcurrentHashMap<String, String> options = new ConcurrentHashMap<>();

  /** What object messages may hold. */
  private volatile AllowedClasses allowedClasses = AllowedClasses.DEFAULT;

  /** Null if connections log in some other way. */
  private volatile TokenProvider tokenProvider;

  /**
   * Makes a factory for {@code mem://}, {@code file:///folder} or {@code amqp://host}. Options can
   * go in the URL's query.
   */
  public FerryConnectionFactory(String url) {
    this.url = Objects.requireNonNull(url, "url");
  }

  /** Sets an option of later connections, from its text, a number, a boolean or a duration. */
  public FerryConnectionFactory setOption(String name, Object value) {
    options.put(name, Handle.textOf(value));
    return this;
  }

  /**
   * Lets the object messages of later connections hold more than the classes of {@code java.lang},
   * {@code java.math}, {@code java.time} and {@code java.util}.
   *
   * @param pattern as for {@link java.io.ObjectInputFilter.Config#createFilter}: {@code
   *     com.acme.Order}, {@code com.acme.*} or {@code com.acme.**}
   */
  public synchronized FerryConnectionFactory allowClasses(String pattern) {
    allowedClasses = allowedClasses.and(pattern);
    return this;
  }

  /** Has later connections log in with bearer tokens from this provider; null undoes that. */
  public FerryConnectionFactory setTokenProvider(TokenProvider provider) {
    tokenProvider = provider;
    return this;
  }

  /** Removes the {@code mem://} bus that a URL names, and disconnects its clients. */
  public static void destroyBus(String url) throws JMSException {
    Native.destroyBus(Utf8.of(url));
  }

  @Override
  public FerryConnection createConnection() throws JMSException {
    return createConnection(null, null);
  }

  @Override
  public FerryConnection createConnection(String user, String password) throws JMSException {
    return connect(user, password, Domain.BOTH);
  }

  @Override
  public FerryConnection createQueueConnection() throws JMSException {
    return createQueueConnection(null, null);
  }

  @Override
  public FerryConnection createQueueConnection(String user, String password) throws JMSException {
    return connect(user, password, Domain.QUEUES);
  }

  @Override
  public FerryConnection createTopicConnection() throws JMSException {
    return createTopicConnection(null, null);
  }

  @Override
  public FerryConnection createTopicConnection(String user, String password) throws JMSException {
    return connect(user, password, Domain.TOPICS);
  }

  /** Returns what a JNDI directory stores. Like the serialized form, it holds any password. */
  @Override
  public Reference getReference() throws NamingException {
    if (tokenProvider != null) {
      throw new OperationNotSupportedException(
          "a reference cannot hold a token provider; set that after the lookup");
    }
    return FerryObjectFactory.referenceTo(url, options, allowedClasses);
  }

  private FerryConnection connect(String user, String password, Domain domain) throws JMSException {
    Map<String, String> all = new HashMap<>(options);
    if (user != null) {
      all.put("user", user);
      all.put("password", Objects.requireNonNullElse(password, ""));
    }
    return new FerryConnection(url, all, allowedClasses, tokenProvider, domain);
  }

  @Override
  public FerryContext createContext() {
    return createContext(JMSContext.AUTO_ACKNOWLEDGE);
  }

  @Override
  public FerryContext createContext(int mode) {
    return createContext(null, null, mode);
  }

  @Override
  public FerryContext createContext(String user, String password) {
    return createContext(user, password, JMSContext.AUTO_ACKNOWLEDGE);
  }

  @Override
  public FerryContext createContext(String user, String password, int mode) {
    Failures.run(() -> FerrySession.nameOf(mode));
    return new FerryContext(
        Failures.get(() -> createConnection(user, password)), new AtomicInteger(), mode);
  }
}
