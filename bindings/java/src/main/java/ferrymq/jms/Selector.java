package ferrymq.jms;

import jakarta.jms.InvalidSelectorException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import java.lang.ref.Reference;
import java.util.Objects;

/** A compiled message selector, which threads can share. */
public final class Selector implements AutoCloseable {
  private final String text;
  private final Handle handle;

  /**
   * Compiles a selector. A blank one matches every message.
   *
   * @throws InvalidSelectorException with the position of the error and what was expected
   */
  public Selector(String text) throws JMSException {
    this.text = text;
    try {
      handle = new Handle("selector", null, Native.createSelector(Utf8.of(text)));
    } catch (JMSException refusal) {
      throw new InvalidSelectorException(refusal.getMessage(), refusal.getErrorCode());
    }
  }

  /** Returns whether the selector is true of any provider's message. */
  public boolean matches(Message message) throws JMSException {
    BaseMessage own = Messages.own(message);
    if (!(message instanceof BaseMessage)) {
      Messages.copyStamps(message, own);
    }
    try {
      return own.data().matches(handle.check());
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /** Frees it without waiting for the garbage collector. */
  @Override
  public void close() {
    handle.abandon();
  }

  @Override
  public String toString() {
    return Objects.requireNonNullElse(text, "");
  }
}
