package ferrymq.jms;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import jakarta.jms.QueueBrowser;
import java.util.Enumeration;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.Objects;

/** A queue browser. Each enumeration is a consumer that leaves the messages where they are. */
final class Browser implements QueueBrowser {
  private final FerrySession session;
  private final Queue queue;
  private final String selector;
  private final Children<FerryConsumer> cursors = new Children<>();
  private volatile boolean isClosed;

  Browser(FerrySession session, Queue queue, String selector) throws JMSException {
    this.session = session;
    this.queue = queue;
    this.selector = selector == null || selector.isBlank() ? null : selector;
    FerryDestination.textOf(queue);
    new Selector(selector).close();
  }

  private void checkOpen() throws JMSException {
    if (isClosed || session.handle.isClosed()) {
      throw Failures.closed("browser");
    }
  }

  @Override
  public Queue getQueue() throws JMSException {
    checkOpen();
    return queue;
  }

  @Override
  public String getMessageSelector() throws JMSException {
    checkOpen();
    return selector;
  }

  @Override
  public Enumeration<Message> getEnumeration() throws JMSException {
    checkOpen();
    Map<String, ?> options =
        Map.of("browse", true, "selector", Objects.requireNonNullElse(selector, ""));
    return new Cursor(cursors.add(new FerryConsumer(session, queue, options)));
  }

  @Override
  public void close() throws JMSException {
    isClosed = true;
    Failures.runAll(
        cursors.snapshot().stream().<Failures.Action>map(cursor -> cursor::close).toList());
  }

  @SuppressWarnings("JdkObsolete") // JMS asks for an Enumeration.
  private static final class Cursor implements Enumeration<Message> {
    private final FerryConsumer consumer;
    private Message next;

    Cursor(FerryConsumer consumer) {
      this.consumer = consumer;
    }

    @Override
    public boolean hasMoreElements() {
      if (next == null && !consumer.handle.isClosed()) {
        next = Failures.get(consumer::receive);
        if (next == null) {
          Failures.run(consumer::close);
        }
      }
      return next != null;
    }

    @Override
    public Message nextElement() {
      if (!hasMoreElements()) {
        throw new NoSuchElementException("the browser has reached the end of the queue");
      }
      Message message = next;
      next = null;
      return message;
    }
  }
}
