package ferrymq.jms;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import java.io.ByteArrayInputStream;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * What every message of this provider has beyond JMS: cast a message to reach it.
 *
 * <p>Values are null, {@code Boolean}, {@code Byte}, {@code Short}, {@code Integer}, {@code Long},
 * {@link Unsigned}, {@code Float}, {@code Double}, {@code Character}, {@code String}, {@code
 * byte[]}, {@code UUID}, {@code Instant}, {@code Destination}, {@link OpaqueValue}, and lists and
 * maps of these. They go in and come out as copies.
 *
 * <p>A message is ordinary Java memory, and never has to be disposed. It is serializable. Threads
 * may share one that none of them changes; a JMS send and the position of a bytes or stream message
 * are changes.
 */
public interface FerryMessage extends Message, MessageFields, MessageGraph {
  /**
   * Makes a message without a session. A string gives a {@code TextMessage}, bytes a {@code
   * BytesMessage}, a map a {@code MapMessage}, a list a {@code StreamMessage}, a serialized {@link
   * OpaqueValue} an {@code ObjectMessage}, and null a message with no body.
   */
  static FerryMessage of(Object body) throws JMSException {
    return Messages.of(body);
  }

  /** Makes a writable message from bytes in the AMQP 1.0 encoding. */
  static FerryMessage decode(byte[] encoded) throws JMSException {
    return Messages.decode(encoded);
  }

  /** Compares two system ids of one bus, as {@link Comparable} does. */
  static int compareSystemIds(String first, String second) throws JMSException {
    return Native.compareSystemIds(Utf8.of(first), Utf8.of(second));
  }

  /** Returns the message in the AMQP 1.0 encoding, with every field but the local ones. */
  byte[] encode() throws JMSException;

  /** Returns an independent, writable clone. Only the original can be acknowledged. */
  FerryMessage copy() throws JMSException;

  /**
   * Makes a reply to this message, with a body as for {@link #of}. It is addressed, correlated and
   * marked as a reply, and has what the {@code reply_*} fields ask for. {@link
   * FerrySession#sendReply} sends it with those fields, where JMS's {@code send} would replace
   * some.
   */
  FerryMessage reply(Object body) throws JMSException;

  /** Makes a reply that has no body. */
  default FerryMessage reply() throws JMSException {
    return reply(null);
  }

  /** Makes the message empty and writable, with the same type of body. Settle it first. */
  void clear() throws JMSException;

  /** Refuses all writes from now on. The message can still be sent, copied and cleared. */
  void setReadOnly() throws JMSException;

  /** Returns whether this interface's writes are refused, as they are for a received message. */
  boolean isReadOnly();

  /** Describes the message in full, where {@code toString} is brief. */
  String dump() throws JMSException;

  /** Lets go of the message's memory early. An unsettled message stays unsettled. */
  void dispose();

  /** Returns whether it has been disposed, after which other calls fail. */
  boolean isDisposed();

  /** Acknowledges a received message; in a client-acknowledge session, all that it received. */
  void ack() throws JMSException;

  /** Hands a received message back, to be tried again after the retry delay. */
  void nack() throws JMSException;

  /** Sends a received message to the dead-letter queue. */
  void reject(String reason) throws JMSException;

  /** Returns whether a field is set, as opposed to reading as its default. */
  boolean hasField(Field field) throws JMSException;

  /** Clears the discriminator, priority, reliability and time to live of a reply. */
  void clearReplyFields() throws JMSException;

  /** Returns the body as text, if it can be had so. */
  Optional<String> bodyAsText() throws JMSException;

  /** Returns the body as bytes, if it can be had so. */
  Optional<byte[]> bodyAsBytes() throws JMSException;

  /** Returns the body as a map, if it is one. */
  Optional<Map<?, ?>> bodyAsMap() throws JMSException;

  /** Returns the body as a list, if it is a stream. */
  Optional<List<?>> bodyAsList() throws JMSException;

  /** Returns how many bytes a text, bytes or object body has, and 0 for no body. */
  int bodySize() throws JMSException;

  /** Returns a reader of those bytes, which has its own position and can skip and rewind. */
  ByteArrayInputStream bodyStream() throws JMSException;

  /** Adds bytes to the end of the body. What is added to text must be UTF-8. */
  void appendBody(byte[] bytes, int offset, int length) throws JMSException;

  /** Adds all these bytes to the end of the body. */
  default void appendBody(byte[] bytes) throws JMSException {
    appendBody(bytes, 0, bytes.length);
  }

  /** Returns the attachment, a second run of bytes, or null if there is none. */
  byte[] getAttachment() throws JMSException;

  /** Replaces the attachment; null removes it. */
  void setAttachment(byte[] bytes) throws JMSException;

  /** Adds bytes to the end of the attachment, starting one if need be. */
  void appendAttachment(byte[] bytes, int offset, int length) throws JMSException;

  /** Adds all these bytes to the end of the attachment. */
  default void appendAttachment(byte[] bytes) throws JMSException {
    appendAttachment(bytes, 0, bytes.length);
  }

  /** Returns a property of any name and type, or null. */
  Object getProperty(String name) throws JMSException;

  /** Returns whether there is such a property, even a null one. */
  boolean hasProperty(String name) throws JMSException;

  /** Sets a property, free of JMS's rules for names and types. */
  void setProperty(String name, Object value) throws JMSException;

  /** Removes a property, if there is one. */
  void deleteProperty(String name) throws JMSException;

  /** Returns all the properties. */
  Map<String, Object> getProperties() throws JMSException;

  /** Replaces all the properties, or none if one is refused. */
  void setProperties(Map<String, ?> properties) throws JMSException;

  /** Returns {@code user.NAME}, which is a property, or a {@code JMS*} or {@code SI_*} name. */
  Object getQualified(String name) throws JMSException;

  /** Sets a qualified name. A null value deletes it, and a null name does nothing. */
  void setQualified(String name, Object value) throws JMSException;

  /** Deletes every property, and the qualified names that act as properties. */
  void clearQualified() throws JMSException;
}
