package ferrymq.jms;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.BytesMessage;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageEOFException;
import jakarta.jms.MessageFormatException;
import jakarta.jms.MessageNotReadableException;
import jakarta.jms.MessageNotWriteableException;
import jakarta.jms.ObjectMessage;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.math.BigInteger;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class MessageTest extends OnBus {
  record Order(int quantity) implements Serializable {}

  @ParameterizedTest
  @MethodSource("ferrymq.jms.Samples#types")
  void everyTypeSurvivesSendingForwardingCopyingAndSerializing(BodyType type) throws Exception {
    FerryMessage received = roundTrip(Samples.make(session, type), FerryMessage.class);
    Samples.check(received, type);
    Samples.check(roundTrip(received, Message.class), type);
    Samples.check(roundTrip(received.copy(), Message.class), type);
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    new ObjectOutputStream(bytes).writeObject(received);
    Message read =
        (Message) new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject();
    Samples.check(roundTrip(read, Message.class), type);
  }

  @ParameterizedTest
  @MethodSource("ferrymq.jms.Samples#types")
  void aForeignMessageIsCopiedAndStamped(BodyType type) throws Exception {
    Message inner = Samples.make(session, type);
    Class<?> face = type == BodyType.NONE ? Message.class : inner.getClass().getInterfaces()[0];
    Message foreign =
        (Message)
            Proxy.newProxyInstance(
                face.getClassLoader(),
                new Class<?>[] {face},
                (proxy, method, arguments) -> {
                  try {
                    return method.invoke(inner, arguments);
                  } catch (InvocationTargetException thrown) {
                    throw thrown.getCause();
                  }
                });
    Message received = roundTrip(foreign, Message.class);
    Samples.check(received, type);
    assertEquals(received.getJMSMessageID(), foreign.getJMSMessageID());
  }

  @Test
  void aSendStampsTheHeaderFields() throws JMSException {
    Message sent = session.createMessage();
    session.createProducer(queue).send(sent, DeliveryMode.NON_PERSISTENT, 7, 600_000);
    Message received = session.createConsumer(queue).receive(PATIENCE);
    for (Message message : List.of(sent, received)) {
      assertTrue(message.getJMSMessageID().startsWith("ID:"));
      assertEquals(sent.getJMSMessageID(), message.getJMSMessageID());
      assertEquals(queue, message.getJMSDestination());
      assertEquals(7, message.getJMSPriority());
      assertEquals(DeliveryMode.NON_PERSISTENT, message.getJMSDeliveryMode());
      assertEquals(sent.getJMSTimestamp() + 600_000, message.getJMSExpiration());
      assertEquals(sent.getJMSTimestamp(), message.getJMSDeliveryTime());
    }
    assertEquals(1, received.getIntProperty("JMSXDeliveryCount"));
  }

  @Test
  void anUnpairedSurrogateIsRefusedAndChangesNothing() throws JMSException {
    String whole = "a?" + Character.toString(0x1f680);
    TextMessage text = session.createTextMessage(whole);
    FerryMessage message = (FerryMessage) text;
    MapMessage map = session.createMapMessage();
    StreamMessage stream = session.createStreamMessage();
    byte[] before = message.encode();
    char high = whole.charAt(2);
    char low = whole.charAt(3);
    for (String bad : List.of("a" + high, low + "a", whole + high + "b", "" + low + high)) {
      List<Executable> calls =
          List.of(
              () -> text.setText(bad),
              () -> text.setStringProperty("name", bad),
              () -> text.setJMSType(bad),
              () -> text.setJMSCorrelationID(bad),
              () -> message.setProperty(bad, 1),
              () -> message.setProperty("nested", List.of(Map.of(bad, 1))),
              () -> FerryMessage.of(bad),
              () -> map.setString("name", bad),
              () -> map.setInt(bad, 1),
              () -> map.setChar("name", high),
              () -> stream.writeString(bad),
              () -> Graph.parse("JSON:", '"' + bad + '"'),
              () -> session.createQueue(bad),
              () -> session.createConsumer(queue, "name = '" + bad + "'"),
              () -> session.unsubscribe(bad),
              () -> factory.createConnection("ann", bad),
              () -> new FerryConnectionFactory("mem://" + bad).createConnection());
      calls.forEach(call -> assertFails("INVALID_ARGUMENT", "unpaired surrogate", call));
    }
    BytesMessage bytes = session.createBytesMessage();
    bytes.writeObject(high);
    assertEquals(high, roundTrip(bytes, BytesMessage.class).readChar());
    assertArrayEquals(before, message.encode());
    assertEquals(whole, roundTrip(text, TextMessage.class).getText());
    assertFalse(roundTrip(map, MapMessage.class).getMapNames().hasMoreElements());
  }

  @Test
  void aFractionOfAMillisecondInAnOptionIsNotZero() {
    assertEquals("1ms", Handle.textOf(Duration.ofNanos(1000)));
  }

  private ObjectMessage receiveNested(int depth) throws JMSException {
    Object[] nested = {};
    for (int level = 1; level < depth; level++) {
      nested = new Object[] {nested};
    }
    return roundTrip(session.createObjectMessage(nested), ObjectMessage.class);
  }

  @Test
  void anObjectIsDeserializedToADepthOf64() throws JMSException {
    assertEquals(1, ((Object[]) receiveNested(64).getObject()).length);
    assertFails("CONVERSION", "refused for its depth", receiveNested(500)::getObject);
  }

  @Test
  void anIdKeepsItsTypeInAReply() throws JMSException {
    UUID uuid = UUID.randomUUID();
    FerryConsumer consumer = session.createConsumer(queue);
    FerryProducer producer = session.createProducer(queue);
    for (Object id :
        List.of(new Unsigned(64, 7), new Unsigned(64, -1), uuid, new byte[16], uuid.toString())) {
      FerryMessage request = FerryMessage.of(null);
      request.setId(id);
      producer.sendAsIs(request);
      Message reply = session.createMessage();
      reply.setJMSCorrelationID(consumer.receive(PATIENCE).getJMSMessageID());
      producer.send(reply);
      assertArrayEquals(
          new Object[] {id}, new Object[] {consumer.receive(PATIENCE).getCorrelationId()});
    }
  }

  @Test
  void propertiesFollowTheRulesOfJms() throws JMSException {
    Message message = Samples.make(session, BodyType.NONE);
    assertEquals(1L, message.getLongProperty("one"));
    assertEquals(1, message.getByteProperty("digit"));
    assertEquals("1.5", message.getStringProperty("single"));
    assertFalse(message.getBooleanProperty("missing"));
    assertThrows(MessageFormatException.class, () -> message.getShortProperty("one"));
    assertThrows(NumberFormatException.class, () -> message.getIntProperty("missing"));
    assertThrows(NullPointerException.class, () -> message.getDoubleProperty("missing"));
    assertThrows(MessageFormatException.class, () -> message.setObjectProperty("one", 'c'));
    assertThrows(
        MessageFormatException.class, () -> message.setObjectProperty("one", BigInteger.TEN));
    for (String name : Arrays.asList(null, "", "a.b", "NULL", "JMSOwn")) {
      assertThrows(IllegalArgumentException.class, () -> message.setIntProperty(name, 1));
    }
    Samples.check(message, BodyType.NONE);
  }

  @Test
  void aReceivedBodyAndItsPropertiesAreUnlockedSeparately() throws JMSException {
    TextMessage message = roundTrip(Samples.make(session, BodyType.TEXT), TextMessage.class);
    assertEquals(1, message.getIntProperty("one"));
    assertThrows(MessageNotWriteableException.class, () -> message.setText("new"));
    assertFails("READ_ONLY", "copy", () -> ((FerryMessage) message).setPriority(1));
    message.setJMSType("allowed");
    message.clearBody();
    assertNull(message.getText());
    message.setText("new");
    assertThrows(MessageNotWriteableException.class, () -> message.setIntProperty("one", 2));
    message.clearProperties();
    assertFalse(message.propertyExists("one"));
    message.setIntProperty("one", 2);
    assertEquals("new", roundTrip(message, TextMessage.class).getText());
  }

  @Test
  void aBytesMessageReadsWhatWasWritten() throws JMSException {
    BytesMessage message = session.createBytesMessage();
    for (Object value :
        List.of(
            true, (byte) -1, (short) -2, 'é', -3, -4L, 5.5f, 6.5, Samples.TEXT, new byte[] {9})) {
      message.writeObject(value);
    }
    assertThrows(MessageNotReadableException.class, message::readByte);
    BytesMessage in = roundTrip(message, BytesMessage.class);
    assertEquals(
        List.of(true, 255, (short) -2, 'é', -3, -4L, 5.5f, 6.5, Samples.TEXT),
        List.of(
            in.readBoolean(),
            in.readUnsignedByte(),
            in.readShort(),
            in.readChar(),
            in.readInt(),
            in.readLong(),
            in.readFloat(),
            in.readDouble(),
            in.readUTF()));
    assertThrows(MessageEOFException.class, in::readInt);
    assertEquals(9, in.readByte());
    assertEquals(-1, in.readBytes(new byte[1]));
  }

  @Test
  void aStreamStaysInPlaceAfterAFailedRead() throws JMSException {
    StreamMessage stream =
        (StreamMessage) FerryMessage.of(Arrays.asList("x", new byte[4], null, 1));
    stream.reset();
    assertThrows(NumberFormatException.class, stream::readInt);
    assertEquals("x", stream.readString());
    byte[] buffer = new byte[2];
    assertEquals(2, stream.readBytes(buffer));
    assertThrows(MessageFormatException.class, stream::readObject);
    assertEquals(2, stream.readBytes(buffer));
    assertEquals(-1, stream.readBytes(buffer));
    assertNull(stream.readObject());
    assertEquals(1L, stream.readLong());
    assertThrows(MessageEOFException.class, stream::readObject);
  }

  @Test
  void onlyAllowedClassesAreDeserialized() throws JMSException {
    ObjectMessage sent = session.createObjectMessage(new Order(3));
    assertEquals(new Order(3), sent.getObject());
    ObjectMessage received = roundTrip(sent, ObjectMessage.class);
    assertFails("CONVERSION", "refused for ferrymq.jms.MessageTest$Order", received::getObject);
    assertFails(
        "CONVERSION", "refused", ((ObjectMessage) ((FerryMessage) received).copy())::getObject);
    session.createProducer(queue).send(received);
    try (JMSContext context = factory.allowClasses(Order.class.getName()).createContext()) {
      assertEquals(new Order(3), context.createConsumer(queue).receiveBody(Order.class, PATIENCE));
    }
  }

  @Test
  void everyValueTypeTravels() throws JMSException {
    Map<String, Object> values = new HashMap<>(Samples.PROPERTIES);
    values.putAll(
        Map.of(
            "u8",
            new Unsigned(8, 255),
            "u16",
            new Unsigned(16, 65535),
            "u32",
            new Unsigned(32, 1L << 31),
            "id",
            UUID.randomUUID(),
            "time",
            Instant.ofEpochMilli(5),
            "where",
            queue,
            "a.b",
            List.of(Map.of("c", 'c')),
            "object",
            OpaqueValue.ofJavaObject(new byte[] {1})));
    values.put("nothing", null);
    FerryMessage message = FerryMessage.of(values);
    message.setProperties(values);
    FerryMessage received = roundTrip(message, FerryMessage.class);
    assertEquals(values, received.getProperties());
    assertEquals(Optional.of(values), received.bodyAsMap());
    assertEquals(Optional.empty(), received.bodyAsText());
    assertTrue(received.hasProperty("nothing"));
    assertEquals((short) 255, received.getObjectProperty("u8"));
    assertEquals(1, received.getQualified("user.one"));
  }

  @Test
  void copiesAndSentMessagesAreIndependent() throws JMSException {
    FerryMessage message = FerryMessage.of(new byte[] {1});
    message.appendBody(new byte[] {2, 3});
    message.appendBody(new byte[] {4});
    message.appendAttachment(new byte[] {7, 8}, 1, 1);
    FerryMessage copy = message.copy();
    session.createProducer(queue).sendAsIs(message);
    message.appendBody(new byte[] {5});
    copy.appendBody(new byte[] {6});
    message.setAttachment(null);
    assertArrayEquals(new byte[] {1, 2, 3, 4, 5}, message.bodyStream().readAllBytes());
    assertArrayEquals(new byte[] {1, 2, 3, 4, 6}, copy.bodyAsBytes().orElseThrow());
    FerryMessage received = session.createConsumer(queue).receive(PATIENCE);
    assertEquals(4, received.bodySize());
    assertArrayEquals(new byte[] {8}, received.getAttachment());
  }

  @Test
  void readOnlyClearAndDispose() throws JMSException {
    FerryMessage message = FerryMessage.of("line\n");
    assertFails("CONVERSION", "", () -> message.appendBody(new byte[] {-1}));
    assertFalse(message.toString().contains("\n"));
    message.setReadOnly();
    assertFails("READ_ONLY", "read-only", () -> message.setJMSType("x"));
    assertEquals("line\n", roundTrip(message, TextMessage.class).getText());
    message.clear();
    message.setJMSType("x");
    assertEquals(0, message.bodySize());
    message.dispose();
    message.dispose();
    assertFails("DISPOSED", "disposed", message::getJMSType);
  }

  @Test
  void badValuesAndEncodingsAreRefused() throws JMSException {
    List<Object> loop = new ArrayList<>();
    loop.add(loop);
    assertFails("INVALID_ARGUMENT", "nested", () -> FerryMessage.of(loop));
    assertFails("INVALID_ARGUMENT", "body", () -> FerryMessage.of(1));
    assertFails(
        "INVALID_ARGUMENT",
        "ttl",
        () -> FerryMessage.of(null).setTtl(Duration.ofSeconds(Long.MAX_VALUE)));
    assertFails("MALFORMED", "", () -> FerryMessage.decode(null));
    byte[] encoded = FerryMessage.of("hello").encode();
    assertFails(
        "MALFORMED", "", () -> FerryMessage.decode(Arrays.copyOf(encoded, encoded.length - 1)));
  }

  /** More messages than the core caches, with refusals, long logs and changes of thread. */
  @Test
  void manyMessagesChangedInTurnEachKeepTheirOwnState() throws Exception {
    Random random = new Random(1);
    FerryMessage[] messages = new FerryMessage[7];
    List<Map<String, Object>> models = new ArrayList<>();
    for (int i = 0; i < messages.length; i++) {
      messages[i] = FerryMessage.of("body" + i);
      models.add(new HashMap<>());
    }
    Callable<Void> steps =
        () -> {
          for (int step = 0; step < 100; step++) {
            int i = random.nextInt(messages.length);
            String name = "p" + random.nextInt(60);
            switch (random.nextInt(30)) {
              case 0 -> messages[i] = messages[i].copy();
              case 1 -> assertThrows(JMSException.class, () -> messages[i].setPriority(256));
              default -> {
                models.get(i).put(name, "v".repeat(random.nextInt(400)));
                messages[i].setProperty(name, models.get(i).get(name));
              }
            }
            assertEquals(models.get(i), messages[i].getProperties());
            assertEquals(Optional.of("body" + i), messages[i].bodyAsText());
          }
          return null;
        };
    ExecutorService other = Executors.newSingleThreadExecutor();
    for (int round = 0; round < 10; round++) {
      steps.call();
      other.submit(steps).get();
    }
    other.shutdown();
  }
}
