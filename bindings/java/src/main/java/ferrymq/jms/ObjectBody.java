package ferrymq.jms;

import jakarta.jms.JMSException;
import jakarta.jms.MessageFormatException;
import jakarta.jms.ObjectMessage;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.ObjectOutputStream;
import java.io.Serializable;

/** An object message. */
@SuppressWarnings("serial")
final class ObjectBody extends BaseMessage implements ObjectMessage {
  private final AllowedClasses allowed;

  /** Whether this process serialized the body, which can then be trusted. */
  private boolean isOwn;

  ObjectBody(MessageData data, AllowedClasses allowed) {
    super(data);
    this.allowed = allowed;
  }

  @Override
  BaseMessage sibling(MessageData other) {
    ObjectBody sibling = new ObjectBody(other, allowed);
    sibling.isOwn = isOwn;
    return sibling;
  }

  @Override
  void forgetBody() {
    isOwn = false;
  }

  @Override
  Object body() throws JMSException {
    return getObject();
  }

  @Override
  public void setObject(Serializable object) throws JMSException {
    MessageData data = writable(isBodyReadOnly);
    if (object == null) {
      clearBody();
      return;
    }
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
      out.writeObject(object);
    } catch (IOException cause) {
      throw Failures.format("the object cannot be serialized", cause);
    }
    data.setBody(BodyType.OBJECT, bytes.toByteArray());
    isOwn = true;
  }

  @Override
  public Serializable getObject() throws JMSException {
    MessageData data = data();
    if (data.content == null) {
      // Another client's AMQP value, or none.
      Object value = Conversions.shown(data.askOfWhole('b'));
      if (value == null || value instanceof Serializable) {
        return (Serializable) value;
      }
      throw new MessageFormatException(
          "the body is " + value + ", not a Java object", "CONVERSION");
    }
    return allowed.deserialize(data.contentStream(), isOwn);
  }
}
