package ferrymq.jms.spec;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Message;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.function.Executable;

/** A listener's work that stands still until the test lets it go on. */
final class Gate implements Rules.Handler, AutoCloseable {
  private final CountDownLatch entered = new CountDownLatch(1);
  private final CountDownLatch opened = new CountDownLatch(1);

  @Override
  public void handle(Message message) throws InterruptedException {
    entered.countDown();
    opened.await();
  }

  /** The call must wait for the listener, and then succeed. */
  void assertHoldsUp(Executable call) throws Exception {
    assertTrue(entered.await(Rules.PATIENCE, TimeUnit.MILLISECONDS), "the listener was not called");
    Future<Object> waiting = Rules.inBackground(() -> Rules.outcomeOf(call));
    Rules.assertStillWaits(waiting);
    close();
    assertEquals("returned", Rules.result(waiting));
  }

  @Override
  public void close() {
    opened.countDown();
  }
}
