package ferrymq.jms;

import jakarta.jms.JMSException;
import jakarta.jms.JMSRuntimeException;
import jakarta.jms.Message;
import jakarta.jms.MessageListener;
import jakarta.jms.ObjectMessage;
import java.io.Serializable;
import java.lang.ref.Reference;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CopyOnWriteArrayList;

/**
 * A listener that gives each message to the handler of its operation, and never to another. The
 * operation is the message's {@code JMSType}, or if that is not set, {@code handleBase}, {@code
 * handleText}, {@code handleBytes}, {@code handleMap}, {@code handleStream} or {@code
 * handleObject}. Threads may share it.
 */
public final class Dispatcher implements MessageListener {
  /** The handler of one operation. */
  @FunctionalInterface
  public interface Operation<T> {
    /**
     * Returns the reply: null for none, a message, a body as for {@link FerryMessage#of}, or any
     * other serializable object.
     */
    Object handle(T body, FerryMessage message) throws Exception;
  }

  private static final int ANY_BODY = 255;

  private static final Map<Class<?>, BodyType> BODY_TYPES =
      Map.of(
          Void.class, BodyType.NONE,
          String.class, BodyType.TEXT,
          byte[].class, BodyType.BYTES,
          Map.class, BodyType.MAP,
          List.class, BodyType.STREAM);

  private final Handle handle;

  /** By the numbers that the core gives. */
  private final List<Operation<Object>> operations = new CopyOnWriteArrayList<>();

  /** Makes a dispatcher with no operations. */
  public Dispatcher() {
    handle = new Handle("dispatcher", null, Failures.get(Native::createDispatcher));
  }

  /**
   * Adds an operation that takes any body: null, a {@code String}, a {@code byte[]}, a {@code Map},
   * a {@code List}, or the object of an {@code ObjectMessage}.
   */
  public Dispatcher on(String name, Operation<Object> handler) {
    return add(name, ANY_BODY, Objects.requireNonNull(handler));
  }

  /**
   * Adds an operation that takes one type of body, and refuses the others. That is {@code Void} for
   * none, {@code String}, {@code byte[]}, {@code Map} or {@code List}. Any other class is that of
   * an {@code ObjectMessage}'s object.
   */
  @SuppressWarnings("EnumOrdinal") // BodyType is generated in the order of the core's numbers.
  public <T> Dispatcher on(String name, Class<T> bodyType, Operation<? super T> handler) {
    Objects.requireNonNull(handler);
    int number = BODY_TYPES.getOrDefault(bodyType, BodyType.OBJECT).ordinal();
    return add(
        name,
        bodyType == Object.class ? ANY_BODY : number,
        (body, message) -> handler.handle(bodyType.cast(body), message));
  }

  private synchronized Dispatcher add(String name, int bodyType, Operation<Object> handler) {
    byte[] text = Failures.get(() -> Utf8.of(Objects.requireNonNull(name)));
    // It must be there before a running listener can be given its number.
    operations.add(handler);
    try {
      Native.addOperation(handle.value, text, bodyType);
      return this;
    } catch (JMSException refusal) {
      operations.remove(operations.size() - 1);
      throw Failures.unchecked(refusal);
    }
  }

  private Operation<Object> choose(BaseMessage message) throws JMSException {
    try {
      return operations.get(message.data().chooseOperation(handle.value));
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  private static Object bodyOf(BaseMessage message) throws JMSException {
    return switch (message.data().bodyType) {
      case NONE -> null;
      case TEXT -> message.getBody(String.class);
      case BYTES -> message.bodyAsBytes().orElseThrow();
      case MAP -> Messages.byName(message.bodyAsMap().orElseThrow());
      case STREAM -> message.bodyAsList().orElseThrow();
      case OBJECT -> ((ObjectMessage) message).getObject();
    };
  }

  /**
   * Calls the handler of any provider's message, and returns what that returns. Nothing is sent or
   * settled.
   *
   * @throws JMSException with the error code {@code UNKNOWN_OPERATION} if there is no handler
   */
  public Object dispatch(Message message) throws Exception {
    BaseMessage own = Messages.own(message);
    return choose(own).handle(bodyOf(own), own);
  }

  /**
   * Dispatches a message that this provider has received, and sends the reply to its {@code
   * JMSReplyTo}, in its session's transaction if there is one. A message that has no handler, or
   * whose body cannot be read, is dead-lettered with that reason.
   */
  @Override
  public void onMessage(Message message) {
    try {
      if (!(message instanceof BaseMessage own) || own.delivery == null) {
        throw Failures.illegal("only a message that ferrymq has received can be answered");
      }
      serve(own, own.delivery);
    } catch (JMSException failure) {
      throw Failures.unchecked(failure);
    } catch (RuntimeException failure) {
      throw failure;
    } catch (Exception failure) {
      throw new JMSRuntimeException("an operation's handler failed", null, failure);
    }
  }

  private void serve(BaseMessage message, Delivery delivery) throws Exception {
    // The handler is free to change or dispose the message.
    MessageData request = message.data().contentOnly();
    Operation<Object> operation;
    Object body;
    try {
      operation = choose(message);
      body = bodyOf(message);
    } catch (JMSException unfit) {
      delivery.refuse(request, unfit.getMessage());
      return;
    }
    Object reply = operation.handle(body, message);
    if (reply != null) {
      delivery.reply(request, messageOf(reply).whole());
    }
  }

  private static BaseMessage messageOf(Object reply) throws JMSException {
    if (reply instanceof Message message) {
      return Messages.own(message);
    }
    boolean isBody = BODY_TYPES.keySet().stream().anyMatch(type -> type.isInstance(reply));
    if (isBody || reply instanceof OpaqueValue || !(reply instanceof Serializable object)) {
      return Messages.of(reply);
    }
    ObjectBody message = new ObjectBody(MessageData.empty(BodyType.OBJECT), AllowedClasses.DEFAULT);
    message.setObject(object);
    return message;
  }
}
