package ferrymq.jms;

import jakarta.jms.Destination;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.Queue;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TemporaryTopic;
import jakarta.jms.Topic;
import java.io.Serializable;

/** A queue or topic. Its {@code toString} is its text in every language, as {@code topic://a/b}. */
public abstract class FerryDestination implements Destination, Serializable {
  private static final long serialVersionUID = 1;
  private static final String SEPARATOR = "://";

  /** The text, with its scheme. */
  private final String text;

  private FerryDestination(String text) {
    this.text = text;
  }

  /** Parses {@code orders}, {@code queue://orders}, {@code topic://a/b} or {@code address://x}. */
  public static FerryDestination of(String text) throws JMSException {
    if (text == null) {
      throw new InvalidDestinationException("the destination is null", "INVALID_ARGUMENT");
    }
    try {
      return (FerryDestination) MessageData.askNoMessage(Packer.question('v').put('D').name(text));
    } catch (JMSException refusal) {
      throw new InvalidDestinationException(refusal.getMessage(), refusal.getErrorCode());
    }
  }

  /** Wraps a text that came from the core. */
  static FerryDestination ofChecked(String text) {
    return switch (text.substring(0, text.indexOf(SEPARATOR))) {
      case "topic" -> new NamedTopic(text);
      case "temp-topic" -> new TempTopic(text, null);
      case "temp-queue" -> new TempQueue(text, null);
      default -> new NamedQueue(text);
    };
  }

  static Queue queue(String name) throws JMSException {
    if (of(name) instanceof Queue queue) {
      return queue;
    }
    throw new InvalidDestinationException(name + " is not a queue", "INVALID_ARGUMENT");
  }

  static Topic topic(String name) throws JMSException {
    if (name != null && name.startsWith("address" + SEPARATOR)) {
      return new NamedTopic(of(name).text);
    } else if (of(name == null || name.contains(SEPARATOR) ? name : "topic" + SEPARATOR + name)
        instanceof Topic topic) {
      return topic;
    }
    throw new InvalidDestinationException(name + " is not a topic", "INVALID_ARGUMENT");
  }

  /** The text of any provider's destination. */
  static String textOf(Destination destination) throws JMSException {
    if (destination instanceof FerryDestination own) {
      return own.text;
    } else if (destination instanceof Queue queue) {
      return (queue instanceof TemporaryQueue ? "temp-queue://" : "queue://")
          + queue.getQueueName();
    } else if (destination instanceof Topic topic) {
      return (topic instanceof TemporaryTopic ? "temp-topic://" : "topic://")
          + topic.getTopicName();
    }
    throw new InvalidDestinationException(
        destination + " is neither a queue nor a topic", "INVALID_ARGUMENT");
  }

  final void deleteThrough(FerryConnection maker) throws JMSException {
    if (maker == null) {
      throw Failures.illegal("only the connection that made a temporary destination can delete it");
    }
    maker.deleteTemporary(text);
  }

  /** Returns the name, without the scheme. */
  public final String getName() {
    return text.substring(text.indexOf(SEPARATOR) + SEPARATOR.length());
  }

  @Override
  public final boolean equals(Object other) {
    return other instanceof FerryDestination that && text.equals(that.text);
  }

  @Override
  public final int hashCode() {
    return text.hashCode();
  }

  @Override
  public final String toString() {
    return text;
  }

  private static class NamedQueue extends FerryDestination implements Queue {
    private static final long serialVersionUID = 1;

    NamedQueue(String text) {
      super(text);
    }

    @Override
    public String getQueueName() {
      return getName();
    }
  }

  private static class NamedTopic extends FerryDestination implements Topic {
    private static final long serialVersionUID = 1;

    NamedTopic(String text) {
      super(text);
    }

    @Override
    public String getTopicName() {
      return getName();
    }
  }

  static final class TempQueue extends NamedQueue implements TemporaryQueue {
    private static final long serialVersionUID = 1;

    /** Null where it was read from a message. */
    private final transient FerryConnection maker;

    TempQueue(String text, FerryConnection maker) {
      super(text);
      this.maker = maker;
    }

    @Override
    public void delete() throws JMSException {
      deleteThrough(maker);
    }
  }

  static final class TempTopic extends NamedTopic implements TemporaryTopic {
    private static final long serialVersionUID = 1;

    /** Null where it was read from a message. */
    private final transient FerryConnection maker;

    TempTopic(String text, FerryConnection maker) {
      super(text);
      this.maker = maker;
    }

    @Override
    public void delete() throws JMSException {
      deleteThrough(maker);
    }
  }
}
