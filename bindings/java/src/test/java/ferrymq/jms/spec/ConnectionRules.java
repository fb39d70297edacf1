package ferrymq.jms.spec;

import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static jakarta.jms.Session.DUPS_OK_ACKNOWLEDGE;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import ferrymq.jms.Relay;
import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.ConnectionMetaData;
import jakarta.jms.Destination;
import jakarta.jms.ExceptionListener;
import jakarta.jms.IllegalStateException;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import javax.naming.Reference;
import javax.naming.Referenceable;
import javax.naming.spi.NamingManager;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Factories, connections, client ids and administered objects. */
abstract class ConnectionRules extends Rules {
  static final String USER = "ferry";
  static final String PASSWORD = "ferry-secret";

  @Test
  void aConnectionBeginsStoppedAndCanBeStoppedAgain() throws Exception {
    Connection other = own(factory.createConnection(USER, PASSWORD));
    Session theirs = other.createSession();
    MessageConsumer consumer = theirs.createConsumer(queue);
    MessageProducer producer = theirs.createProducer(queue);
    for (String text : List.of("before the start", "after the stop")) {
      producer.send(theirs.createTextMessage(text));
      assertNull(consumer.receive(MOMENT));
      assertNull(consumer.receiveNoWait());
      Future<Message> waiting = inBackground(consumer::receive);
      assertStillWaits(waiting);
      other.start();
      other.start();
      assertEquals(text, text(result(waiting)));
      other.stop();
      other.stop();
    }
  }

  @Test
  void aSessionHasTheModeThatWasAskedFor() throws JMSException {
    assertEquals(AUTO_ACKNOWLEDGE, session.getAcknowledgeMode());
    for (int mode : List.of(AUTO_ACKNOWLEDGE, CLIENT_ACKNOWLEDGE, DUPS_OK_ACKNOWLEDGE)) {
      assertEquals(mode, connection.createSession(mode).getAcknowledgeMode());
      assertEquals(mode, connection.createSession(false, mode).getAcknowledgeMode());
      assertFalse(connection.createSession(mode).getTransacted());
      assertEquals(SESSION_TRANSACTED, connection.createSession(true, mode).getAcknowledgeMode());
    }
    assertTrue(connection.createSession(SESSION_TRANSACTED).getTransacted());
    assertEachThrows(
        JMSException.class,
        () -> connection.createSession(-1),
        () -> connection.createSession(false, 99),
        () -> connection.createSession(false, SESSION_TRANSACTED));
  }

  @Test
  void aClientIdIsSetOnceAndBeforeAnyUse() throws JMSException {
    Connection named = own(factory.createConnection());
    named.setClientID(name);
    assertEquals(name, named.getClientID());
    assertThrows(IllegalStateException.class, () -> named.setClientID(unique()));
    assertThrows(IllegalStateException.class, () -> connection.setClientID(unique()));
  }

  @Test
  void aConfiguredClientIdCannotBeChanged() throws JMSException {
    Connection named =
        own(
            Provider.factory(ConnectionFactory.class, Provider.broker, "&jms.clientID=" + name)
                .createConnection());
    assertThrows(IllegalStateException.class, () -> named.setClientID(unique()));
    assertEquals(name, named.getClientID());
  }

  @Test
  void aClientIdMustBeValidAndFree() throws JMSException {
    Connection first = connectAs(name);
    for (String id : Arrays.asList(name, "", null)) {
      assertThrows(
          InvalidClientIDException.class, () -> own(factory.createConnection()).setClientID(id));
    }
    first.close();
    assertEquals(name, connectAs(name).getClientID());
  }

  @Test
  void theMetaDataAgreesWithItself() throws JMSException {
    ConnectionMetaData about = connection.getMetaData();
    assertEquals(
        about.getJMSVersion(), about.getJMSMajorVersion() + "." + about.getJMSMinorVersion());
    assertTrue(
        about
            .getProviderVersion()
            .startsWith(about.getProviderMajorVersion() + "." + about.getProviderMinorVersion()));
    assertFalse(about.getJMSProviderName().isEmpty());
    assertTrue(
        namesIn(about.getJMSXPropertyNames())
            .containsAll(List.of("JMSXGroupID", "JMSXGroupSeq", "JMSXDeliveryCount")));
  }

  @Test
  void theMetaDataNamesThisVersion() throws JMSException {
    assertEquals("3.1", connection.getMetaData().getJMSVersion());
  }

  @Test
  void aLostConnectionReachesItsListenersOfBothKinds() throws Exception {
    Relay relay = own(new Relay(Provider.broker));
    Connection doomed = Provider.factory(ConnectionFactory.class, relay.url, "").createConnection();
    own(() -> outcomeOf(doomed::close));
    BlockingQueue<JMSException> heard = new LinkedBlockingQueue<>();
    ExceptionListener listener = heard::add;
    assertNull(doomed.getExceptionListener());
    doomed.setExceptionListener(listener);
    assertSame(listener, doomed.getExceptionListener());
    Session theirs = doomed.createSession();
    MessageProducer producer = theirs.createProducer(queue);
    producer.send(theirs.createMessage());

    relay.silence();
    Completed completed = new Completed();
    producer.send(theirs.createMessage(), completed);
    relay.cut();
    take(heard);
    take(completed.failures);
    assertEquals(List.of(), List.copyOf(completed.messages));
    assertThrows(JMSException.class, () -> producer.send(theirs.createMessage()));
  }

  private static Object serialized(Object object) throws Exception {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
      out.writeObject(Recorder.unwrap(object));
    }
    return new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject();
  }

  private static Object referenced(Object object) throws Exception {
    Reference reference =
        assertInstanceOf(Referenceable.class, Recorder.unwrap(object)).getReference();
    return NamingManager.getObjectInstance(reference, null, null, null);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void administeredObjectsSurviveADirectory(boolean isReferenced) throws Exception {
    List<Object> copies = new ArrayList<>();
    for (Object original :
        List.of(
            Provider.factory(ConnectionFactory.class, Provider.broker, "&jms.clientID=" + name),
            queue,
            topic)) {
      copies.add(isReferenced ? referenced(original) : serialized(original));
    }
    assertEquals(List.of(queue, topic).hashCode(), copies.subList(1, 3).hashCode());
    assertEquals(List.of(queue, topic), copies.subList(1, 3));
    Connection other = started(((ConnectionFactory) copies.get(0)).createConnection());
    assertEquals(name, other.getClientID());
    send(queue, "found");
    assertEquals("found", text(other.createSession().createConsumer((Queue) copies.get(1))));
  }

  @Test
  void aDestinationShowsItsName() throws JMSException {
    assertEquals(name, session.createQueue(name).getQueueName());
    assertEquals(name, session.createTopic(name).getTopicName());
    assertTrue(session.createQueue(name).toString().contains(name));
    assertTrue(session.createTopic(name).toString().contains(name));
    assertEquals(session.createQueue(name), session.createQueue(name));
    assertNotEquals(session.createQueue(name), (Destination) session.createTopic(name));
  }
}
