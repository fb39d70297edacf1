package ferrymq.jms;

import jakarta.jms.CompletionListener;
import jakarta.jms.Destination;
import jakarta.jms.ExceptionListener;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageListener;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.io.Serializable;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;

/** Calls any method of the API with sensible arguments. */
public final class Calls {
  private final Map<Class<?>, Object> arguments = new HashMap<>();

  public Calls(Session session) throws JMSException {
    String name = "n" + UUID.randomUUID().toString().replace("-", "");
    for (Class<?> type : List.of(String.class, Object.class, Serializable.class)) {
      arguments.put(type, name);
    }
    arguments.putAll(Map.of(boolean.class, false, byte.class, (byte) 1, short.class, (short) 1));
    arguments.putAll(Map.of(char.class, 'c', int.class, 1, long.class, 1L, float.class, 1f));
    arguments.putAll(Map.of(double.class, 1d, byte[].class, new byte[2], Map.class, Map.of()));
    arguments.put(Mediation.Step[].class, new Mediation.Step[0]);
    arguments.put(Class.class, Object.class);
    arguments.put(Queue.class, session.createQueue(name));
    arguments.put(Destination.class, arguments.get(Queue.class));
    arguments.put(Topic.class, session.createTopic(name));
    arguments.put(Message.class, session.createTextMessage(name));
    for (Class<?> type :
        List.of(MessageListener.class, ExceptionListener.class, CompletionListener.class)) {
      arguments.put(
          type,
          Proxy.newProxyInstance(
              type.getClassLoader(), new Class<?>[] {type}, (self, method, given) -> null));
    }
  }

  /** An argument of a type that is not JMS's is null. */
  public Object call(Object target, Method method) throws Throwable {
    return invoke(
        target, method, Arrays.stream(method.getParameterTypes()).map(arguments::get).toArray());
  }

  /** Throws what the method throws. */
  public static Object invoke(Object target, Method method, Object... given) throws Throwable {
    try {
      return method.invoke(target, given);
    } catch (InvocationTargetException failure) {
      throw failure.getCause();
    }
  }
}
