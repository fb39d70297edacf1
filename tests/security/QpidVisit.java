import jakarta.jms.JMSContext;
import jakarta.jms.JMSSecurityRuntimeException;
import jakarta.jms.Queue;
import org.apache.qpid.jms.JmsConnectionFactory;

/** Qpid JMS as a client of a server with users. */
public final class QpidVisit {
  private QpidVisit() {}

  /** For each URL among the arguments, prints how far a round trip gets. */
  public static void main(String[] urls) {
    for (String url : urls) {
      try (JMSContext context = new JmsConnectionFactory(url).createContext()) {
        Queue echo = context.createQueue("echo");
        String text = "x".repeat(3_000_000);
        context.createProducer().send(echo, text);
        if (text.equals(context.createConsumer(echo).receiveBody(String.class, 60_000))) {
          System.out.print("echoed, ");
        }
        // This client sends through the anonymous relay.
        context.createProducer().send(context.createQueue("payroll"), text);
        System.out.println("admitted to payroll");
      } catch (JMSSecurityRuntimeException refusal) {
        System.out.println("refused");
      }
    }
  }
}
