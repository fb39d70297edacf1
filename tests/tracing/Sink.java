import ferrymq.jms.FerryConnectionFactory;
import ferrymq.jms.OpenTelemetryTracing;
import io.opentelemetry.api.baggage.Baggage;
import io.opentelemetry.api.baggage.propagation.W3CBaggagePropagator;
import io.opentelemetry.api.trace.propagation.W3CTraceContextPropagator;
import io.opentelemetry.context.propagation.ContextPropagators;
import io.opentelemetry.context.propagation.TextMapPropagator;
import io.opentelemetry.sdk.OpenTelemetrySdk;
import io.opentelemetry.sdk.testing.exporter.InMemorySpanExporter;
import io.opentelemetry.sdk.trace.SdkTracerProvider;
import io.opentelemetry.sdk.trace.data.SpanData;
import io.opentelemetry.sdk.trace.export.SimpleSpanProcessor;
import jakarta.jms.JMSContext;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/** Takes one message from a queue, and prints its spans and the baggage named tenant. */
public final class Sink {
  private Sink() {}

  public static void main(String[] arguments) throws Exception {
    InMemorySpanExporter exporter = InMemorySpanExporter.create();
    OpenTelemetryTracing.install(
        OpenTelemetrySdk.builder()
            .setTracerProvider(
                SdkTracerProvider.builder()
                    .addSpanProcessor(SimpleSpanProcessor.create(exporter))
                    .build())
            .setPropagators(
                ContextPropagators.create(
                    TextMapPropagator.composite(
                        W3CTraceContextPropagator.getInstance(),
                        W3CBaggagePropagator.getInstance())))
            .build());
    CompletableFuture<String> tenant = new CompletableFuture<>();
    try (JMSContext context = new FerryConnectionFactory(arguments[0]).createContext()) {
      context
          .createConsumer(context.createQueue(arguments[1]))
          .setMessageListener(
              message -> tenant.complete(Baggage.current().getEntryValue("tenant")));
      System.out.println(tenant.get(1, TimeUnit.MINUTES));
    }
    for (SpanData span : exporter.getFinishedSpanItems()) {
      String state = "vendor=" + span.getSpanContext().getTraceState().get("vendor");
      System.out.println(
          String.join(
              " ",
              span.getTraceId(),
              span.getSpanId(),
              span.getParentSpanId(),
              state,
              span.getName()));
    }
  }
}
