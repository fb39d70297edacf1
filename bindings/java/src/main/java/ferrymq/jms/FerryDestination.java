package ferrymq.jms;

import jakarta.jms.Destination;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.Queue;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TemporaryTopic;
import jakarta.jms.Topic;
import java.io.Serializable;
import javax.naming.Reference;
import javax.naming.Referenceable;

/**
 * A queue or topic. Its {@code toString} is its text in every language, as {@code topic://a/b}.
 *
 * <p>A reconnect renames a temporary one. Its maker's object then shows the new name, but keeps its
 * hash code and what it equals, so that it can be a key.
 */
public abstract class FerryDestination implements Destination, Referenceable, Serializable {
  private static final long serialVersionUID = 1;
  private static final String SEPARATOR = "://";

  /** The text that it was made with, with its scheme. */
  private final String text;

  /** Null unless this is the object of a temporary destination's maker. */
  private final transient Temporary temporary;

  private FerryDestination(String text, Temporary temporary) {
    this.text = text;
    this.temporary = temporary;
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
    return ofChecked(text, null);
  }

  static FerryDestination ofChecked(String text, Temporary temporary) {
    return switch (text.substring(0, text.indexOf(SEPARATOR))) {
      case "topic" -> new NamedTopic(text, null);
      case "temp-topic" -> new TempTopic(text, temporary);
      case "temp-queue" -> new TempQueue(text, temporary);
      default -> new NamedQueue(text, null);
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
      return new NamedTopic(of(name).text, null);
    } else if (of(name == null || name.contains(SEPARATOR) ? name : "topic" + SEPARATOR + name)
        instanceof Topic topic) {
      return topic;
    }
    throw new InvalidDestinationException(name + " is not a topic", "INVALID_ARGUMENT");
  }

  /** The text of any provider's destination. */
  static String textOf(Destination destination) throws JMSException {
    if (destination instanceof FerryDestination own) {
      return own.toString();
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

  /** A producer's or consumer's destination, which may be null, as the kind that is asked for. */
  static <T> T as(Class<T> kind, Destination destination) throws JMSException {
    if (destination != null && !kind.isInstance(destination)) {
      throw Failures.illegal(destination + " is not a " + kind.getSimpleName());
    }
    return kind.cast(destination);
  }

  /** Refuses what is known to be deleted, since Artemis would make it afresh for a producer. */
  static void checkNotDeleted(Destination destination) throws JMSException {
    if (destination instanceof FerryDestination own
        && own.temporary != null
        && own.temporary.handle.isClosed()) {
      throw new InvalidDestinationException(own + " has been deleted", "NOT_FOUND");
    }
  }

  final void deleteTemporary() throws JMSException {
    if (temporary == null) {
      throw Failures.illegal(
          "only the connection that made a temporary destination can delete it, through the object"
              + " that it made");
    }
    temporary.delete();
  }

  /** Returns the name, without the scheme. */
  public final String getName() {
    String present = toString();
    return present.substring(present.indexOf(SEPARATOR) + SEPARATOR.length());
  }

  @Override
  public final Reference getReference() {
    return FerryObjectFactory.referenceTo(this);
  }

  final Object writeReplace() {
    return temporary == null ? this : ofChecked(toString());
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
    return temporary == null ? text : temporary.text();
  }

  private static class NamedQueue extends FerryDestination implements Queue {
    private static final long serialVersionUID = 1;

    NamedQueue(String text, Temporary temporary) {
      super(text, temporary);
    }

    @Override
    public String getQueueName() {
      return getName();
    }
  }

  private static class NamedTopic extends FerryDestination implements Topic {
    private static final long serialVersionUID = 1;

    NamedTopic(String text, Temporary temporary) {
      super(text, temporary);
    }

    @Override
    public String getTopicName() {
      return getName();
    }
  }

  private static final class TempQueue extends NamedQueue implements TemporaryQueue {
    private static final long serialVersionUID = 1;

    TempQueue(String text, Temporary temporary) {
      super(text, temporary);
    }

    @Override
    public void delete() throws JMSException {
      deleteTemporary();
    }
  }

  private static final class TempTopic extends NamedTopic implements TemporaryTopic {
    private static final long serialVersionUID = 1;

    TempTopic(String text, Temporary temporary) {
      super(text, temporary);
    }

    @Override
    public void delete() throws JMSException {
      deleteTemporary();
    }
  }
}
