import io.opentelemetry.api.trace.propagation.W3CTraceContextPropagator;
import io.opentelemetry.context.propagation.ContextPropagators;
import io.opentelemetry.sdk.OpenTelemetrySdk;
import io.opentelemetry.sdk.testing.exporter.InMemorySpanExporter;
import io.opentelemetry.sdk.trace.SdkTracerProvider;
import io.opentelemetry.sdk.trace.export.SimpleSpanProcessor;
import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageListener;
import jakarta.jms.Session;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.apache.qpid.jms.tracing.opentracing.OpenTracingTracerFactory;

/**
 * With Qpid JMS, takes one message from a queue and sends a new one to another. The last argument
 * is {@code tracer} for Qpid's own tracing; otherwise only an agent can carry the trace across.
 */
public final class QpidRelay {
  private QpidRelay() {}

  @SuppressWarnings("deprecation") // Qpid JMS has a tracer only for OpenTracing.
  public static void main(String[] arguments) throws Exception {
    JmsConnectionFactory factory = new JmsConnectionFactory(arguments[0]);
    if (arguments[3].equals("tracer")) {
      var w3c = ContextPropagators.create(W3CTraceContextPropagator.getInstance());
      var recorder = SimpleSpanProcessor.create(InMemorySpanExporter.create());
      var provider = SdkTracerProvider.builder().addSpanProcessor(recorder).build();
      var sdk = OpenTelemetrySdk.builder().setTracerProvider(provider).setPropagators(w3c).build();
      var shim = io.opentelemetry.opentracingshim.OpenTracingShim.createTracerShim(sdk);
      factory.setTracer(OpenTracingTracerFactory.create(shim));
    }
    // The agent instruments neither Qpid's JMSProducer nor a listener that is a lambda.
    try (Connection connection = factory.createConnection()) {
      Session session = connection.createSession();
      Forwarder forwarder = new Forwarder(session, arguments[2], new CompletableFuture<>());
      session.createConsumer(session.createQueue(arguments[1])).setMessageListener(forwarder);
      connection.start();
      forwarder.done().get(1, TimeUnit.MINUTES);
    }
  }

  private record Forwarder(Session session, String to, CompletableFuture<Void> done)
      implements MessageListener {
    @Override
    public void onMessage(Message message) {
      try {
        session.createProducer(session.createQueue(to)).send(session.createTextMessage("new"));
        done.complete(null);
      } catch (JMSException failure) {
        done.completeExceptionally(failure);
      }
    }
  }
}
