package ferrymq.jms;

import jakarta.jms.JMSException;

/**
 * A change in the state of a connection.
 *
 * @param kind what happened
 * @param address where a restored connection goes; otherwise null
 * @param cause why it was interrupted or has failed; otherwise null
 */
public record ConnectionChange(Kind kind, String address, JMSException cause) {
  /** What can happen to a connection. */
  public enum Kind {
    /** It was lost, and is being made again. */
    INTERRUPTED,
    /** It has been made again. */
    RESTORED,
    /** It is over, which the exception listener is told too. */
    FAILED
  }

  /** Gives null if nothing has changed, and fails once nothing more can. */
  static ConnectionChange next(Handle client) throws JMSException {
    byte[] packed = Native.nextChange(client.check());
    if (packed == null) {
      return null;
    }
    Unpacker in = new Unpacker(packed, 0);
    Kind kind = Kind.values()[in.getByte() - 1];
    int status = in.getByte();
    return kind == Kind.RESTORED
        ? new ConnectionChange(kind, in.text(), null)
        : new ConnectionChange(kind, null, Failures.of(status, in.text()));
  }
}
