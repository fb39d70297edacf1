package ferrymq.jms;

import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageFormatException;
import jakarta.jms.MessageListener;
import jakarta.jms.Session;

/** The simplified API's consumer. */
final class ContextConsumer implements JMSConsumer {
  private final FerryConsumer consumer;
  private final boolean acknowledgesItself;

  /** A message whose body had the wrong type, which JMS has come again unmarked. */
  private BaseMessage refused;

  ContextConsumer(MessageConsumer consumer, int mode) {
    this.consumer = (FerryConsumer) consumer;
    acknowledgesItself = mode != Session.SESSION_TRANSACTED && mode != Session.CLIENT_ACKNOWLEDGE;
  }

  /** A timeout below 0 does not wait. The message is acknowledged only by {@link #accept}. */
  private BaseMessage next(long timeout) throws JMSException {
    consumer.handle.check();
    BaseMessage message = refused;
    refused = null;
    if (message != null) {
      return message;
    }
    int flags = Native.RECEIVE_FOR_HANDLER | (timeout < 0 ? Native.RECEIVE_UNTIL_EMPTY : 0);
    return consumer.await(flags, timeout > 0 ? timeout : Long.MAX_VALUE);
  }

  private static void accept(BaseMessage message) throws JMSException {
    message.delivery.settle(Native.HANDLER_SUCCEEDED, null);
  }

  private Message message(Failures.Call<Message> receive) {
    return Failures.get(
        () -> {
          if (refused == null) {
            return receive.call();
          }
          BaseMessage message = next(0);
          if (consumer.session.mode != FerrySession.EXPLICIT_ACKNOWLEDGE) {
            accept(message);
          }
          return message;
        });
  }

  private <T> T body(Class<T> type, long timeout) {
    return Failures.get(
        () -> {
          BaseMessage message = next(timeout);
          if (message == null) {
            return null;
          }
          try {
            T body = message.getBody(type);
            if (body == null) {
              throw new MessageFormatException("the message has no body", "CONVERSION");
            }
            accept(message);
            return body;
          } catch (MessageFormatException failure) {
            refused = acknowledgesItself ? message : null;
            throw failure;
          }
        });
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
    return message(consumer::receive);
  }

  @Override
  public Message receive(long timeout) {
    return message(() -> consumer.receive(timeout));
  }

  @Override
  public Message receiveNoWait() {
    return message(consumer::receiveNoWait);
  }

  @Override
  public <T> T receiveBody(Class<T> type) {
    return body(type, 0);
  }

  @Override
  public <T> T receiveBody(Class<T> type, long timeout) {
    return body(type, timeout);
  }

  @Override
  public <T> T receiveBodyNoWait(Class<T> type) {
    return body(type, -1);
  }

  @Override
  public void close() {
    Failures.run(consumer::close);
  }
}
