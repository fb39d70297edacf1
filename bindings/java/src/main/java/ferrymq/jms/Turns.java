package ferrymq.jms;

import java.util.ArrayDeque;

/** Runs tasks one at a time and in order, on the threads that bring them, and never blocks one. */
final class Turns {
  private final ArrayDeque<Runnable> waiting = new ArrayDeque<>();
  private boolean isTaken;

  /** The task must not throw. */
  void run(Runnable task) {
    synchronized (this) {
      if (isTaken) {
        waiting.add(task);
        return;
      }
      isTaken = true;
    }
    for (Runnable next = task; next != null; next = next()) {
      next.run();
    }
  }

  private synchronized Runnable next() {
    isTaken = !waiting.isEmpty();
    return waiting.poll();
  }
}
