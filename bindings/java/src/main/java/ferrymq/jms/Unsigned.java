package ferrymq.jms;

/**
 * An unsigned integer, which Java lacks.
 *
 * @param bits 8, 16, 32 or 64
 * @param value the number; with 64 bits, a negative value stands for one of 2^63 or more
 */
public record Unsigned(int bits, long value) {
  /** Refuses a value that does not fit. */
  public Unsigned {
    if (bits != 64 && !((bits == 8 || bits == 16 || bits == 32) && value >>> bits == 0)) {
      throw new IllegalArgumentException(
          value + " is not an unsigned integer of " + bits + " bits");
    }
  }

  /** As JMS shows it: the next wider signed type, or for 64 bits a long if it fits. */
  Object widened() {
    if (bits == 8) {
      return (short) value;
    } else if (bits == 16) {
      return (int) value;
    }
    return value >= 0 ? (Object) value : this;
  }

  @Override
  public String toString() {
    return Long.toUnsignedString(value);
  }
}
