package ferrymq.jms;

import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.TimeUnit;

/** Between the core's values and the types of {@link MessageFields}. Null stays null. */
final class FieldValues {
  private FieldValues() {}

  static Instant time(Object millis) {
    return millis == null ? null : Instant.ofEpochMilli((Long) millis);
  }

  static Duration duration(Object millis) {
    return millis == null ? null : Duration.ofMillis((Long) millis);
  }

  static Long millis(Instant time) {
    return time == null ? null : millis(Duration.ofSeconds(time.getEpochSecond(), time.getNano()));
  }

  /** It saturates, so that the core refuses what is too long. A fraction never becomes 0. */
  static Long millis(Duration duration) {
    if (duration == null) {
      return null;
    }
    long millis = TimeUnit.MILLISECONDS.convert(duration);
    return millis == 0 ? Integer.signum(duration.compareTo(Duration.ZERO)) : millis;
  }

  static <E extends Enum<E>> E choice(Object name, Class<E> type) {
    return name == null ? null : Enum.valueOf(type, ((String) name).toUpperCase(Locale.ROOT));
  }

  static String name(Enum<?> choice) {
    return choice == null ? null : choice.name().toLowerCase(Locale.ROOT);
  }

  static <T> List<T> list(Object items, Class<T> type) {
    return items == null ? List.of() : ((List<?>) items).stream().map(type::cast).toList();
  }
}
