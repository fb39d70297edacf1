package ferrymq.jms;

import jakarta.jms.JMSException;
import jakarta.jms.MessageListener;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Where sends, receives and listeners meet a tracer. It names no class of OpenTelemetry's. */
abstract class Tracing {
  private static final int SEND = 1;
  private static final int RECEIVE = 2;
  private static final int PROCESS = 3;

  /** Null while nothing is traced. */
  static volatile Tracing active;

  /** A span that is current until it ends. */
  interface Span {
    /** The entries that carry it in a message. */
    Map<String, String> context();

    /** Either argument may be null. */
    void end(Object messageId, Throwable failure);
  }

  /** Sends the data, which may be a copy of the message's own. */
  interface Send<T> {
    T with(MessageData data) throws JMSException;
  }

  /** Starts a span from what the core says of each of its messages. */
  abstract Span start(List<Map<?, ?>> descriptions, Instant since);

  /** Null if the link or the message is gone, which the operation itself reports. */
  private Span start(Handle link, int operation, List<? extends FerryMessage> all, Instant since) {
    List<Map<?, ?>> descriptions = new ArrayList<>();
    try {
      for (FerryMessage message : all) {
        descriptions.add(((CoreMessage) message).data().describeSpan(link.value, operation));
      }
    } catch (JMSException gone) {
      return null;
    }
    return start(descriptions, since);
  }

  /** Makes a send, within a span if there is a tracer. */
  static <T> T send(Handle link, BaseMessage message, Send<T> send) throws JMSException {
    MessageData data = message.whole();
    Tracing tracing = active;
    Span span = tracing == null ? null : tracing.start(link, SEND, List.of(message), Instant.now());
    if (span == null) {
      return send.with(data);
    }
    try {
      T sent = send.with(withContext(data, span.context()));
      span.end(idOf(message), null);
      return sent;
    } catch (JMSException | RuntimeException | Error failure) {
      span.end(null, failure);
      throw failure;
    }
  }

  private static MessageData withContext(MessageData data, Map<String, String> context) {
    try {
      if (!context.isEmpty()) {
        MessageData copy = data.copy();
        copy.change('r').value(context);
        copy.commit();
        return copy;
      }
    } catch (JMSException malformed) {
      // Such a message goes as it is.
    }
    return data;
  }

  private static Object idOf(BaseMessage message) {
    try {
      return message.data().field(Field.API_MESSAGE_ID);
    } catch (JMSException malformed) {
      return null;
    }
  }

  /** The time, if a receive will need it; else null. */
  static Instant receiveStart() {
    return active == null ? null : Instant.now();
  }

  static <T extends FerryMessage> T received(Handle link, Instant since, T message) {
    if (since != null && message != null) {
      received(link, since, List.of(message));
    }
    return message;
  }

  static void received(Handle link, Instant since, List<? extends FerryMessage> batch) {
    Tracing tracing = active;
    if (tracing != null && since != null && !batch.isEmpty()) {
      Span span = tracing.start(link, RECEIVE, batch, since);
      if (span != null) {
        span.end(null, null);
      }
    }
  }

  /** Calls a listener, within a span if there is a tracer. */
  static void deliver(Handle link, BaseMessage message, MessageListener listener) {
    Tracing tracing = active;
    Span span =
        tracing == null ? null : tracing.start(link, PROCESS, List.of(message), Instant.now());
    Throwable thrown = null;
    try {
      listener.onMessage(message);
    } catch (RuntimeException | Error failure) {
      thrown = failure;
      throw failure;
    } finally {
      if (span != null) {
        span.end(null, thrown);
      }
    }
  }
}
