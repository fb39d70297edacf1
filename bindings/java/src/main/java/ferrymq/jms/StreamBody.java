package ferrymq.jms;

import jakarta.jms.JMSException;
import jakarta.jms.MessageEOFException;
import jakarta.jms.MessageFormatException;
import jakarta.jms.StreamMessage;
import java.util.ArrayList;
import java.util.List;

/** A stream message. A read that fails leaves the position as it was. */
@SuppressWarnings("serial")
final class StreamBody extends CollectionBody<List<Object>> implements StreamMessage {
  private int position;

  /** How much of the present item {@link #readBytes} has given; -1 unless it has begun. */
  private int bytesRead = -1;

  StreamBody(MessageData data) {
    super(data);
  }

  @Override
  List<Object> load(MessageData data) throws JMSException {
    return new ArrayList<>((List<?>) data.askOfWhole('L'));
  }

  @Override
  void forgetBody() {
    super.forgetBody();
    position = 0;
    bytesRead = -1;
  }

  @Override
  Object body() throws JMSException {
    throw new MessageFormatException("a stream message's body cannot be had whole", "CONVERSION");
  }

  @Override
  public void reset() {
    isBodyReadOnly = true;
    position = 0;
    bytesRead = -1;
  }

  private Object present() throws JMSException {
    checkReadMode();
    if (position == items().size()) {
      throw new MessageEOFException("the stream has no more items");
    }
    return items().get(position);
  }

  private <T> T read(Class<T> type) throws JMSException {
    if (bytesRead >= 0) {
      throw new MessageFormatException("readBytes has not finished its item", "CONVERSION");
    }
    Object item = Conversions.shown(present());
    T value = item == null && type == Object.class ? null : Conversions.convert(item, type);
    position++;
    return value;
  }

  @Override
  public boolean readBoolean() throws JMSException {
    return read(Boolean.class);
  }

  @Override
  public byte readByte() throws JMSException {
    return read(Byte.class);
  }

  @Override
  public short readShort() throws JMSException {
    return read(Short.class);
  }

  @Override
  public char readChar() throws JMSException {
    return read(Character.class);
  }

  @Override
  public int readInt() throws JMSException {
    return read(Integer.class);
  }

  @Override
  public long readLong() throws JMSException {
    return read(Long.class);
  }

  @Override
  public float readFloat() throws JMSException {
    return read(Float.class);
  }

  @Override
  public double readDouble() throws JMSException {
    return read(Double.class);
  }

  @Override
  public String readString() throws JMSException {
    return read(String.class);
  }

  @Override
  public Object readObject() throws JMSException {
    return read(Object.class);
  }

  @Override
  public int readBytes(byte[] buffer) throws JMSException {
    byte[] item = Conversions.convert(present(), byte[].class);
    int count = -1;
    if (item != null && bytesRead < item.length) {
      int start = Math.max(bytesRead, 0);
      count = Math.min(buffer.length, item.length - start);
      System.arraycopy(item, start, buffer, 0, count);
      bytesRead = start + count;
    }
    if (count < buffer.length) {
      position++;
      bytesRead = -1;
    }
    return count;
  }

  @Override
  public void writeBoolean(boolean value) throws JMSException {
    writeObject(value);
  }

  @Override
  public void writeByte(byte value) throws JMSException {
    writeObject(value);
  }

  @Override
  public void writeShort(short value) throws JMSException {
    writeObject(value);
  }

  @Override
  public void writeChar(char value) throws JMSException {
    writeObject(value);
  }

  @Override
  public void writeInt(int value) throws JMSException {
    writeObject(value);
  }

  @Override
  public void writeLong(long value) throws JMSException {
    writeObject(value);
  }

  @Override
  public void writeFloat(float value) throws JMSException {
    writeObject(value);
  }

  @Override
  public void writeDouble(double value) throws JMSException {
    writeObject(value);
  }

  @Override
  public void writeString(String value) throws JMSException {
    writeObject(value);
  }

  @Override
  public void writeBytes(byte[] value) throws JMSException {
    writeObject(value);
  }

  @Override
  public void writeBytes(byte[] value, int offset, int length) throws JMSException {
    writeObject(Conversions.slice(value, offset, length));
  }

  @Override
  public void writeObject(Object value) throws JMSException {
    itemsToChange().add(Conversions.item(value));
  }
}
