package ferrymq.jms;

import jakarta.jms.JMSException;
import jakarta.jms.Queue;
import jakarta.jms.Topic;
import java.util.Collections;
import java.util.Hashtable;
import java.util.Map;
import java.util.TreeMap;
import javax.naming.ConfigurationException;
import javax.naming.Context;
import javax.naming.Name;
import javax.naming.NamingException;
import javax.naming.RefAddr;
import javax.naming.Reference;
import javax.naming.StringRefAddr;
import javax.naming.spi.ObjectFactory;

/**
 * Makes connection factories and destinations from the references that a JNDI directory stores.
 *
 * <p>A reference has the address {@code queue} or {@code topic}, which is the name; or {@code url},
 * with any of {@code allowClasses} and {@code option.NAME}.
 */
@SuppressWarnings("JdkObsolete") // JNDI has Hashtable and Enumeration in its interfaces.
public final class FerryObjectFactory implements ObjectFactory {
  private static final String URL = "url";
  private static final String ALLOWED = "allowClasses";
  private static final String OPTION = "option.";
  private static final String QUEUE = "queue";
  private static final String TOPIC = "topic";

  /** JNDI calls this. */
  public FerryObjectFactory() {}

  private static Reference reference(Class<?> type, String address, String content) {
    return new Reference(
        type.getName(),
        new StringRefAddr(address, content),
        FerryObjectFactory.class.getName(),
        null);
  }

  static Reference referenceTo(FerryDestination destination) {
    return destination instanceof Topic
        ? reference(Topic.class, TOPIC, destination.toString())
        : reference(Queue.class, QUEUE, destination.toString());
  }

  static Reference referenceTo(String url, Map<String, String> options, AllowedClasses allowed) {
    Reference reference = reference(FerryConnectionFactory.class, URL, url);
    reference.add(new StringRefAddr(ALLOWED, allowed.patterns));
    new TreeMap<>(options)
        .forEach((name, value) -> reference.add(new StringRefAddr(OPTION + name, value)));
    return reference;
  }

  @Override
  public Object getObjectInstance(
      Object stored, Name name, Context context, Hashtable<?, ?> environment)
      throws JMSException, NamingException {
    if (!(stored instanceof Reference reference)) {
      return null;
    } else if (reference.get(QUEUE) != null) {
      return FerryDestination.queue(contentOf(reference.get(QUEUE)));
    } else if (reference.get(TOPIC) != null) {
      return FerryDestination.topic(contentOf(reference.get(TOPIC)));
    } else if (reference.get(URL) == null) {
      throw new ConfigurationException("the reference needs the address url, queue or topic");
    }
    FerryConnectionFactory factory = new FerryConnectionFactory(contentOf(reference.get(URL)));
    // Containers add addresses of their own, such as Tomcat's scope and auth.
    for (RefAddr address : Collections.list(reference.getAll())) {
      if (address.getType().startsWith(OPTION)) {
        factory.setOption(address.getType().substring(OPTION.length()), contentOf(address));
      } else if (address.getType().equals(ALLOWED)) {
        factory.allowClasses(contentOf(address));
      }
    }
    return factory;
  }

  private static String contentOf(RefAddr address) throws NamingException {
    if (address.getContent() instanceof String text) {
      return text;
    }
    throw new ConfigurationException("the address " + address.getType() + " must be text");
  }
}
