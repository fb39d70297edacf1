package ferrymq.jms.spec;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.BytesMessage;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageEOFException;
import jakarta.jms.MessageFormatException;
import jakarta.jms.MessageNotReadableException;
import jakarta.jms.MessageNotWriteableException;
import jakarta.jms.MessageProducer;
import jakarta.jms.ObjectMessage;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;

/** The five kinds of body, and {@code getBody}. */
abstract class BodyRules extends Rules {
  private static final String TEXT = "naïve 🚀 𠮷 a\0b";

  @Test
  void textTravelsWholeAndIsReadOnlyUntilCleared() throws JMSException {
    TextMessage sent = session.createTextMessage();
    assertNull(roundTrip(sent, TextMessage.class).getText());
    for (String text : List.of("", TEXT, TEXT.repeat(20_000))) {
      sent.setText(text);
      assertEquals(text, roundTrip(sent, TextMessage.class).getText());
    }
    sent.setText(TEXT);
    sent.setStringProperty("kept", TEXT);
    TextMessage received = roundTrip(sent, TextMessage.class);
    assertThrows(MessageNotWriteableException.class, () -> received.setText("other"));
    received.clearBody();
    assertNull(received.getText());
    received.setText("other");
    assertEquals(TEXT, received.getStringProperty("kept"));
    assertThrows(MessageNotWriteableException.class, () -> received.setIntProperty("n", 1));
  }

  @Test
  void aSentMessageCanBeChangedAndSentAgain() throws JMSException {
    MessageProducer producer = session.createProducer(queue);
    TextMessage message = session.createTextMessage("first");
    producer.send(message);
    message.setText("second");
    producer.send(message);
    assertHolds(queue, "first", "second");
  }

  @Test
  void bytesAreLaidOutAsDataOutputDoes() throws Exception {
    BytesMessage typed = session.createBytesMessage();
    typed.writeBoolean(true);
    typed.writeByte((byte) -2);
    typed.writeShort((short) -3);
    typed.writeChar('é');
    typed.writeInt(-4);
    typed.writeLong(-5);
    typed.writeFloat(6.5f);
    typed.writeDouble(7.5);
    typed.writeUTF(TEXT);
    typed.writeBytes(new byte[] {-1});
    typed.writeBytes(new byte[] {0, -1, -1, 0}, 1, 2);
    BytesMessage untyped = session.createBytesMessage();
    List<Object> values = List.of(true, (byte) -2, (short) -3, 'é', -4, -5L, 6.5f, 7.5, TEXT);
    for (Object value : values) {
      untyped.writeObject(value);
    }
    untyped.writeObject(new byte[] {-1, -1, -1});
    ByteArrayOutputStream expected = new ByteArrayOutputStream();
    DataOutputStream out = new DataOutputStream(expected);
    out.write(new byte[] {1, -2, -1, -3, 0, (byte) 'é'});
    out.writeInt(-4);
    out.writeLong(-5);
    out.writeFloat(6.5f);
    out.writeDouble(7.5);
    out.writeUTF(TEXT);
    out.write(new byte[] {-1, -1, -1});

    for (BytesMessage sent : List.of(typed, untyped)) {
      BytesMessage in = roundTrip(sent, BytesMessage.class);
      assertEquals(expected.size(), in.getBodyLength());
      assertArrayEquals(expected.toByteArray(), in.getBody(byte[].class));
      assertEquals(
          values,
          List.of(
              in.readBoolean(),
              in.readByte(),
              in.readShort(),
              in.readChar(),
              in.readInt(),
              in.readLong(),
              in.readFloat(),
              in.readDouble(),
              in.readUTF()));
      assertEquals(List.of(0xff, 0xffff), List.of(in.readUnsignedByte(), in.readUnsignedShort()));
      assertEachThrows(
          MessageEOFException.class,
          in::readBoolean,
          in::readByte,
          in::readUnsignedByte,
          in::readShort,
          in::readUnsignedShort,
          in::readChar,
          in::readInt,
          in::readLong,
          in::readFloat,
          in::readDouble,
          in::readUTF);
    }
  }

  @Test
  void bytesAreReadInParts() throws JMSException {
    BytesMessage message = session.createBytesMessage();
    message.writeBytes(new byte[] {1, 2, 3, 4, 5, 6});
    message.reset();
    byte[] buffer = new byte[3];
    assertEachThrows(
        IndexOutOfBoundsException.class,
        () -> message.readBytes(buffer, -1),
        () -> message.readBytes(buffer, 4));
    assertEquals(2, message.readBytes(buffer, 2));
    assertEquals(3, message.readBytes(buffer));
    assertArrayEquals(new byte[] {3, 4, 5}, buffer);
    assertEquals(1, message.readBytes(buffer));
    assertEquals(-1, message.readBytes(buffer));
    assertEquals(6, roundTrip(message, BytesMessage.class).getBodyLength());
  }

  @Test
  void aFailedReadOfBytesDoesNotAdvance() throws JMSException {
    BytesMessage message = session.createBytesMessage();
    message.writeBytes(new byte[] {0, 1, -1});
    message.reset();
    assertThrows(MessageFormatException.class, message::readUTF);
    assertEquals(1, message.readShort());
  }

  @Test
  void bytesAreEitherWrittenOrRead() throws JMSException {
    BytesMessage message = session.createBytesMessage();
    message.writeInt(1);
    assertThrows(NullPointerException.class, () -> message.writeObject(null));
    assertThrows(MessageFormatException.class, () -> message.writeObject(new Object()));
    assertEachThrows(
        MessageNotReadableException.class,
        message::readInt,
        message::readUTF,
        message::getBodyLength,
        () -> message.readBytes(new byte[1]));
    for (BytesMessage readable : List.of(roundTrip(message, BytesMessage.class), message)) {
      readable.reset();
      assertEachThrows(
          MessageNotWriteableException.class,
          () -> readable.writeInt(2),
          () -> readable.writeUTF("a"));
      assertEquals(1, readable.readInt());
      readable.clearBody();
      assertThrows(MessageNotReadableException.class, readable::readInt);
      readable.writeByte((byte) 2);
      assertArrayEquals(new byte[] {2}, readable.getBody(byte[].class));
      assertEquals(2, readable.readByte(), "getBody resets it");
    }
  }

  @Test
  void aStreamIsEitherWrittenOrRead() throws JMSException {
    StreamMessage message = session.createStreamMessage();
    message.writeInt(1);
    assertThrows(MessageFormatException.class, () -> message.writeObject(List.of()));
    assertEachThrows(
        MessageNotReadableException.class, message::readInt, () -> message.readBytes(new byte[1]));
    for (StreamMessage readable : List.of(roundTrip(message, StreamMessage.class), message)) {
      readable.reset();
      assertThrows(MessageNotWriteableException.class, () -> readable.writeInt(2));
      assertEquals(1, readable.readInt());
      assertEachThrows(
          MessageEOFException.class, readable::readObject, () -> readable.readBytes(new byte[1]));
      readable.clearBody();
      readable.writeString("again");
      assertEquals("again", roundTrip(readable, StreamMessage.class).readString());
    }
  }

  @Test
  void aStreamsBytesAreReadInParts() throws JMSException {
    StreamMessage sent = session.createStreamMessage();
    byte[] source = {0, 1, 2, 3, 4, 5};
    sent.writeBytes(source, 1, 4);
    source[1] = 9;
    sent.writeBytes(new byte[0]);
    sent.writeObject(null);
    sent.writeBytes(new byte[] {7, 8, 9});
    StreamMessage in = roundTrip(sent, StreamMessage.class);
    byte[] buffer = new byte[2];
    assertEquals(2, in.readBytes(buffer));
    assertArrayEquals(new byte[] {1, 2}, buffer);
    assertEachThrows(MessageFormatException.class, in::readObject, in::readInt);
    for (int count : List.of(2, -1, 0, -1, 2, 1)) {
      assertEquals(count, in.readBytes(buffer));
    }
    assertEquals(9, buffer[0]);
  }

  @Test
  void aMapHasNamedCopiesOfItsValues() throws JMSException {
    MapMessage sent = session.createMapMessage();
    byte[] source = {0, 1, 2};
    sent.setBytes("part", source, 1, 2);
    sent.setBytes("any name will do", source);
    sent.setString("nothing", null);
    source[1] = 9;
    assertEachThrows(
        IllegalArgumentException.class, () -> sent.setInt(null, 1), () -> sent.setInt("", 1));
    assertThrows(MessageFormatException.class, () -> sent.setObject("bad", List.of()));
    MapMessage received = roundTrip(sent, MapMessage.class);
    assertEquals(Set.of("part", "any name will do", "nothing"), namesIn(received.getMapNames()));
    assertArrayEquals(new byte[] {1, 2}, received.getBytes("part"));
    assertArrayEquals(new byte[] {0, 1, 2}, received.getBytes("any name will do"));
    assertTrue(received.itemExists("nothing"));
    assertFalse(received.itemExists("bad"));
    assertThrows(MessageNotWriteableException.class, () -> received.setInt("n", 1));
    received.clearBody();
    received.setInt("n", 1);
    assertEquals(Set.of("n"), namesIn(received.getMapNames()));
  }

  @Test
  void anObjectIsASnapshot() throws JMSException {
    ObjectMessage sent = session.createObjectMessage();
    assertNull(roundTrip(sent, ObjectMessage.class).getObject());
    assertThrows(
        MessageFormatException.class, () -> sent.setObject(new ArrayList<>(List.of(new Object()))));
    StringBuilder object = new StringBuilder("then");
    sent.setObject(object);
    object.append(" and now");
    ObjectMessage received = roundTrip(sent, ObjectMessage.class);
    assertEquals("then", received.getObject().toString());
    assertThrows(MessageNotWriteableException.class, () -> received.setObject(1));
    received.clearBody();
    assertNull(received.getObject());
    received.setObject(1);
    assertEquals(1, received.getObject());
  }

  private static void assertBodyIs(Message message, Object body, Class<?> type, Class<?> wrong)
      throws JMSException {
    for (Class<?> right : List.of(type, Object.class)) {
      assertTrue(message.isBodyAssignableTo(right));
      assertArrayEquals(new Object[] {body}, new Object[] {message.getBody(right)});
    }
    assertFalse(message.isBodyAssignableTo(wrong));
    assertThrows(MessageFormatException.class, () -> message.getBody(wrong));
  }

  @Test
  void getBodyGivesTheBodyOnlyAsATypeOfItsOwn() throws JMSException {
    MapMessage map = session.createMapMessage();
    map.setInt("n", 1);
    BytesMessage bytes = session.createBytesMessage();
    bytes.writeByte((byte) 1);
    assertBodyIs(roundTrip(map, Message.class), Map.of("n", 1), Map.class, HashMap.class);
    assertBodyIs(roundTrip(bytes, Message.class), new byte[] {1}, byte[].class, String.class);
    assertBodyIs(
        roundTrip(session.createTextMessage("1"), Message.class),
        "1",
        CharSequence.class,
        Integer.class);
    assertBodyIs(
        roundTrip(session.createObjectMessage(1L), Message.class),
        1L,
        Serializable.class,
        String.class);
  }

  @Test
  void noBodyIsAnyTypeAndAStreamIsNone() throws JMSException {
    for (Message empty :
        List.of(
            session.createMessage(),
            session.createTextMessage(),
            session.createBytesMessage(),
            session.createMapMessage(),
            session.createObjectMessage())) {
      for (Message message : List.of(roundTrip(empty, Message.class), empty)) {
        assertTrue(message.isBodyAssignableTo(Thread.class));
        assertNull(message.getBody(Thread.class));
      }
    }
    StreamMessage stream = session.createStreamMessage();
    assertFalse(stream.isBodyAssignableTo(Object.class));
    assertThrows(MessageFormatException.class, () -> stream.getBody(Object.class));
  }
}
