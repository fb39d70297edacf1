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
    try {
      if (!Native.settle(consumer, key, image, unsettledOn != null, verdict, Native.utf8(reason))) {
        unsettledOn = null;
      }
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /** JMS's acknowledge, which does nothing in a mode that acknowledges by itself. */
  void acknowledge() throws JMSException {
    int mode = session.mode;
    if (unsettledOn != null
        && (mode == Session.CLIENT_ACKNOWLEDGE || mode == FerrySession.EXPLICIT_ACKNOWLEDGE)) {
      settle(Native.ACK, null);
    } else if (mode == Session.CLIENT_ACKNOWLEDGE) {
      session.acknowledgeAll();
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
