package ferrymq.jms;

import static java.nio.charset.StandardCharsets.UTF_8;

import jakarta.jms.JMSException;

/**
 * The native library, whose side of these methods is in {@code src/jni}. Text is UTF-8. A method
 * that takes a timeout returns false or null when it runs out, and can then be called again.
 *
 * <p>A message is passed as the key, image and log of its {@link MessageData}, and where the body
 * matters, as its content too.
 */
final class Native {
  /** The {@code FERRY_ABI_VERSION} that this class was written for. */
  private static final int ABI_VERSION = 0;

  static final int REPORT_TO_FLUSH = 0;
  static final int REPORT_TO_CALLER = 1;
  static final int REPORT_AS_OUTCOME = 2;

  static final int RECEIVE_FOR_HANDLER = 1;
  static final int RECEIVE_UNTIL_EMPTY = 2;

  static final int ACK = 0;
  static final int NACK = 1;
  static final int REJECT = 2;
  static final int HANDLER_SUCCEEDED = 3;
  static final int HANDLER_FAILED = 4;
  static final int DROPPED = 5;

  static final int EVENT_FAILURE = 2;
  static final int EVENT_OUTCOME = 6;
  static final int EVENT_MESSAGE = 7;
  static final int EVENT_CHANGE = 9;
  static final int EVENT_TOKEN = 10;

  static final int JNDI_OTHER = 0;
  static final int JNDI_FACTORY = 1;
  static final int JNDI_QUEUE = 2;
  static final int JNDI_TOPIC = 3;

  static {
    NativeLibrary.load();
    if (abiVersion() != ABI_VERSION) {
      throw NativeLibrary.mismatch(
          "has ABI version " + abiVersion() + ", not " + ABI_VERSION, null);
    }
  }

  private Native() {}

  /** How the library throws. */
  static void fail(int status, byte[] cause) throws JMSException {
    throw Failures.of(status, new String(cause, UTF_8));
  }

  private static native int abiVersion();

  static native long createOptions() throws JMSException;

  static native void setOption(long options, byte[] name, byte[] value) throws JMSException;

  static native long openClient(byte[] url, long options) throws JMSException;

  static native long openSession(long client, long options) throws JMSException;

  /** Opens a producer or a consumer. */
  static native long openLink(long session, boolean sends, byte[] destination, long options)
      throws JMSException;

  static native long openAnonymousProducer(long session, long options) throws JMSException;

  static native long openTemporary(long client, boolean isTopic) throws JMSException;

  static native byte[] temporaryDestination(long temporary) throws JMSException;

  static native long startUnsubscribe(long client, byte[] name) throws JMSException;

  static native byte[] replyPrefix(long client) throws JMSException;

  /** Gives the kind, status and text of a change in the connection, or null if there is none. */
  static native byte[] nextChange(long client) throws JMSException;

  /** Takes the client's request for a token, if it has made one. */
  static native boolean wantsToken(long client) throws JMSException;

  /** The text is the token, or else why there is none. */
  static native void provideToken(long client, boolean isToken, byte[] text) throws JMSException;

  /** Keys and values alternate, each followed by a NUL. */
  static native long createDirectory(byte[] entries) throws JMSException;

  /** Each name is followed by a NUL. */
  static native byte[] directoryNames(long directory) throws JMSException;

  static native int directoryKind(long directory, byte[] name) throws JMSException;

  /** Gives a destination's text or a factory's URL. */
  static native byte[] directoryText(long directory, byte[] name) throws JMSException;

  static native long createSelector(byte[] text) throws JMSException;

  static native void close(long handle) throws JMSException;

  static native void disposeLater(long handle);

  static native long liveHandles();

  /** Gives the option {@code client_id}, or null. */
  static native byte[] clientId(long client) throws JMSException;

  static native void destroyBus(byte[] url) throws JMSException;

  static native int compareSystemIds(byte[] first, byte[] second) throws JMSException;

  static native void checkClient(long client) throws JMSException;

  static native void setStopped(long client, boolean stopped) throws JMSException;

  static native void endTransaction(long session, boolean commit) throws JMSException;

  static native void acknowledge(long session) throws JMSException;

  static native void recover(long session) throws JMSException;

  /** Waits for the result of an open or of the end of a transaction. */
  static native boolean awaitAnswer(long handle, long timeout) throws JMSException;

  static native boolean awaitRoom(long producer, long timeout) throws JMSException;

  static native boolean confirm(long producer, long sequence, long timeout) throws JMSException;

  /** Stops waiting for a confirmation. True if the message will never be sent. */
  static native boolean abandon(long producer, long sequence);

  static native long lastSequence(long producer) throws JMSException;

  static native boolean flushThrough(long producer, long sequence, long timeout)
      throws JMSException;

  /** For each send that has ended: its sequence, its status, and for a failure the cause. */
  static native byte[] takeOutcomes(long producer) throws JMSException;

  /** Makes the completion queue, which also gets log records up to a level. */
  static native long createQueue() throws JMSException;

  static native void forwardLogs(long queue, int level) throws JMSException;

  /** Gives each counter in 8 bytes. */
  static native byte[] counters(long handle) throws JMSException;

  /** Gives the packed map that {@code ferry_span_describe} documents. */
  static native byte[] describeSpan(
      long link, int span, long key, byte[] image, byte[] log, int logLength) throws JMSException;

  static native void watch(long handle, int event, long queue, long token) throws JMSException;

  static native void unwatch(long handle, long queue, long token);

  /** For each notice: its token, its log level or 0, and its text. */
  static native byte[] takeNotices(long queue, long timeout) throws JMSException;

  /** Fails if the core refuses a change in the log. */
  static native void apply(long key, byte[] image, byte[] log, int logLength) throws JMSException;

  /** Answers packed questions. */
  static native byte[] query(
      long key,
      byte[] image,
      byte[] log,
      int logLength,
      byte[] content,
      int start,
      int length,
      byte[] request)
      throws JMSException;

  /** Gives an image, of the message or of its clone, that has the log's changes in it. */
  static native byte[] image(long key, byte[] image, byte[] log, int logLength, boolean ofClone)
      throws JMSException;

  static native byte[] encode(
      long key, byte[] image, byte[] log, int logLength, byte[] content, int start, int length)
      throws JMSException;

  /** Gives a parcel for {@link MessageData#unpack}. */
  static native byte[] decode(long key, byte[] encoded) throws JMSException;

  static native boolean matches(long selector, long key, byte[] image, byte[] log, int logLength)
      throws JMSException;

  /** Gives a receipt, or null if the window is full. Mode 0 sends the message as it is. */
  static native byte[] post(
      long producer,
      long key,
      byte[] image,
      byte[] log,
      int logLength,
      byte[] content,
      int start,
      int length,
      int report,
      int mode,
      int priority,
      long ttl,
      long deliveryDelay)
      throws JMSException;

  /** Gives a parcel for {@link MessageData#unpack}, or no bytes if the broker has no message. */
  static native byte[] receive(long consumer, int flags, long timeout, long key)
      throws JMSException;

  /** Makes an unchanged message its consumer's next again, as if it had not been received. */
  static native void unreceive(
      long consumer,
      long key,
      byte[] image,
      byte[] content,
      int start,
      int length,
      boolean wasUnsettled)
      throws JMSException;

  static native long startRequest(
      long producer,
      long key,
      byte[] image,
      byte[] log,
      int logLength,
      byte[] content,
      int start,
      int length)
      throws JMSException;

  /** Gives a parcel for {@link MessageData#unpack}. */
  static native byte[] awaitReply(long request, long timeout) throws JMSException;

  /** Gives the parcel of an empty reply to the message. */
  static native byte[] buildReply(long key, byte[] image, byte[] log, int logLength)
      throws JMSException;

  static native long createDispatcher() throws JMSException;

  /** Operations are numbered from 0, in the order that they are added. */
  static native void addOperation(long dispatcher, byte[] name, int bodyType) throws JMSException;

  static native int chooseOperation(
      long dispatcher, long key, byte[] image, byte[] log, int logLength) throws JMSException;

  /** Starts to dead-letter a received message, and gives the answer to wait for. */
  static native long refuse(
      long consumer,
      boolean isUnsettled,
      long key,
      byte[] image,
      byte[] content,
      int start,
      int length,
      byte[] reason)
      throws JMSException;

  /** Starts to reply to a received message, and gives the answer to wait for. */
  static native long reply(
      long consumer,
      boolean isUnsettled,
      long requestKey,
      byte[] requestImage,
      byte[] requestContent,
      int requestStart,
      int requestLength,
      long key,
      byte[] image,
      byte[] log,
      int logLength,
      byte[] content,
      int start,
      int length)
      throws JMSException;

  /** Settles a message as its answer says, and returns whether that has still to be done. */
  static native boolean settleAnswered(
      long answer, long consumer, boolean isUnsettled, long key, byte[] image) throws JMSException;

  static native long createMediation(long source, byte[] from, long target, byte[] to, long options)
      throws JMSException;

  /** Gives a parcel for {@link MessageData#unpack}, or no bytes once the mediation has ended. */
  static native byte[] nextToMediate(long mediation, long timeout, long key) throws JMSException;

  /** The outcome and its text are those of {@code ferry_mediation_conclude}. */
  static native void conclude(
      long mediation,
      int outcome,
      byte[] text,
      long key,
      byte[] image,
      byte[] log,
      int logLength,
      byte[] content,
      int start,
      int length)
      throws JMSException;

  static native void stopMediation(long mediation) throws JMSException;

  static native void registerSchema(byte[] name, byte[] schema) throws JMSException;

  /** With no data, the tree is empty. */
  static native long createGraph(byte[] format, byte[] data) throws JMSException;

  static native long convertGraph(long graph, byte[] format) throws JMSException;

  static native byte[] queryGraph(long graph, byte[] request) throws JMSException;

  static native void applyToGraph(long graph, byte[] changes) throws JMSException;

  /** Gives 0 if the message has no tree. */
  static native long graphOf(
      long key,
      byte[] image,
      byte[] log,
      int logLength,
      byte[] content,
      int start,
      int length,
      byte[] format)
      throws JMSException;

  static native byte[] graphBytes(
      long key, byte[] image, byte[] log, int logLength, byte[] content, int start, int length)
      throws JMSException;

  /** Gives the parcel of a copy of the message that has the tree as its body. */
  static native byte[] withGraph(
      long key, byte[] image, byte[] log, int logLength, long graph, byte[] format)
      throws JMSException;

  /** Whether it is transacted, and its three totals. */
  static native byte[] mediationState(long mediation) throws JMSException;

  /** Returns whether the message has still to be settled. */
  static native boolean settle(
      long consumer, long key, byte[] image, boolean isUnsettled, int verdict, byte[] reason)
      throws JMSException;
}
