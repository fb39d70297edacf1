package ferrymq.jms;

import jakarta.jms.Destination;
import jakarta.jms.IllegalStateException;
import jakarta.jms.JMSException;
import jakarta.jms.MessageFormatException;
import jakarta.jms.MessageNotWriteableException;
import java.io.ByteArrayInputStream;
import java.io.InvalidObjectException;
import java.io.ObjectStreamException;
import java.io.Serializable;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;

/** The operations of {@link FerryMessage}. {@link BaseMessage} adds those of JMS. */
@SuppressWarnings("serial") // Its serialized form is its encoding.
abstract class CoreMessage implements FerryMessage, Serializable {
  private MessageData data;
  private boolean isMarkedReadOnly;

  /** JMS unlocks a received message's body and properties separately, by clearing them. */
  boolean isBodyReadOnly;

  boolean arePropertiesReadOnly;

  /** Where it came from; null unless it was received. */
  Delivery delivery;

  /** What JMS says of fields that the core does not let anyone set. */
  Destination sentTo;

  long deliveryTime;
  Boolean redelivered;

  CoreMessage(MessageData data) {
    this.data = data;
  }

  /** Writes what a map or stream message holds in Java's own collections to the data. */
  void storeBody() throws JMSException {}

  /** Forgets what was read from a body that has been replaced. */
  void forgetBody() {}

  /** Wraps other data as a message that trusts the same classes as this one. */
  BaseMessage sibling(MessageData other) {
    return Messages.wrap(other, AllowedClasses.DEFAULT);
  }

  final MessageData data() throws JMSException {
    MessageData present = data;
    if (present == null) {
      throw new IllegalStateException("the message is disposed", "DISPOSED");
    }
    return present;
  }

  /** The data, with the body up to date. */
  final MessageData whole() throws JMSException {
    storeBody();
    return data();
  }

  /** The data, for a write that is refused if {@code isLocked}. */
  final MessageData writable(boolean isLocked) throws JMSException {
    if (isLocked || isMarkedReadOnly) {
      throw new MessageNotWriteableException(
          "the message is read-only; copy() gives a clone that can be changed", "READ_ONLY");
    }
    return data();
  }

  /** Takes other data with the same type of body. */
  final void replace(MessageData other) {
    data = other;
    forgetBody();
    isBodyReadOnly = false;
  }

  private Packer change(char tag) throws JMSException {
    return writable(arePropertiesReadOnly).change(tag);
  }

  @Override
  public Object getField(Field field) throws JMSException {
    MessageData present = data();
    return field == Field.DESTINATION && sentTo != null ? sentTo : present.field(field);
  }

  @Override
  public void setField(Field field, Object value) throws JMSException {
    change('f').put(field.number).value(value);
    data().commit();
  }

  @Override
  public boolean hasField(Field field) throws JMSException {
    return (Boolean) data().ask(Packer.question('h').put(field.number));
  }

  @Override
  public void clearReplyFields() throws JMSException {
    change('R');
    data().commit();
  }

  @Override
  public byte[] encode() throws JMSException {
    return whole().encode();
  }

  @Override
  public FerryMessage copy() throws JMSException {
    CoreMessage copy = sibling(whole().copy());
    copy.sentTo = sentTo;
    copy.deliveryTime = deliveryTime;
    copy.redelivered = redelivered;
    return copy;
  }

  @Override
  public FerryMessage reply(Object body) throws JMSException {
    return Messages.withBody(data().reply(), body);
  }

  @Override
  public void clear() throws JMSException {
    data();
    data = MessageData.empty(Messages.bodyTypeOf(this));
    forgetBody();
    isMarkedReadOnly = false;
    isBodyReadOnly = false;
    arePropertiesReadOnly = false;
    delivery = null;
    sentTo = null;
    deliveryTime = 0;
    redelivered = null;
  }

  @Override
  public void setReadOnly() throws JMSException {
    storeBody();
    isMarkedReadOnly = true;
    isBodyReadOnly = true;
  }

  @Override
  public boolean isReadOnly() {
    return isMarkedReadOnly || arePropertiesReadOnly;
  }

  @Override
  public String dump() throws JMSException {
    return (String) whole().askOfWhole('D');
  }

  @Override
  public String toString() {
    try {
      return (String) whole().askOfWhole('d');
    } catch (JMSException failure) {
      return "FerryMessage(" + failure.getMessage() + ")";
    }
  }

  @Override
  public void dispose() {
    Delivery dropped = delivery;
    data = null;
    delivery = null;
    forgetBody();
    if (dropped != null) {
      dropped.drop();
    }
  }

  @Override
  public boolean isDisposed() {
    return data == null;
  }

  private void settle(int verdict, String reason) throws JMSException {
    Delivery received = delivery;
    data();
    if (received == null) {
      throw Failures.illegal("only a received message can be settled, and not its copy");
    }
    received.settle(verdict, reason);
  }

  @Override
  public void ack() throws JMSException {
    settle(Native.ACK, null);
  }

  @Override
  public void nack() throws JMSException {
    settle(Native.NACK, null);
  }

  @Override
  public void reject(String reason) throws JMSException {
    settle(Native.REJECT, Objects.requireNonNullElse(reason, "rejected by the application"));
  }

  @Override
  public Optional<String> bodyAsText() throws JMSException {
    return Optional.ofNullable((String) whole().askOfWhole('T'));
  }

  @Override
  public Optional<byte[]> bodyAsBytes() throws JMSException {
    return Optional.ofNullable((byte[]) whole().askOfWhole('Y'));
  }

  @Override
  public Optional<Map<?, ?>> bodyAsMap() throws JMSException {
    return Optional.ofNullable((Map<?, ?>) whole().askOfWhole('M'));
  }

  @Override
  public Optional<List<?>> bodyAsList() throws JMSException {
    return Optional.ofNullable((List<?>) whole().askOfWhole('L'));
  }

  private MessageData withBytes() throws JMSException {
    MessageData present = data();
    if (present.content == null && (Long) whole().askOfWhole('l') < 0) {
      throw new MessageFormatException("the body is not a run of bytes", "CONVERSION");
    }
    return present;
  }

  @Override
  public int bodySize() throws JMSException {
    return withBytes().length;
  }

  @Override
  public ByteArrayInputStream bodyStream() throws JMSException {
    return withBytes().contentStream();
  }

  @Override
  public void appendBody(byte[] bytes, int offset, int length) throws JMSException {
    MessageData present = writable(isBodyReadOnly);
    Objects.checkFromIndexSize(offset, length, bytes.length);
    if (present.bodyType == BodyType.TEXT) {
      // The core refuses to convert bytes that are not UTF-8.
      MessageData.askNoMessage(
          Packer.question('c').put(13).put('v').put('y').run(bytes, offset, length));
    }
    present.change('w').put('y').putInt(0);
    present.commit();
    present.append(bytes, offset, length);
  }

  @Override
  public byte[] getAttachment() throws JMSException {
    return (byte[]) MessageData.orNull(data().ask(Packer.question('a')));
  }

  @Override
  public void setAttachment(byte[] bytes) throws JMSException {
    change('a').value(bytes);
    data().commit();
  }

  @Override
  public void appendAttachment(byte[] bytes, int offset, int length) throws JMSException {
    Objects.checkFromIndexSize(offset, length, bytes.length);
    change('A').put('y').run(bytes, offset, length);
    data().commit();
  }

  @Override
  public Object getProperty(String name) throws JMSException {
    return MessageData.orNull(data().ask(Packer.question('p').name(name)));
  }

  @Override
  public boolean hasProperty(String name) throws JMSException {
    return data().ask(Packer.question('p').name(name)) != Unpacker.ABSENT;
  }

  @Override
  public void setProperty(String name, Object value) throws JMSException {
    change('p').name(name).value(value);
    data().commit();
  }

  @Override
  public void deleteProperty(String name) throws JMSException {
    change('x').name(name);
    data().commit();
  }

  @Override
  public Map<String, Object> getProperties() throws JMSException {
    return Messages.byName(data().ask(Packer.question('P')));
  }

  @Override
  public void setProperties(Map<String, ?> properties) throws JMSException {
    Packer change = change('P').putInt(properties.size());
    for (Map.Entry<String, ?> property : properties.entrySet()) {
      change.name(property.getKey()).value(property.getValue());
    }
    data().commit();
  }

  @Override
  public Object getQualified(String name) throws JMSException {
    return name == null ? null : MessageData.orNull(data().ask(Packer.question('q').name(name)));
  }

  @Override
  public void setQualified(String name, Object value) throws JMSException {
    if (name != null) {
      change('q').name(name).value(value);
      data().commit();
    }
  }

  @Override
  public void clearQualified() throws JMSException {
    change('Q');
    data().commit();
  }

  final Object writeReplace() {
    return new Encoded(Failures.get(this::encode));
  }

  private static final class Encoded implements Serializable {
    private static final long serialVersionUID = 1;
    private final byte[] bytes;

    Encoded(byte[] bytes) {
      this.bytes = bytes;
    }

    private Object readResolve() throws ObjectStreamException {
      try {
        return Messages.decode(bytes);
      } catch (JMSException failure) {
        throw new InvalidObjectException(failure.getMessage());
      }
    }
  }
}
