package ferrymq.jms;

import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageFormatException;
import jakarta.jms.MessageListener;

/** The simplified API's consumer. */
final class ContextConsumer implements JMSConsumer {
  private final FerryConsumer consumer;

  ContextConsumer(FerryConsumer consumer) {
    this.consumer = consumer;
  }

  /** A timeout of 0 never ends, and one below 0 does not wait. */
  private <T> T body(Class<T> type, long timeout) throws JMSException {
    int flags = Native.RECEIVE_FOR_HANDLER | (timeout < 0 ? Native.RECEIVE_UNTIL_EMPTY : 0);
    BaseMessage message = consumer.await(flags, timeout > 0 ? timeout : Long.MAX_VALUE);
    if (message == null) {
      return null;
    }
    try {
      return take(message, type);
    } catch (JMSException failure) {
      // A close has come between, and handed the message back.
      if (Failures.isDisposed(failure)) {
        return null;
      }
      throw failure;
    }
  }

  private <T> T take(BaseMessage message, Class<T> type) throws JMSException {
    T body;
    try {
      body = message.getBody(type);
      if (body == null) {
        throw new MessageFormatException("the message has no body", "CONVERSION");
      }
    } catch (JMSException | RuntimeException refusal) {
      if (!consumer.session.settlesTogether()) {
        message.data().unreceive(consumer.handle.value);
      }
      throw refusal;
    }
    message.delivery.settle(Native.HANDLER_SUCCEEDED, null);
    return body;
  }

  @Override
  public String getMessageSelector() {
    return Failures.get(consumer::getMessageSelector);
  }

  @Override
  public MessageListener getMessageListener() {
    return Failures.get(consumer::getMessageListener);
  }

  @Override
  public void setMessageListener(MessageListener listener) {
    Failures.run(() -> consumer.setMessageListener(listener));
  }

  @Override
  public Message receive() {
    return Failures.get(consumer::receive);
  }

  @Override
  public Message receive(long timeout) {
    return Failures.get(() -> consumer.receive(timeout));
  }

  @Override
  public Message receiveNoWait() {
    return Failures.get(consumer::receiveNoWait);
  }

  @Override
  public <T> T receiveBody(Class<T> type) {
    return receiveBody(type, 0);
  }

  @Override
  public <T> T receiveBody(Class<T> type, long timeout) {
    return Failures.get(() -> body(type, timeout));
  }

  @Override
  public <T> T receiveBodyNoWait(Class<T> type) {
    return receiveBody(type, -1);
  }

  @Override
  public void close() {
    Failures.run(consumer::close);
  }
}
