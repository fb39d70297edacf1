package ferrymq.jms;

import jakarta.jms.BytesMessage;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.StreamMessage;
import java.lang.ref.Reference;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicBoolean;

/** Moves messages from one destination to others, by way of steps. */
public final class Mediation implements AutoCloseable {
  /** One handler of a mediation. */
  @FunctionalInterface
  public interface Step {
    /**
     * Looks at a writable copy of the message, and may change it. If this throws anything but
     * {@link UnavailableException}, the message is dead-lettered as it came, with that reason.
     */
    Next handle(FerryMessage message) throws Exception;
  }

  /** What follows a step. */
  public static final class Next {
    /** The next step. */
    public static final Next CONTINUE = new Next(CONTINUES, null, null);

    /** The message is acknowledged, and nothing is sent. */
    public static final Next DROP = new Next(DROPS, null, null);

    private final int outcome;
    private final String text;
    private final BaseMessage message;

    private Next(int outcome, String text, BaseMessage message) {
      this.outcome = outcome;
      this.text = text;
      this.message = message;
    }

    /** The next step, with another message, such as {@link MessageGraph#withGraph} makes. */
    public static Next with(Message other) throws JMSException {
      return new Next(CONTINUES, null, Messages.own(other));
    }

    /** The next step, and in the end the message goes to this destination. */
    public static Next reroute(Destination destination) throws JMSException {
      return new Next(CONTINUES, Utf8.checked(FerryDestination.textOf(destination)), null);
    }

    /** The message goes to this destination, and no further step sees it. */
    public static Next divert(Destination destination) throws JMSException {
      return new Next(DIVERTS, Utf8.checked(FerryDestination.textOf(destination)), null);
    }
  }

  /**
   * For a step to throw when something that it needs is away. The mediation waits, and then gives
   * all steps a fresh copy. No delivery is used up.
   */
  public static final class UnavailableException extends Exception {
    private static final long serialVersionUID = 1;

    /** Says what is away; the cause may be null. */
    public UnavailableException(String what, Throwable cause) {
      super(what, cause);
    }
  }

  /** How many messages a mediation has settled, in each way. */
  public record Totals(long forwarded, long dropped, long deadLettered) {}

  /** The numbers of {@code ferry_step_outcome}. */
  private static final int CONTINUES = 0;

  private static final int DIVERTS = 1;
  private static final int DROPS = 2;
  private static final int IS_INVALID = 3;
  private static final int IS_UNAVAILABLE = 4;

  private final FerryConnection source;
  private final FerryConnection target;
  private final Handle handle;
  private final AtomicBoolean isRunning = new AtomicBoolean();

  /** Opens a mediation within one connection, in transactions where the broker has them. */
  public Mediation(
      FerryConnection connection, Destination from, Destination to, Map<String, ?> options)
      throws JMSException {
    this(connection, from, connection, to, options);
  }

  /**
   * Opens a mediation of what {@code source} receives once it is started. {@code target} sends each
   * message where its steps say, or else along its forward path, or else to {@code to}, which may
   * be null. The options are a consumer's, among them {@code allow} and {@code batch}.
   */
  public Mediation(
      FerryConnection source,
      Destination from,
      FerryConnection target,
      Destination to,
      Map<String, ?> options)
      throws JMSException {
    this.source = source;
    this.target = target;
    Handle receiver = source.use();
    long sender = target.use().value;
    byte[] fromText = Utf8.of(FerryDestination.textOf(from));
    byte[] toText = to == null ? null : Utf8.of(FerryDestination.textOf(to));
    handle =
        Handle.create(
            "mediation",
            receiver,
            options,
            settings -> Native.createMediation(receiver.value, fromText, sender, toText, settings));
  }

  private Unpacker state() throws JMSException {
    try {
      return new Unpacker(Native.mediationState(handle.check()), 0);
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /** Returns whether each message is received and sent in one transaction. */
  public boolean isTransacted() throws JMSException {
    return state().getByte() != 0;
  }

  /** Returns what it has done so far. */
  public Totals getTotals() throws JMSException {
    Unpacker state = state();
    state.getByte();
    return new Totals(state.getLong(), state.getLong(), state.getLong());
  }

  /**
   * Gives each message to the steps in turn, on this thread, until the mediation is stopped or
   * closed. It waits out a lost connection or a full destination. An interrupt stops it too, and
   * the thread keeps its interrupt status.
   */
  public void run(Step... steps) throws JMSException {
    List<Step> all = List.of(steps);
    handle.check();
    if (isRunning.getAndSet(true)) {
      throw Failures.illegal("the mediation is running; open another for each thread");
    }
    try {
      byte[] parcel;
      do {
        if (Thread.currentThread().isInterrupted()) {
          stop();
        }
        long key = MessageData.newKey();
        parcel = Native.nextToMediate(handle.value, Handle.SLICE, key);
        if (parcel != null && parcel.length > 0) {
          mediate(all, Messages.wrap(MessageData.unpack(key, parcel), source.allowedClasses));
        }
      } while (parcel == null || parcel.length > 0);
    } catch (JMSException failure) {
      if (!Failures.isDisposed(failure)) {
        throw failure;
      }
    } finally {
      isRunning.set(false);
      Reference.reachabilityFence(target);
    }
  }

  private void mediate(List<Step> steps, BaseMessage first) throws JMSException {
    MessageData result = first.data();
    int outcome = CONTINUES;
    String text = null;
    try {
      BaseMessage message = first;
      for (int i = 0; i < steps.size() && outcome == CONTINUES; i++) {
        rewind(message);
        Next next = Objects.requireNonNull(steps.get(i).handle(message), "a step returned null");
        outcome = next.outcome;
        text = next.text == null ? text : next.text;
        message = next.message == null ? message : next.message;
      }
      result = message.whole();
    } catch (InterruptedException interrupt) {
      Thread.currentThread().interrupt();
      outcome = IS_UNAVAILABLE;
      text = "a step was interrupted";
    } catch (UnavailableException away) {
      outcome = IS_UNAVAILABLE;
      text = away.getMessage();
    } catch (Exception failure) {
      // What an interrupt has cut short is not the message's fault.
      outcome = Thread.currentThread().isInterrupted() ? IS_UNAVAILABLE : IS_INVALID;
      text = failure.toString();
      Failures.LOG.log(System.Logger.Level.WARNING, "a mediation's step failed", failure);
    }
    result.conclude(handle.value, outcome, Utf8.ofFailure(text));
  }

  /** JMS has such a body either read or written; {@code clearBody} turns to writing. */
  private static void rewind(Message message) throws JMSException {
    if (message instanceof BytesMessage bytes) {
      bytes.reset();
    } else if (message instanceof StreamMessage stream) {
      stream.reset();
    }
  }

  /** Has {@link #run} finish the messages in hand, and end for good. It does not wait. */
  public void stop() throws JMSException {
    try {
      Native.stopMediation(handle.check());
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /** Finishes the messages that the steps are done with, and hands back the rest. */
  @Override
  public void close() throws JMSException {
    handle.close();
  }
}
