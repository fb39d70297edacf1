package ferrymq.jms;

import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.MessageFormatException;
import jakarta.jms.MessageNotReadableException;
import java.util.Collections;
import java.util.Enumeration;
import java.util.Map;

/** JMS's header fields and properties, and by itself the message that has no body. */
@SuppressWarnings("serial")
class BaseMessage extends CoreMessage {
  BaseMessage(MessageData data) {
    super(data);
  }

  /** Makes the header fields say what a JMS send did. The receipt is at its packed changes. */
  final void stamp(
      Destination destination, SendSettings how, long deliveredAt, byte[] receipt, int changes)
      throws JMSException {
    MessageData data = data();
    // A malformed message is forwarded as it came, and takes no changes.
    if (changes < receipt.length) {
      data.change('f')
          .put(Field.JMS_DELIVERY_MODE.number)
          .put('b')
          .put(how.mode())
          .put('f')
          .put(Field.JMS_PRIORITY.number)
          .put('b')
          .put(how.priority())
          .put(receipt, changes, receipt.length - changes);
      data.commitUnchecked();
    }
    sentTo = destination;
    deliveryTime = deliveredAt;
  }

  private void setHeader(Field field, Object value) throws JMSException {
    MessageData data = writable(false);
    data.change('f').put(field.number).value(value);
    data.commit();
  }

  private long number(Field field) throws JMSException {
    return getField(field) instanceof Long number ? number : 0;
  }

  @Override
  public String getJMSMessageID() throws JMSException {
    return (String) getField(Field.JMS_MESSAGE_ID);
  }

  @Override
  public void setJMSMessageID(String id) throws JMSException {
    setHeader(Field.JMS_MESSAGE_ID, id);
  }

  @Override
  public long getJMSTimestamp() throws JMSException {
    return number(Field.TIMESTAMP);
  }

  @Override
  public void setJMSTimestamp(long timestamp) throws JMSException {
    setHeader(Field.TIMESTAMP, timestamp);
  }

  @Override
  public byte[] getJMSCorrelationIDAsBytes() throws JMSException {
    return getField(Field.CORRELATION_ID) instanceof byte[] bytes
        ? bytes
        : Utf8.of(getJMSCorrelationID());
  }

  @Override
  public void setJMSCorrelationIDAsBytes(byte[] id) throws JMSException {
    setHeader(Field.CORRELATION_ID, id);
  }

  @Override
  public String getJMSCorrelationID() throws JMSException {
    return (String) getField(Field.JMS_CORRELATION_ID);
  }

  @Override
  public void setJMSCorrelationID(String id) throws JMSException {
    setHeader(Field.JMS_CORRELATION_ID, id);
  }

  @Override
  public Destination getJMSReplyTo() throws JMSException {
    return getReplyTo();
  }

  @Override
  public void setJMSReplyTo(Destination replyTo) throws JMSException {
    setHeader(Field.REPLY_TO, replyTo);
  }

  @Override
  public Destination getJMSDestination() throws JMSException {
    return getDestination();
  }

  @Override
  public void setJMSDestination(Destination destination) {
    sentTo = destination;
  }

  @Override
  public int getJMSDeliveryMode() throws JMSException {
    return (int) number(Field.JMS_DELIVERY_MODE);
  }

  @Override
  public void setJMSDeliveryMode(int mode) throws JMSException {
    setHeader(Field.JMS_DELIVERY_MODE, mode);
  }

  @Override
  public boolean getJMSRedelivered() throws JMSException {
    return redelivered != null ? redelivered : isRedelivered();
  }

  @Override
  public void setJMSRedelivered(boolean value) {
    redelivered = value;
  }

  @Override
  public String getJMSType() throws JMSException {
    return getType();
  }

  @Override
  public void setJMSType(String type) throws JMSException {
    setHeader(Field.TYPE, type);
  }

  @Override
  public long getJMSExpiration() throws JMSException {
    return number(Field.EXPIRATION);
  }

  @Override
  public void setJMSExpiration(long expiration) throws JMSException {
    setHeader(Field.EXPIRATION, expiration);
  }

  @Override
  public long getJMSDeliveryTime() throws JMSException {
    return deliveryTime != 0 ? deliveryTime : number(Field.JMS_DELIVERY_TIME);
  }

  @Override
  public void setJMSDeliveryTime(long time) {
    deliveryTime = time;
  }

  @Override
  public int getJMSPriority() throws JMSException {
    return (int) number(Field.JMS_PRIORITY);
  }

  @Override
  public void setJMSPriority(int priority) throws JMSException {
    setHeader(Field.JMS_PRIORITY, priority);
  }

  @Override
  public void clearProperties() throws JMSException {
    MessageData data = writable(false);
    data.change('J');
    data.commit();
    arePropertiesReadOnly = false;
  }

  @Override
  public boolean propertyExists(String name) throws JMSException {
    return data().jmsProperty(name) != Unpacker.ABSENT;
  }

  private <T> T property(String name, Class<T> type) throws JMSException {
    return Conversions.convert(MessageData.orNull(data().jmsProperty(name)), type);
  }

  @Override
  public boolean getBooleanProperty(String name) throws JMSException {
    return property(name, Boolean.class);
  }

  @Override
  public byte getByteProperty(String name) throws JMSException {
    return property(name, Byte.class);
  }

  @Override
  public short getShortProperty(String name) throws JMSException {
    return property(name, Short.class);
  }

  @Override
  public int getIntProperty(String name) throws JMSException {
    return property(name, Integer.class);
  }

  @Override
  public long getLongProperty(String name) throws JMSException {
    return property(name, Long.class);
  }

  @Override
  public float getFloatProperty(String name) throws JMSException {
    return property(name, Float.class);
  }

  @Override
  public double getDoubleProperty(String name) throws JMSException {
    return property(name, Double.class);
  }

  @Override
  public String getStringProperty(String name) throws JMSException {
    return property(name, String.class);
  }

  @Override
  public Object getObjectProperty(String name) throws JMSException {
    return Conversions.shown(MessageData.orNull(data().jmsProperty(name)));
  }

  @Override
  public Enumeration<String> getPropertyNames() throws JMSException {
    return Collections.enumeration(Messages.byName(data().ask(Packer.question('J'))).keySet());
  }

  @Override
  public void setBooleanProperty(String name, boolean value) throws JMSException {
    setObjectProperty(name, value);
  }

  @Override
  public void setByteProperty(String name, byte value) throws JMSException {
    setObjectProperty(name, value);
  }

  @Override
  public void setShortProperty(String name, short value) throws JMSException {
    setObjectProperty(name, value);
  }

  @Override
  public void setIntProperty(String name, int value) throws JMSException {
    setObjectProperty(name, value);
  }

  @Override
  public void setLongProperty(String name, long value) throws JMSException {
    setObjectProperty(name, value);
  }

  @Override
  public void setFloatProperty(String name, float value) throws JMSException {
    setObjectProperty(name, value);
  }

  @Override
  public void setDoubleProperty(String name, double value) throws JMSException {
    setObjectProperty(name, value);
  }

  @Override
  public void setStringProperty(String name, String value) throws JMSException {
    setObjectProperty(name, value);
  }

  @Override
  public void setObjectProperty(String name, Object value) throws JMSException {
    MessageData data = writable(arePropertiesReadOnly);
    data.change('j').name(Conversions.checkedName(name)).value(value);
    try {
      data.commit();
    } catch (JMSException failure) {
      if (Failures.isInvalidArgument(failure)) {
        throw new IllegalArgumentException(failure.getMessage(), failure);
      }
      throw failure;
    }
  }

  @Override
  public void acknowledge() throws JMSException {
    Delivery received = delivery;
    data();
    if (received != null) {
      received.acknowledge();
    }
  }

  @Override
  public void clearBody() throws JMSException {
    writable(false).clearBody(Messages.bodyTypeOf(this));
    forgetBody();
    isBodyReadOnly = false;
  }

  /** The body for {@link #getBody}, or null if it has none. */
  Object body() throws JMSException {
    return null;
  }

  /** Refuses to read a bytes or stream message that is being written. */
  final void checkReadMode() throws JMSException {
    if (!isBodyReadOnly) {
      throw new MessageNotReadableException("the body is being written; call reset() to read it");
    }
  }

  @Override
  public <T> T getBody(Class<T> type) throws JMSException {
    Object body = body();
    if (body != null && !isAssignable(body, type)) {
      throw new MessageFormatException(
          "the body is a " + body.getClass().getName() + ", not a " + type.getName(), "CONVERSION");
    }
    return type.cast(body);
  }

  @Override
  @SuppressWarnings("rawtypes") // As the interface has it.
  public boolean isBodyAssignableTo(Class type) throws JMSException {
    try {
      Object body = body();
      return body == null || isAssignable(body, type);
    } catch (MessageFormatException unreadable) {
      return false;
    }
  }

  private boolean isAssignable(Object body, Class<?> type) {
    return this instanceof MapMessage ? type.isAssignableFrom(Map.class) : type.isInstance(body);
  }
}
