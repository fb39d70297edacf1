package ferrymq.jms;

import static java.nio.charset.StandardCharsets.UTF_8;

import jakarta.jms.JMSException;

/** Text for the core. Java's own encoder would turn an unpaired surrogate into a question mark. */
final class Utf8 {
  private Utf8() {}

  /** Null stays null. */
  static byte[] of(String text) throws JMSException {
    return text == null ? null : checked(text).getBytes(UTF_8);
  }

  /** For an exception's text, which is better passed on with a question mark than not at all. */
  static byte[] ofFailure(String text) {
    return text == null ? null : text.getBytes(UTF_8);
  }

  static String checked(String text) throws JMSException {
    // The compiler drops this loop for a string of Latin-1, which cannot hold a surrogate.
    for (int at = 0; at < text.length(); at++) {
      if (Character.isSurrogate(text.charAt(at))) {
        checkPairs(text, at);
        break;
      }
    }
    return text;
  }

  private static void checkPairs(String text, int start) throws JMSException {
    for (int at = start; at < text.length(); ) {
      int point = text.codePointAt(at);
      if (point >= Character.MIN_SURROGATE && point <= Character.MAX_SURROGATE) {
        throw Failures.invalid(
            "a string holds an unpaired surrogate at index " + at + ", which UTF-8 lacks");
      }
      at += Character.charCount(point);
    }
  }
}
