package ferrymq.jms;

import jakarta.jms.IllegalStateException;
import jakarta.jms.IllegalStateRuntimeException;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.InvalidClientIDRuntimeException;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.InvalidDestinationRuntimeException;
import jakarta.jms.InvalidSelectorException;
import jakarta.jms.InvalidSelectorRuntimeException;
import jakarta.jms.JMSException;
import jakarta.jms.JMSRuntimeException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.JMSSecurityRuntimeException;
import jakarta.jms.MessageFormatException;
import jakarta.jms.MessageFormatRuntimeException;
import jakarta.jms.MessageNotWriteableException;
import jakarta.jms.MessageNotWriteableRuntimeException;
import jakarta.jms.ResourceAllocationException;
import jakarta.jms.ResourceAllocationRuntimeException;
import jakarta.jms.TransactionRolledBackException;
import jakarta.jms.TransactionRolledBackRuntimeException;
import java.util.List;

/** The core's statuses as JMS exceptions, whose error code is the status's name. */
final class Failures {
  static final System.Logger LOG = System.getLogger("ferrymq");

  /** The names of {@code ferry_status}, by number. */
  private static final List<String> STATUSES =
      List.of(
          "OK",
          "TIMEOUT",
          "DISPOSED",
          "INVALID_ARGUMENT",
          "CONVERSION",
          "READ_ONLY",
          "MALFORMED",
          "CONNECTION",
          "UNAUTHORIZED",
          "PROTOCOL",
          "NOT_FOUND",
          "UNSUPPORTED",
          "FULL",
          "REJECTED",
          "ROLLED_BACK",
          "IN_DOUBT",
          "ILLEGAL_STATE",
          "STORAGE",
          "FORKED",
          "INTERNAL",
          "TOO_SMALL",
          "EMPTY",
          "UNSUPPORTED_FORMAT",
          "SCHEMA_NOT_FOUND",
          "FORMAT_MISMATCH",
          "UNPARSABLE",
          "UNKNOWN_OPERATION");

  /** A call that gives a value. */
  interface Call<T> {
    T call() throws JMSException;
  }

  /** A call that gives none. */
  interface Action {
    void run() throws JMSException;
  }

  private Failures() {}

  static JMSException of(int status, String cause) {
    String code = status < STATUSES.size() ? STATUSES.get(status) : "STATUS_" + status;
    return switch (code) {
      case "DISPOSED", "ILLEGAL_STATE" -> new IllegalStateException(cause, code);
      case "CONVERSION",
          "MALFORMED",
          "UNSUPPORTED_FORMAT",
          "SCHEMA_NOT_FOUND",
          "FORMAT_MISMATCH",
          "UNPARSABLE" ->
          new MessageFormatException(cause, code);
      case "READ_ONLY" -> new MessageNotWriteableException(cause, code);
      case "UNAUTHORIZED" -> new JMSSecurityException(cause, code);
      case "NOT_FOUND" -> new InvalidDestinationException(cause, code);
      case "FULL" -> new ResourceAllocationException(cause, code);
      case "ROLLED_BACK" -> new TransactionRolledBackException(cause, code);
      default -> new JMSException(cause, code);
    };
  }

  static boolean isDisposed(JMSException failure) {
    return "DISPOSED".equals(failure.getErrorCode());
  }

  static boolean isInvalidArgument(JMSException failure) {
    return "INVALID_ARGUMENT".equals(failure.getErrorCode());
  }

  static JMSException invalid(String cause) {
    return new JMSException(cause, "INVALID_ARGUMENT");
  }

  static JMSException illegal(String cause) {
    return new IllegalStateException(cause, "ILLEGAL_STATE");
  }

  static JMSException closed(String what) {
    return new IllegalStateException("the " + what + " is closed", "DISPOSED");
  }

  static JMSException noServerFacilities() {
    return new JMSException(
        "application-server facilities are not supported by ferrymq's JMS provider", "UNSUPPORTED");
  }

  /** The thread keeps its interrupt status. */
  static JMSException interrupted(String consequence) {
    Thread.currentThread().interrupt();
    return causedBy(
        new JMSException("interrupted; " + consequence, "INTERRUPTED"), new InterruptedException());
  }

  static JMSException format(String what, Exception cause) {
    return causedBy(new MessageFormatException(what + ": " + cause, "CONVERSION"), cause);
  }

  static JMSException causedBy(JMSException failure, Exception cause) {
    failure.setLinkedException(cause);
    failure.initCause(cause);
    return failure;
  }

  /** Makes a call for the simplified API, whose exceptions are unchecked. */
  static <T> T get(Call<T> call) {
    try {
      return call.call();
    } catch (JMSException failure) {
      throw unchecked(failure);
    }
  }

  static void run(Action action) {
    try {
      action.run();
    } catch (JMSException failure) {
      throw unchecked(failure);
    }
  }

  /** Takes every step, and then throws the first failure. */
  static void runAll(List<Action> steps) throws JMSException {
    JMSException first = null;
    for (Action step : steps) {
      try {
        step.run();
      } catch (JMSException failure) {
        if (first == null) {
          first = failure;
        } else {
          first.addSuppressed(failure);
        }
      }
    }
    if (first != null) {
      throw first;
    }
  }

  static JMSRuntimeException unchecked(JMSException failure) {
    String text = failure.getMessage();
    String code = failure.getErrorCode();
    if (failure instanceof IllegalStateException) {
      return new IllegalStateRuntimeException(text, code, failure);
    } else if (failure instanceof InvalidClientIDException) {
      return new InvalidClientIDRuntimeException(text, code, failure);
    } else if (failure instanceof InvalidDestinationException) {
      return new InvalidDestinationRuntimeException(text, code, failure);
    } else if (failure instanceof InvalidSelectorException) {
      return new InvalidSelectorRuntimeException(text, code, failure);
    } else if (failure instanceof JMSSecurityException) {
      return new JMSSecurityRuntimeException(text, code, failure);
    } else if (failure instanceof MessageFormatException) {
      return new MessageFormatRuntimeException(text, code, failure);
    } else if (failure instanceof MessageNotWriteableException) {
      return new MessageNotWriteableRuntimeException(text, code, failure);
    } else if (failure instanceof ResourceAllocationException) {
      return new ResourceAllocationRuntimeException(text, code, failure);
    } else if (failure instanceof TransactionRolledBackException) {
      return new TransactionRolledBackRuntimeException(text, code, failure);
    }
    return new JMSRuntimeException(text, code, failure);
  }
}
