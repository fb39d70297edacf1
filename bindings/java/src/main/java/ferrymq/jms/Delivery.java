package ferrymq.jms;

import jakarta.jms.JMSException;
import jakarta.jms.Session;
import java.lang.ref.Reference;

/** How to settle a received message, whatever becomes of its content. */
final class Delivery {
  private final FerrySession session;
  private final long consumer;
  private final long key;
  private final byte[] image;

  /** Keeps the consumer from being collected; null once the message is settled. */
  private volatile Handle unsettledOn;

  Delivery(FerrySession session, Handle consumer, MessageData data) {
    this.session = session;
    this.consumer = consumer.value;
    key = data.key;
    image = data.image;
    if (data.isUnsettled) {
      unsettledOn = consumer;
    }
  }

  void settle(int verdict, String reason) throws JMSException {
    if (verdict == Native.ACK && session.mode == Session.CLIENT_ACKNOWLEDGE) {
      // The session answers for the message, even after its consumer has closed.
      session.acknowledgeAll();
      unsettledOn = null;
      return;
    }
    try {
      if (!Native.settle(consumer, key, image, unsettledOn != null, verdict, Utf8.of(reason))) {
        unsettledOn = null;
      }
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /** Dead-letters the message, which came with this content, for a dispatcher. */
  void refuse(MessageData body, String reason) throws JMSException {
    byte[] text = Utf8.ofFailure(reason);
    boolean isUnsettled = unsettledOn != null;
    finish(
        Native.refuse(
            consumer, isUnsettled, body.key, image, body.content, body.start, body.length, text));
  }

  /** Sends a dispatcher's reply to the message, which came with this content. */
  void reply(MessageData body, MessageData reply) throws JMSException {
    finish(reply.replyTo(consumer, unsettledOn != null, image, body));
  }

  private void finish(long answer) throws JMSException {
    try {
      session.handle.await(
          timeout -> Native.awaitAnswer(answer, timeout), "the message is left unsettled");
      if (!Native.settleAnswered(answer, consumer, unsettledOn != null, key, image)) {
        unsettledOn = null;
      }
    } finally {
      Native.close(answer);
    }
  }

  /** JMS's acknowledge, which does nothing in a mode that acknowledges by itself. */
  void acknowledge() throws JMSException {
    int mode = session.mode;
    if (mode == Session.CLIENT_ACKNOWLEDGE
        || (mode == FerrySession.EXPLICIT_ACKNOWLEDGE && unsettledOn != null)) {
      settle(Native.ACK, null);
    } else {
      session.handle.check();
    }
  }

  /** Lets the core warn that the application has given up a message that it had to settle. */
  void drop() {
    if (unsettledOn != null && !session.isInListener()) {
      Failures.run(() -> settle(Native.DROPPED, null));
    }
  }
}
