package ferrymq.jms;

import jakarta.jms.JMSException;
import java.lang.ref.Reference;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicLong;

/**
 * A copy of a body as a tree, in which a path such as {@code order/items[1]/sku} names a value. The
 * first item is {@code [1]}, and the empty path is the whole tree. Values are those of {@link
 * FerryMessage}, and go in and come out as copies. Threads may share it.
 *
 * <p>A body that does not fit is a {@code MessageFormatException}, whose error code is {@code
 * UNSUPPORTED_FORMAT}, {@code SCHEMA_NOT_FOUND}, {@code FORMAT_MISMATCH} or {@code UNPARSABLE}.
 */
public final class Graph implements AutoCloseable {
  /** The collector cannot see a tree's size, so it is asked to run after this much was parsed. */
  private static final long UNCLOSED_LIMIT = 32 << 20;

  private static final AtomicLong UNCLOSED_BYTES = new AtomicLong();

  final Handle handle;

  /** About how large it is when serialized. */
  private final long size;

  Graph(long value, long size) {
    handle = new Handle("tree", null, value);
    this.size = size;
    if (UNCLOSED_BYTES.addAndGet(size) > UNCLOSED_LIMIT + size) {
      UNCLOSED_BYTES.set(size);
      System.gc();
    }
  }

  /** Makes an empty tree of a format such as {@code JSON:} or {@code XML:}. */
  public static Graph create(String format) throws JMSException {
    return new Graph(Native.createGraph(named(format), null), 0);
  }

  /** Makes a tree from a serialized body. */
  public static Graph parse(String format, byte[] data) throws JMSException {
    return new Graph(Native.createGraph(named(format), Objects.requireNonNull(data)), data.length);
  }

  /** Makes a tree from a body's text. */
  public static Graph parse(String format, String text) throws JMSException {
    return parse(format, Utf8.of(text));
  }

  /** Registers a JSON Schema for the whole process, as the format {@code JSON:name}. */
  public static void registerSchema(String name, String schema) throws JMSException {
    Native.registerSchema(named(name), Utf8.of(schema));
  }

  static byte[] named(String name) throws JMSException {
    return Utf8.of(Objects.requireNonNull(name));
  }

  private Object ask(Packer question) throws JMSException {
    try {
      return new Unpacker(Native.queryGraph(handle.check(), question.toArray()), 0).value();
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  private Graph apply(Packer change) throws JMSException {
    try {
      Native.applyToGraph(handle.check(), change.toArray());
      return this;
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /** Returns its format. */
  public String getFormat() throws JMSException {
    return (String) ask(Packer.question('f'));
  }

  /** Returns what is at a path, or null. */
  public Object get(String path) throws JMSException {
    return MessageData.orNull(ask(Packer.question('g').name(path)));
  }

  /** Returns whether there is anything at a path, even null. */
  public boolean has(String path) throws JMSException {
    return ask(Packer.question('g').name(path)) != Unpacker.ABSENT;
  }

  /** Puts a value at a path, and makes what is missing above it. One past the end appends. */
  public Graph set(String path, Object value) throws JMSException {
    return apply(new Packer().put('s').name(path).value(value));
  }

  /** Removes what is at a path, if there is anything. */
  public Graph delete(String path) throws JMSException {
    return apply(new Packer().put('x').name(path));
  }

  /** Returns an independent copy, in another format unless that is null. */
  public Graph convert(String format) throws JMSException {
    try {
      return new Graph(Native.convertGraph(handle.check(), Utf8.of(format)), size);
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /** Returns the tree serialized, and checked against its format. */
  public byte[] toBytes() throws JMSException {
    return (byte[]) ask(Packer.question('y'));
  }

  /** Frees it without waiting for the garbage collector. */
  @Override
  public synchronized void close() {
    if (!handle.isClosed()) {
      UNCLOSED_BYTES.updateAndGet(bytes -> Math.max(0, bytes - size));
      handle.abandon();
    }
  }
}
