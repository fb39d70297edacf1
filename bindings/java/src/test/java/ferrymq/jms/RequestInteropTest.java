package ferrymq.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.Message;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Request and reply with Artemis's own client, which speaks its CORE protocol. */
@Tag("interop")
class RequestInteropTest extends OnBus {
  private static Connection artemis() throws Exception {
    assumeTrue("artemis".equals(System.getenv("FERRYMQ_TEST_BROKER")), "it needs Artemis");
    Class<?> type =
        Class.forName("org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory");
    Object theirs = type.getConstructor(String.class).newInstance(BROKER.replace("amqp:", "tcp:"));
    Connection started = ((ConnectionFactory) theirs).createConnection();
    started.start();
    return started;
  }

  @Test
  void artemisAnswersOurRequest() throws Exception {
    try (Connection other = artemis()) {
      Session theirs = other.createSession();
      MessageProducer replies = theirs.createProducer(null);
      theirs
          .createConsumer(theirs.createQueue(queue.getQueueName()))
          .setMessageListener(
              listener(
                  request -> {
                    Message reply = theirs.createTextMessage("re " + request.getBody(String.class));
                    reply.setJMSCorrelationID(request.getJMSCorrelationID());
                    replies.send(request.getJMSReplyTo(), reply);
                  }));
      FerryMessage reply = session.createProducer(queue).request(FerryMessage.of("a"), PATIENCE);
      assertEquals("re a", assertInstanceOf(TextMessage.class, reply).getText());
    }
  }

  @Test
  void weAnswerArtemissRequest() throws Exception {
    try (Connection other = artemis();
        FerryConsumer requests = session.createConsumer(queue)) {
      Session theirs = other.createSession();
      Message request = theirs.createTextMessage("a");
      request.setJMSReplyTo(theirs.createTemporaryQueue());
      request.setJMSCorrelationID("theirs");
      theirs.createProducer(theirs.createQueue(queue.getQueueName())).send(request);

      FerryMessage received = requests.receive(PATIENCE);
      session.sendReply(received.reply("re " + received.getBody(String.class)));

      Message reply = theirs.createConsumer(request.getJMSReplyTo()).receive(PATIENCE);
      assertEquals("re a", assertInstanceOf(TextMessage.class, reply).getText());
      assertEquals("theirs", reply.getJMSCorrelationID());
    }
  }
}
