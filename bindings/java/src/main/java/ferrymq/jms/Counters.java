package ferrymq.jms;

import jakarta.jms.JMSException;
import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.LongBuffer;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.ObjLongConsumer;

/** What a connection, producer or consumer has counted, at one moment. */
public abstract class Counters {
  final long[] all;

  Counters(long[] all) {
    this.all = all;
  }

  /** Reads an object's counters, and adds them to {@code sums} unless that is null. */
  static long[] read(Handle handle, long[] sums) throws JMSException {
    LongBuffer read;
    try {
      byte[] bytes = Native.counters(handle.check());
      read = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN).asLongBuffer();
    } finally {
      Reference.reachabilityFence(handle);
    }
    long[] all = new long[read.remaining()];
    Arrays.setAll(all, number -> read.get(number) + (sums == null ? 0 : sums[number]));
    return all;
  }

  abstract void forEach(ObjLongConsumer<String> each);

  /** Returns the counters by the names that they have in every language, as {@code sent_bytes}. */
  public final Map<String, Long> asMap() {
    Map<String, Long> named = new LinkedHashMap<>();
    forEach(named::put);
    return named;
  }

  @Override
  public final String toString() {
    return asMap().toString();
  }
}
