package ferrymq.jms;

import static java.nio.charset.StandardCharsets.UTF_8;

import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import java.lang.ref.Reference;

/** A temporary destination, as the connection that made it has it. A reconnect renames it. */
final class Temporary {
  final Handle handle;
  final String firstText;
  private final FerryConnection maker;
  private volatile String lastText;

  Temporary(FerryConnection maker, Handle handle) throws JMSException {
    this.maker = maker;
    this.handle = handle;
    firstText = ask();
    lastText = firstText;
  }

  private String ask() throws JMSException {
    try {
      return new String(Native.temporaryDestination(handle.check()), UTF_8);
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /** Its present text, or the last one seen if it is gone. */
  String text() {
    try {
      lastText = ask();
    } catch (JMSException gone) {
      // Whoever uses the name is told so by the broker.
    }
    return lastText;
  }

  boolean isNamedBy(Destination destination) throws JMSException {
    String text = FerryDestination.textOf(destination);
    return text.equals(text()) || text.equals(firstText);
  }

  void delete() throws JMSException {
    maker.delete(this);
  }
}
