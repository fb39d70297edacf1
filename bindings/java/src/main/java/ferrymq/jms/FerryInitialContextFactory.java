package ferrymq.jms;

import java.util.Hashtable;
import javax.naming.Context;
import javax.naming.NamingException;
import javax.naming.spi.InitialContextFactory;

/**
 * The value for {@code java.naming.factory.initial}: a read-only context of factories, queues and
 * topics.
 */
public final class FerryInitialContextFactory implements InitialContextFactory {
  /** JNDI calls this. */
  public FerryInitialContextFactory() {}

  @Override
  public Context getInitialContext(Hashtable<?, ?> environment) throws NamingException {
    return new Directory(environment);
  }
}
