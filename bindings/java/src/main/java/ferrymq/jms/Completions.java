package ferrymq.jms;

import jakarta.jms.CompletionListener;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;

/**
 * One producer's sends that have a completion listener, which is called in the order of sending.
 */
final class Completions {
  /** The sends to one destination that have no outcome yet. */
  static final class Link {
    final Handle handle;
    private final ArrayDeque<Send> unanswered = new ArrayDeque<>();
    private boolean isWatched;

    Link(Handle handle) {
      this.handle = handle;
    }
  }

  private static final class Send {
    final long sequence;
    final Message message;
    final CompletionListener listener;
    boolean hasEnded;
    JMSException failure;

    Send(long sequence, Message message, CompletionListener listener) {
      this.sequence = sequence;
      this.message = message;
      this.listener = listener;
    }
  }

  private final FerrySession session;
  private final ArrayDeque<Send> sends = new ArrayDeque<>();

  /** How many listeners have yet to return. */
  private int outstanding;

  Completions(FerrySession session) {
    this.session = session;
  }

  /** The caller holds this object's lock from before the send, so no outcome overtakes it. */
  void add(Link link, long sequence, Message message, CompletionListener listener) {
    Send send = new Send(sequence, message, listener);
    sends.add(send);
    link.unanswered.add(send);
    outstanding++;
    if (!link.isWatched) {
      watch(link);
    }
  }

  synchronized boolean isIdle(Link link) {
    return link.unanswered.isEmpty();
  }

  private void watch(Link link) {
    link.isWatched = true;
    Events.watch(
        link.handle, Native.EVENT_OUTCOME, () -> session.completionTurns.run(() -> complete(link)));
  }

  private void complete(Link link) {
    List<Send> ended = takeEnded(link);
    FerrySession.COMPLETING_IN.set(session);
    for (Send send : ended) {
      try {
        if (send.failure == null) {
          send.listener.onCompletion(send.message);
        } else {
          send.listener.onException(send.message, send.failure);
        }
      } catch (RuntimeException | Error failure) {
        Failures.LOG.log(System.Logger.Level.WARNING, "a completion listener failed", failure);
      }
    }
    FerrySession.COMPLETING_IN.remove();
    synchronized (this) {
      outstanding -= ended.size();
      notifyAll();
      link.isWatched = false;
      if (!link.unanswered.isEmpty()) {
        watch(link);
      }
    }
  }

  private synchronized List<Send> takeEnded(Link link) {
    try {
      Unpacker outcomes = new Unpacker(Native.takeOutcomes(link.handle.value), 0);
      while (outcomes.hasMore()) {
        long sequence = outcomes.getLong();
        int status = outcomes.getByte();
        end(link, sequence, status == 0 ? null : Failures.of(status, outcomes.text()));
      }
    } catch (JMSException failure) {
      while (!link.unanswered.isEmpty()) {
        end(link, link.unanswered.peek().sequence, failure);
      }
    }
    List<Send> ended = new ArrayList<>();
    while (!sends.isEmpty() && sends.peek().hasEnded) {
      ended.add(sends.poll());
    }
    return ended;
  }

  private static void end(Link link, long sequence, JMSException failure) {
    Send send = link.unanswered.peek();
    if (send != null && send.sequence == sequence) {
      link.unanswered.poll();
    } else {
      send = link.unanswered.stream().filter(s -> s.sequence == sequence).findFirst().orElse(null);
      link.unanswered.remove(send);
    }
    if (send != null) {
      send.hasEnded = true;
      send.failure = failure;
    }
  }

  /** Waits until every listener has returned, which the option {@code send_timeout} bounds. */
  synchronized void await() throws JMSException {
    try {
      while (outstanding > 0) {
        wait();
      }
    } catch (InterruptedException interrupt) {
      throw Failures.interrupted(outstanding + " sends have yet to complete");
    }
  }
}
