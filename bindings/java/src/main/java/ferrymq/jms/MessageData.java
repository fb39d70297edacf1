package ferrymq.jms;

import jakarta.jms.JMSException;
import java.io.ByteArrayInputStream;
import java.util.Arrays;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicLong;

/**
 * All that a message holds, on the Java heap: an image that only the core can read, a log of packed
 * changes made since, and the bytes of a text, bytes or object body.
 *
 * <p>It owns no native memory, so it needs no cleaner and the collector sees its true size. The
 * core caches what a thread used last by the key, so under one key the log may only grow.
 */
@SuppressWarnings("EnumOrdinal") // BodyType is generated in the order of the core's numbers.
final class MessageData {
  private static final AtomicLong LAST_KEY = new AtomicLong();
  private static final BodyType[] BODY_TYPES = BodyType.values();
  private static final long EMPTY_KEY = newKey();

  /** A log is folded into the image once it is this much longer. */
  private static final int LOG_ALLOWANCE = 4096;

  long key;
  byte[] image;
  private int imageLength;
  private final Packer log = new Packer();

  /** How much of the log is whole changes that the core takes. */
  private int accepted;

  BodyType bodyType;

  /** Null if the body is not a run of bytes. */
  byte[] content;

  int start;
  int length;
  private boolean isContentShared;

  /** Where in the image's array the id and properties are, until a change; or 0. */
  private int preview;

  private volatile Map<?, ?> previewedProperties;
  boolean isUnsettled;

  static long newKey() {
    return LAST_KEY.incrementAndGet();
  }

  private MessageData(long key, BodyType bodyType) {
    this.key = key;
    this.bodyType = bodyType;
  }

  static MessageData empty(BodyType bodyType) {
    MessageData data = new MessageData(newKey(), bodyType);
    data.log.put('e').put(bodyType.ordinal());
    data.accepted = data.log.length;
    return data;
  }

  /** Takes over what the core received or decoded. */
  static MessageData unpack(long key, byte[] parcel) {
    Unpacker in = new Unpacker(parcel, 0);
    in.skipRun();
    int imageLength = in.position;
    in.skipRun();
    boolean hasPreview = in.position > imageLength + 4;
    MessageData data = new MessageData(key, BODY_TYPES[in.getByte()]);
    data.image = parcel;
    data.imageLength = imageLength;
    data.preview = hasPreview ? imageLength + 4 : 0;
    data.isUnsettled = in.getByte() != 0;
    if (in.getByte() != 0) {
      data.content = parcel;
      data.start = in.position;
      data.length = parcel.length - in.position;
      data.isContentShared = true;
    }
    return data;
  }

  /** An independent copy, which shares the content until one side writes. */
  MessageData copy() throws JMSException {
    MessageData copy = new MessageData(newKey(), bodyType);
    copy.image = Native.image(key, image, log.bytes, accepted, true);
    copy.imageLength = copy.image.length;
    copy.content = content;
    copy.start = start;
    copy.length = length;
    copy.isContentShared = true;
    isContentShared = true;
    return copy;
  }

  /** Starts a change, which {@link #commit} or {@link #commitUnchecked} ends. */
  Packer change(char tag) {
    log.length = accepted;
    return log.put(tag);
  }

  /** Makes the change, unless the core refuses it. */
  void commit() throws JMSException {
    Native.apply(key, image, log.bytes, log.length);
    commitUnchecked();
  }

  /** Makes a change that the core is known to take. */
  void commitUnchecked() throws JMSException {
    accepted = log.length;
    preview = 0;
    if (accepted - imageLength > LOG_ALLOWANCE) {
      image = Native.image(key, image, log.bytes, accepted, false);
      imageLength = image.length;
      key = newKey();
      accepted = 0;
      log.bytes = Packer.NOTHING;
    }
  }

  /** Replaces the body by one that is empty, or for text and objects null. */
  void clearBody(BodyType type) throws JMSException {
    change('e').put(type.ordinal());
    commit();
    bodyType = type;
    setContent(null);
  }

  /** Replaces the body by text or a serialized object, and takes over the array. */
  void setBody(BodyType type, byte[] bytes) throws JMSException {
    change('b').put(type == BodyType.TEXT ? 's' : 'o').putInt(0);
    commitUnchecked();
    bodyType = type;
    setContent(bytes);
  }

  private void setContent(byte[] bytes) {
    content = bytes;
    start = 0;
    length = bytes == null ? 0 : bytes.length;
    isContentShared = false;
  }

  void append(byte[] bytes, int offset, int count) {
    Objects.checkFromIndexSize(offset, count, bytes.length);
    if (image != null && (content == null || isContentShared)) {
      // The core must not go on believing that the body fits its format.
      accepted = change('w').put('y').putInt(0).length;
    }
    if (content == null) {
      setContent(Arrays.copyOfRange(bytes, offset, offset + count));
      return;
    }
    if (isContentShared || count > content.length - length) {
      byte[] larger = new byte[Math.max(Math.addExact(length, count), 2 * length)];
      System.arraycopy(content, start, larger, 0, length);
      content = larger;
      start = 0;
      isContentShared = false;
    }
    System.arraycopy(bytes, offset, content, length, count);
    length += count;
  }

  /** A reader of the content as it is now, which has its own position. */
  ByteArrayInputStream contentStream() {
    return new ByteArrayInputStream(content == null ? Packer.NOTHING : content, start, length);
  }

  /** The answer to a question that is not about the content, or {@link Unpacker#ABSENT}. */
  Object ask(Packer request) throws JMSException {
    return answer(Native.query(key, image, log.bytes, accepted, null, 0, 0, request.toArray()));
  }

  /** The answer to any question that has no argument, or null if it is absent. */
  Object askOfWhole(char question) throws JMSException {
    byte[] request = {'p', (byte) question};
    return orNull(
        answer(Native.query(key, image, log.bytes, accepted, content, start, length, request)));
  }

  static Object askNoMessage(Packer request) throws JMSException {
    return answer(Native.query(EMPTY_KEY, null, null, 0, null, 0, 0, request.toArray()));
  }

  private static Object answer(byte[] answers) {
    return new Unpacker(answers, 0).value();
  }

  static Object orNull(Object answer) {
    return answer == Unpacker.ABSENT ? null : answer;
  }

  Object field(Field field) throws JMSException {
    if (preview != 0 && field == Field.JMS_MESSAGE_ID) {
      return orNull(new Unpacker(image, preview).value());
    }
    return orNull(ask(Packer.question('f').put(field.number)));
  }

  /** A property as JMS sees it, or {@link Unpacker#ABSENT}. */
  Object jmsProperty(String name) throws JMSException {
    if (preview != 0) {
      Map<?, ?> properties = previewedProperties;
      if (properties == null) {
        Unpacker in = new Unpacker(image, preview);
        if (in.getByte() == 's') {
          in.skipRun();
        }
        properties = (Map<?, ?>) in.value();
        previewedProperties = properties;
      }
      Object value = properties.get(name);
      // Any other value could be changed by the caller, and so is read afresh.
      if (value instanceof String || value instanceof Number || value instanceof Boolean) {
        return value;
      }
    }
    return name == null ? Unpacker.ABSENT : ask(Packer.question('j').name(name));
  }

  byte[] encode() throws JMSException {
    return Native.encode(key, image, log.bytes, accepted, content, start, length);
  }

  boolean matches(long selector) throws JMSException {
    return Native.matches(selector, key, image, log.bytes, accepted);
  }

  Map<?, ?> describeSpan(long link, int span) throws JMSException {
    return (Map<?, ?>) answer(Native.describeSpan(link, span, key, image, log.bytes, accepted));
  }

  void unreceive(long consumer) throws JMSException {
    Native.unreceive(consumer, key, image, content, start, length, isUnsettled);
  }

  MessageData reply() throws JMSException {
    return unpack(newKey(), Native.buildReply(key, image, log.bytes, accepted));
  }

  /** The content as it is now, apart from what becomes of this message. */
  MessageData contentOnly() {
    MessageData copy = new MessageData(newKey(), bodyType);
    copy.content = content;
    copy.start = start;
    copy.length = length;
    return copy;
  }

  /** About how many bytes it holds. */
  long size() {
    return (long) length + imageLength + accepted;
  }

  long graph(byte[] format) throws JMSException {
    return Native.graphOf(key, image, log.bytes, accepted, content, start, length, format);
  }

  byte[] graphBytes() throws JMSException {
    return Native.graphBytes(key, image, log.bytes, accepted, content, start, length);
  }

  MessageData withGraph(long graph, byte[] format) throws JMSException {
    return unpack(newKey(), Native.withGraph(key, image, log.bytes, accepted, graph, format));
  }

  int chooseOperation(long dispatcher) throws JMSException {
    return Native.chooseOperation(dispatcher, key, image, log.bytes, accepted);
  }

  /** Sends this as the reply to a request, and returns whether that has still to be settled. */
  long replyTo(long consumer, boolean isUnsettled, byte[] requestImage, MessageData request)
      throws JMSException {
    return Native.reply(
        consumer,
        isUnsettled,
        request.key,
        requestImage,
        request.content,
        request.start,
        request.length,
        key,
        image,
        log.bytes,
        accepted,
        content,
        start,
        length);
  }

  void conclude(long mediation, int outcome, byte[] text) throws JMSException {
    Native.conclude(
        mediation, outcome, text, key, image, log.bytes, accepted, content, start, length);
  }

  long startRequest(long producer) throws JMSException {
    return Native.startRequest(producer, key, image, log.bytes, accepted, content, start, length);
  }

  /** Gives the receipt, or null if the window is full. */
  byte[] post(long producer, int report, SendSettings how) throws JMSException {
    return Native.post(
        producer,
        key,
        image,
        log.bytes,
        accepted,
        content,
        start,
        length,
        report,
        how.mode(),
        how.priority(),
        how.timeToLive(),
        how.deliveryDelay());
  }
}
