package ferrymq.jms.spec;

import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.abort;

import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.reflect.Method;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.InvocationInterceptor;
import org.junit.jupiter.api.extension.ReflectiveInvocationContext;

/** A rule that Qpid JMS breaks, and how. It must then fail the test, so no excuse goes stale. */
@Retention(RetentionPolicy.RUNTIME)
@interface QpidDeparts {
  String value();

  /** Whether timing decides, so that the test may also pass. */
  boolean isRace() default false;

  final class Check implements InvocationInterceptor {
    @Override
    public void interceptTestMethod(
        Invocation<Void> test, ReflectiveInvocationContext<Method> call, ExtensionContext context)
        throws Throwable {
      QpidDeparts departure = call.getExecutable().getAnnotation(QpidDeparts.class);
      if (departure == null || !Provider.IS_QPID) {
        test.proceed();
      } else if (Rules.outcomeOf(test::proceed) instanceof Throwable) {
        abort("Qpid JMS departs: " + departure.value());
      } else {
        assertTrue(departure.isRace(), "Qpid JMS now keeps this rule");
      }
    }
  }
}
