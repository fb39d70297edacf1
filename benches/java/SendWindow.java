import jakarta.jms.CompletionListener;
import jakarta.jms.Message;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;

/**
 * Counts confirmations. Unlike a semaphore, it wakes the sender once a wait, not once a message.
 */
final class SendWindow implements CompletionListener {
  private final Thread sender = Thread.currentThread();
  private final AtomicInteger confirmed = new AtomicInteger();
  private volatile int wakeAt;
  private volatile Exception failure;

  int confirmed() {
    return confirmed.get();
  }

  void awaitConfirmed(int count) throws Exception {
    wakeAt = count;
    while (confirmed.get() < count) {
      if (failure != null) {
        throw failure;
      }
      LockSupport.park();
    }
  }

  @Override
  public void onCompletion(Message message) {
    if (confirmed.incrementAndGet() == wakeAt) {
      LockSupport.unpark(sender);
    }
  }

  @Override
  public void onException(Message message, Exception exception) {
    failure = exception;
    LockSupport.unpark(sender);
  }
}
