package ferrymq.jms;

import jakarta.jms.JMSException;
import jakarta.jms.Message;

/** The arguments of a JMS send, which beat the message's own fields. */
record SendSettings(int mode, int priority, long timeToLive, long deliveryDelay) {
  static final SendSettings DEFAULT =
      new SendSettings(Message.DEFAULT_DELIVERY_MODE, Message.DEFAULT_PRIORITY, 0, 0);

  /** No arguments: the message's own fields count. */
  static final SendSettings AS_IS = new SendSettings(0, 0, 0, 0);

  boolean isAsIs() {
    return mode == 0;
  }

  SendSettings withMode(int value) throws JMSException {
    check(Field.JMS_DELIVERY_MODE, value, mode);
    return new SendSettings(value, priority, timeToLive, deliveryDelay);
  }

  SendSettings withPriority(int value) throws JMSException {
    check(Field.JMS_PRIORITY, value, priority);
    return new SendSettings(mode, value, timeToLive, deliveryDelay);
  }

  /** Frameworks pass a negative time for none. */
  SendSettings withTimeToLive(long value) {
    return new SendSettings(mode, priority, Math.max(value, 0), deliveryDelay);
  }

  SendSettings withDeliveryDelay(long value) {
    return new SendSettings(mode, priority, timeToLive, Math.max(value, 0));
  }

  private static void check(Field field, int value, int knownToBeValid) throws JMSException {
    if (value != knownToBeValid) {
      FerryMessage.of(null).setField(field, value);
    }
  }
}
