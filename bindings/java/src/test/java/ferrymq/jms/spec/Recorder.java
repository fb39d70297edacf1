package ferrymq.jms.spec;

import ferrymq.jms.Calls;
import jakarta.jms.ConnectionConsumer;
import jakarta.jms.Destination;
import jakarta.jms.Message;
import jakarta.jms.Session;
import java.io.File;
import java.io.IOException;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.net.URISyntaxException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;

/**
 * Stands between the tests and a provider, and notes each method that has returned. A call that
 * throws does not count, so a test of misuse alone covers nothing.
 */
record Recorder(Object target) implements InvocationHandler {
  private static final List<Class<?>> INTERFACES = interfacesInScope();
  private static final Set<Method> CALLED = ConcurrentHashMap.newKeySet();

  /** The classes whose {@code toString} has been called. */
  private static final Set<Class<?>> SHOWN = ConcurrentHashMap.newKeySet();

  private static List<Class<?>> interfacesInScope() {
    List<Class<?>> found = new ArrayList<>();
    try (JarFile api =
        new JarFile(
            new File(Message.class.getProtectionDomain().getCodeSource().getLocation().toURI()))) {
      for (String file : api.stream().map(JarEntry::getName).toList()) {
        if (file.matches("jakarta/jms/(?!XA|ServerSession|ConnectionConsumer)\\w+\\.class")) {
          found.add(Class.forName(file.replace(".class", "").replace('/', '.')));
        }
      }
    } catch (IOException | URISyntaxException | ClassNotFoundException failure) {
      throw new LinkageError("the API's jar cannot be read", failure);
    }
    return found.stream().filter(type -> type.isInterface() && !type.isAnnotation()).toList();
  }

  /** False for the optional methods that only application servers call. */
  static boolean isInScope(Method method) {
    return method.getReturnType() != ConnectionConsumer.class
        && !(method.getDeclaringClass() == Session.class
            && method.getName().matches("run|[gs]etMessageListener"));
  }

  static List<String> neverCalled() {
    return INTERFACES.stream()
        .flatMap(type -> Arrays.stream(type.getDeclaredMethods()))
        .filter(method -> isInScope(method) && !CALLED.contains(method))
        // A proxy reports toString as Object's, whichever interface repeats it.
        .filter(method -> !method.getName().equals("toString") || !hasShown(method))
        .map(Method::toString)
        .toList();
  }

  private static boolean hasShown(Method toString) {
    return SHOWN.stream().anyMatch(toString.getDeclaringClass()::isAssignableFrom);
  }

  /** It has only the declared type, so that a call counts for the interface that was used. */
  static <T> T record(Class<T> type, Object target) {
    boolean isDowncast = type == Message.class || Destination.class.isAssignableFrom(type);
    Class<?>[] types =
        INTERFACES.stream()
            .filter(each -> each == type || (isDowncast && each.isInstance(target)))
            .toArray(Class<?>[]::new);
    return type.cast(Proxy.newProxyInstance(type.getClassLoader(), types, new Recorder(target)));
  }

  /** The provider's own object. */
  static Object unwrap(Object value) {
    return value != null
            && Proxy.isProxyClass(value.getClass())
            && Proxy.getInvocationHandler(value) instanceof Recorder recorder
        ? recorder.target
        : value;
  }

  private static boolean isListener(Class<?> type) {
    return type.getName().endsWith("Listener");
  }

  /** A value that passes from the provider to a test, or the other way. */
  private static Object pass(Object value, Class<?> type, boolean isToTest) {
    if (value == null || !INTERFACES.contains(type)) {
      return unwrap(value);
    }
    return isToTest != isListener(type) ? record(type, value) : unwrap(value);
  }

  @Override
  @SuppressWarnings("ReferenceEquality") // A fluent call gives the very same object.
  public Object invoke(Object self, Method method, Object[] arguments) throws Throwable {
    boolean isCallback = isListener(method.getDeclaringClass());
    Object[] passed = new Object[method.getParameterCount()];
    Arrays.setAll(passed, i -> pass(arguments[i], method.getParameterTypes()[i], isCallback));
    Object result = Calls.invoke(target, method, passed);
    CALLED.add(method);
    if (method.getName().equals("toString")) {
      SHOWN.add(target.getClass());
    }
    boolean isFluent = result == target && method.getReturnType().isInstance(self);
    return isFluent ? self : pass(result, method.getReturnType(), true);
  }
}
