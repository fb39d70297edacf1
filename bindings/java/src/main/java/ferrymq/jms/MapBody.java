package ferrymq.jms;

import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import java.util.Map;

/** A map message. */
@SuppressWarnings("serial")
final class MapBody extends CollectionBody<Map<String, Object>> implements MapMessage {
  MapBody(MessageData data) {
    super(data);
  }

  @Override
  Map<String, Object> load(MessageData data) throws JMSException {
    return Messages.byName(data.askOfWhole('M'));
  }

  @Override
  Object body() throws JMSException {
    Map<String, Object> copy = load(whole());
    copy.replaceAll((name, value) -> Conversions.shown(value));
    return copy.isEmpty() ? null : copy;
  }

  private <T> T get(String name, Class<T> type) throws JMSException {
    return Conversions.convert(getObject(name), type);
  }

  @Override
  public boolean getBoolean(String name) throws JMSException {
    return get(name, Boolean.class);
  }

  @Override
  public byte getByte(String name) throws JMSException {
    return get(name, Byte.class);
  }

  @Override
  public short getShort(String name) throws JMSException {
    return get(name, Short.class);
  }

  @Override
  public char getChar(String name) throws JMSException {
    return get(name, Character.class);
  }

  @Override
  public int getInt(String name) throws JMSException {
    return get(name, Integer.class);
  }

  @Override
  public long getLong(String name) throws JMSException {
    return get(name, Long.class);
  }

  @Override
  public float getFloat(String name) throws JMSException {
    return get(name, Float.class);
  }

  @Override
  public double getDouble(String name) throws JMSException {
    return get(name, Double.class);
  }

  @Override
  public String getString(String name) throws JMSException {
    return get(name, String.class);
  }

  @Override
  public byte[] getBytes(String name) throws JMSException {
    return get(name, byte[].class);
  }

  @Override
  public Object getObject(String name) throws JMSException {
    return Conversions.shown(items().get(name));
  }

  @Override
  public Enumeration<String> getMapNames() throws JMSException {
    return Collections.enumeration(List.copyOf(items().keySet()));
  }

  @Override
  public boolean itemExists(String name) throws JMSException {
    return items().containsKey(name);
  }

  @Override
  public void setBoolean(String name, boolean value) throws JMSException {
    setObject(name, value);
  }

  @Override
  public void setByte(String name, byte value) throws JMSException {
    setObject(name, value);
  }

  @Override
  public void setShort(String name, short value) throws JMSException {
    setObject(name, value);
  }

  @Override
  public void setChar(String name, char value) throws JMSException {
    setObject(name, value);
  }

  @Override
  public void setInt(String name, int value) throws JMSException {
    setObject(name, value);
  }

  @Override
  public void setLong(String name, long value) throws JMSException {
    setObject(name, value);
  }

  @Override
  public void setFloat(String name, float value) throws JMSException {
    setObject(name, value);
  }

  @Override
  public void setDouble(String name, double value) throws JMSException {
    setObject(name, value);
  }

  @Override
  public void setString(String name, String value) throws JMSException {
    setObject(name, value);
  }

  @Override
  public void setBytes(String name, byte[] value) throws JMSException {
    setObject(name, value);
  }

  @Override
  public void setBytes(String name, byte[] value, int offset, int length) throws JMSException {
    setObject(name, Conversions.slice(value, offset, length));
  }

  @Override
  public void setObject(String name, Object value) throws JMSException {
    itemsToChange().put(Utf8.checked(Conversions.checkedName(name)), Conversions.item(value));
  }
}
