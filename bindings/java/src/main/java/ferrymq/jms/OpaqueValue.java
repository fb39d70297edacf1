package ferrymq.jms;

import java.util.Arrays;

/** A value that is carried as bytes and never looked into. */
public final class OpaqueValue {
  private final boolean isJavaObject;
  private final byte[] bytes;

  private OpaqueValue(boolean isJavaObject, byte[] bytes) {
    this.isJavaObject = isJavaObject;
    this.bytes = bytes.clone();
  }

  /** Wraps a serialized Java object. */
  public static OpaqueValue ofJavaObject(byte[] serialized) {
    return new OpaqueValue(true, serialized);
  }

  /** Wraps the encoding of an AMQP value that has no Java type here, such as a decimal. */
  public static OpaqueValue ofAmqp(byte[] encoded) {
    return new OpaqueValue(false, encoded);
  }

  /** Returns true for a serialized Java object, and false for an AMQP value. */
  public boolean isJavaObject() {
    return isJavaObject;
  }

  /** Returns a copy of the bytes. */
  public byte[] bytes() {
    return bytes.clone();
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof OpaqueValue that
        && isJavaObject == that.isJavaObject
        && Arrays.equals(bytes, that.bytes);
  }

  @Override
  public int hashCode() {
    return Arrays.hashCode(bytes);
  }

  @Override
  public String toString() {
    return (isJavaObject ? "a Java object of " : "an AMQP value of ") + bytes.length + " bytes";
  }
}
