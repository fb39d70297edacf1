package ferrymq.jms;

import jakarta.jms.BytesMessage;
import jakarta.jms.JMSException;
import jakarta.jms.MessageEOFException;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Objects;

/** A bytes message, whose values are laid out as {@code DataOutput} does. */
@SuppressWarnings("serial")
final class BytesBody extends BaseMessage implements BytesMessage {
  private int position;

  BytesBody(MessageData data) {
    super(data);
  }

  @Override
  void forgetBody() {
    position = 0;
  }

  @Override
  Object body() throws JMSException {
    MessageData data = data();
    // The specification has getBody reset the message.
    reset();
    return data.length == 0 ? null : data.contentStream().readAllBytes();
  }

  @Override
  public void reset() {
    isBodyReadOnly = true;
    position = 0;
  }

  @Override
  public long getBodyLength() throws JMSException {
    checkReadMode();
    return data().length;
  }

  /** Reads a big-endian number of that many bytes, or fails and stays in place. */
  private long read(int size) throws JMSException {
    if (getBodyLength() - position < size) {
      throw new MessageEOFException("the body has fewer than " + size + " bytes left");
    }
    MessageData data = data();
    long number = 0;
    for (int i = 0; i < size; i++) {
      number = (number << 8) | (data.content[data.start + position++] & 0xff);
    }
    return number;
  }

  @Override
  public boolean readBoolean() throws JMSException {
    return read(1) != 0;
  }

  @Override
  public byte readByte() throws JMSException {
    return (byte) read(1);
  }

  @Override
  public int readUnsignedByte() throws JMSException {
    return (int) read(1);
  }

  @Override
  public short readShort() throws JMSException {
    return (short) read(2);
  }

  @Override
  public int readUnsignedShort() throws JMSException {
    return (int) read(2);
  }

  @Override
  public char readChar() throws JMSException {
    return (char) read(2);
  }

  @Override
  public int readInt() throws JMSException {
    return (int) read(4);
  }

  @Override
  public long readLong() throws JMSException {
    return read(8);
  }

  @Override
  public float readFloat() throws JMSException {
    return Float.intBitsToFloat(readInt());
  }

  @Override
  public double readDouble() throws JMSException {
    return Double.longBitsToDouble(readLong());
  }

  @Override
  public String readUTF() throws JMSException {
    checkReadMode();
    ByteArrayInputStream in = data().contentStream();
    try {
      in.skipNBytes(position);
      String text = new DataInputStream(in).readUTF();
      position = data().length - in.available();
      return text;
    } catch (EOFException cause) {
      throw Failures.causedBy(new MessageEOFException("the body ends within a string"), cause);
    } catch (IOException cause) {
      throw Failures.format("the body has no string here", cause);
    }
  }

  @Override
  public int readBytes(byte[] buffer) throws JMSException {
    return readBytes(buffer, buffer.length);
  }

  @Override
  public int readBytes(byte[] buffer, int length) throws JMSException {
    checkReadMode();
    Objects.checkFromIndexSize(0, length, buffer.length);
    MessageData data = data();
    if (position == data.length) {
      return -1;
    }
    int count = Math.min(length, data.length - position);
    System.arraycopy(data.content, data.start + position, buffer, 0, count);
    position += count;
    return count;
  }

  private void write(long number, int size) throws JMSException {
    writeBytes(ByteBuffer.allocate(8).putLong(number).array(), 8 - size, size);
  }

  @Override
  public void writeBoolean(boolean value) throws JMSException {
    write(value ? 1 : 0, 1);
  }

  @Override
  public void writeByte(byte value) throws JMSException {
    write(value, 1);
  }

  @Override
  public void writeShort(short value) throws JMSException {
    write(value, 2);
  }

  @Override
  public void writeChar(char value) throws JMSException {
    write(value, 2);
  }

  @Override
  public void writeInt(int value) throws JMSException {
    write(value, 4);
  }

  @Override
  public void writeLong(long value) throws JMSException {
    write(value, 8);
  }

  @Override
  public void writeFloat(float value) throws JMSException {
    writeInt(Float.floatToIntBits(value));
  }

  @Override
  public void writeDouble(double value) throws JMSException {
    writeLong(Double.doubleToLongBits(value));
  }

  @Override
  public void writeUTF(String value) throws JMSException {
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    try {
      new DataOutputStream(out).writeUTF(value);
    } catch (IOException cause) {
      throw Failures.format("the string cannot be written", cause);
    }
    writeBytes(out.toByteArray());
  }

  @Override
  public void writeBytes(byte[] bytes) throws JMSException {
    writeBytes(bytes, 0, bytes.length);
  }

  @Override
  public void writeBytes(byte[] bytes, int offset, int length) throws JMSException {
    MessageData data = writable(isBodyReadOnly);
    if (data.image == null) {
      data.append(bytes, offset, length);
    } else {
      // Another client's body may have a form that the core has to replace.
      appendBody(bytes, offset, length);
    }
  }

  @Override
  public void writeObject(Object value) throws JMSException {
    Object item = Conversions.ofJmsType(Objects.requireNonNull(value, "value"));
    if (item instanceof Boolean flag) {
      writeBoolean(flag);
    } else if (item instanceof Character character) {
      writeChar(character);
    } else if (item instanceof Byte number) {
      writeByte(number);
    } else if (item instanceof Short number) {
      writeShort(number);
    } else if (item instanceof Integer number) {
      writeInt(number);
    } else if (item instanceof Long number) {
      writeLong(number);
    } else if (item instanceof Float number) {
      writeFloat(number);
    } else if (item instanceof Double number) {
      writeDouble(number);
    } else if (item instanceof String text) {
      writeUTF(text);
    } else {
      writeBytes((byte[]) item);
    }
  }
}
