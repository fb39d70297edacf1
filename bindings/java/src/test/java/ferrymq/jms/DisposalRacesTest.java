package ferrymq.jms;

import jakarta.jms.BytesMessage;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSException;
import jakarta.jms.JMSProducer;
import jakarta.jms.JMSRuntimeException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Queue;
import jakarta.jms.QueueBrowser;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TextMessage;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** Each public method of each object, in a loop, while the object or its connection is closed. */
class DisposalRacesTest extends OnBus {
  private static final int ROUNDS = Integer.getInteger("rounds", 1);

  /** An object, and the ways of ending it. */
  private record Subject(Object target, List<AutoCloseable> endings) {}

  private interface Maker {
    Subject make(FerryConnection on) throws JMSException;
  }

  private final ExecutorService threads = Executors.newCachedThreadPool();

  @AfterEach
  void endThreads() {
    threads.shutdownNow();
  }

  private static Subject of(AutoCloseable target, FerryConnection on) {
    return new Subject(target, List.of(target, on));
  }

  private Subject received(FerryConnection on, BodyType type) throws JMSException {
    FerrySession own = on.createSession(FerrySession.EXPLICIT_ACKNOWLEDGE);
    Queue source = own.createTemporaryQueue();
    own.createProducer(source).send(Samples.make(own, type));
    FerryMessage message = own.createConsumer(source).receive(PATIENCE);
    return new Subject(message, List.of(message::dispose, on));
  }

  /** Whether it is one of JMS's exceptions, or one that the call also throws without a race. */
  private static boolean isOrderly(Throwable failure, Set<Class<?>> usual) {
    if (failure instanceof JMSRuntimeException unchecked) {
      return isOrderly(unchecked.getCause(), usual);
    }
    return failure instanceof JMSException checked
        ? !"INTERNAL".equals(checked.getErrorCode())
        : usual.contains(failure.getClass());
  }

  private void race(Class<?> type, Maker maker) throws Exception {
    Calls calls = new Calls(session);
    Random random = new Random(5);
    for (Method method : type.getMethods()) {
      if (Modifier.isStatic(method.getModifiers())
          || method.isBridge()
          || method.getDeclaringClass() == Object.class
          || (method.getDeclaringClass() == Message.class && type != FerryMessage.class)) {
        continue;
      }
      for (int round = 0; round < ROUNDS; round++) {
        try (FerryConnection on = factory.createConnection()) {
          on.start();
          race(maker.make(on), calls, method, random.nextInt(300_000));
        }
      }
    }
  }

  private void race(Subject subject, Calls calls, Method method, long delay) throws Exception {
    AtomicBoolean isEnding = new AtomicBoolean();
    AtomicBoolean hasEnded = new AtomicBoolean();
    CountDownLatch begun = new CountDownLatch(1);
    Future<?> loop =
        threads.submit(
            () -> {
              Set<Class<?>> usual = new HashSet<>();
              for (boolean isLast = false; !isLast; begun.countDown()) {
                isLast = hasEnded.get();
                try {
                  calls.call(subject.target, method);
                } catch (Throwable failure) {
                  if (!isEnding.get()) {
                    usual.add(failure.getClass());
                  }
                  if (!isOrderly(failure, usual)) {
                    throw new AssertionError(method.toString(), failure);
                  }
                }
              }
            });
    // Only these can block for good, and are raced in their first turn.
    if (!method.getName().matches("receive(Body)?|run") || method.getParameterCount() == 2) {
      begun.await();
    }
    LockSupport.parkNanos(delay);
    isEnding.set(true);
    List<Future<?>> work = new ArrayList<>();
    for (AutoCloseable ending : subject.endings) {
      work.add(
          threads.submit(
              () -> {
                ending.close();
                return null;
              }));
    }
    try {
      for (Future<?> each : work) {
        each.get(PATIENCE, TimeUnit.MILLISECONDS);
      }
    } finally {
      hasEnded.set(true);
    }
    loop.get(PATIENCE, TimeUnit.MILLISECONDS);
  }

  @Test
  void connectionsAndSessions() throws Exception {
    race(FerryConnection.class, on -> of(on, on));
    race(FerrySession.class, on -> of(on.createSession(Session.SESSION_TRANSACTED), on));
    race(
        FerryContext.class,
        on -> {
          FerryContext context = factory.createContext(Session.CLIENT_ACKNOWLEDGE);
          return of(context, context.getConnection());
        });
  }

  @Test
  void producersAndConsumers() throws Exception {
    race(FerryProducer.class, on -> of(on.createSession().createProducer(queue), on));
    race(FerryProducer.class, on -> of(on.createSession().createProducer(null), on));
    race(
        FerryConsumer.class,
        on -> of(on.createSession(Session.CLIENT_ACKNOWLEDGE).createConsumer(queue), on));
    race(QueueBrowser.class, on -> of(on.createSession().createBrowser(queue), on));
    race(
        JMSConsumer.class,
        on -> {
          FerryContext context =
              new FerryContext(on, new AtomicInteger(), Session.AUTO_ACKNOWLEDGE);
          return of(context.createConsumer(queue), on);
        });
    race(Selector.class, on -> of(new Selector("n > 1"), on));
    race(
        TemporaryQueue.class,
        on -> {
          TemporaryQueue temporary = on.createSession().createTemporaryQueue();
          return new Subject(temporary, List.of(temporary::delete, on));
        });
  }

  @Test
  void mediationsDispatchersAndTrees() throws Exception {
    race(Mediation.class, on -> of(new Mediation(on, queue, newQueue(), Map.of()), on));
    race(Graph.class, on -> of(Graph.parse("JSON:", "{}"), on));
    race(
        Runnable.class,
        on -> {
          FerrySession own = on.createSession(FerrySession.EXPLICIT_ACKNOWLEDGE);
          FerryMessage request = FerryMessage.of("a");
          request.setJMSReplyTo(own.createTemporaryQueue());
          own.createProducer(request.getJMSReplyTo()).send(request);
          FerryMessage asked = own.createConsumer(request.getJMSReplyTo()).receive(PATIENCE);
          Dispatcher echo = new Dispatcher().on("handleText", (body, message) -> body);
          Runnable answer = () -> echo.onMessage(asked);
          return new Subject(answer, List.of(asked::dispose, own, on));
        });
    race(
        JMSProducer.class,
        on -> {
          FerryContext context =
              new FerryContext(on, new AtomicInteger(), Session.AUTO_ACKNOWLEDGE);
          return new Subject(context.createProducer(), List.of(context, on));
        });
  }

  @Test
  void messages() throws Exception {
    race(FerryMessage.class, on -> received(on, BodyType.TEXT));
    race(BytesMessage.class, on -> received(on, BodyType.BYTES));
    race(MapMessage.class, on -> received(on, BodyType.MAP));
    race(StreamMessage.class, on -> received(on, BodyType.STREAM));
    race(ObjectMessage.class, on -> received(on, BodyType.OBJECT));
    race(TextMessage.class, on -> received(on, BodyType.TEXT));
  }
}
