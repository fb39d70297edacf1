package ferrymq.jms;

import io.opentelemetry.api.OpenTelemetry;
import io.opentelemetry.api.common.Attributes;
import io.opentelemetry.api.common.AttributesBuilder;
import io.opentelemetry.api.trace.Span;
import io.opentelemetry.api.trace.SpanBuilder;
import io.opentelemetry.api.trace.SpanContext;
import io.opentelemetry.api.trace.SpanKind;
import io.opentelemetry.api.trace.StatusCode;
import io.opentelemetry.api.trace.Tracer;
import io.opentelemetry.context.Context;
import io.opentelemetry.context.Scope;
import io.opentelemetry.context.propagation.TextMapGetter;
import io.opentelemetry.context.propagation.TextMapPropagator;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/**
 * Traces the sends, receives and listeners of every connection with OpenTelemetry. It is the only
 * class that needs {@code io.opentelemetry:opentelemetry-api}.
 */
public final class OpenTelemetryTracing implements AutoCloseable {
  private static final TextMapGetter<Map<?, ?>> GETTER =
      new TextMapGetter<>() {
        @Override
        @SuppressWarnings("deprecation") // Older versions of the API require it.
        public Iterable<String> keys(Map<?, ?> entries) {
          return entries.keySet().stream().map(String::valueOf).toList();
        }

        @Override
        public String get(Map<?, ?> entries, String name) {
          return (String) entries.get(name);
        }
      };

  private final Tracer tracer;
  private final TextMapPropagator propagator;

  private final Tracing hook =
      new Tracing() {
        @Override
        Tracing.Span start(List<Map<?, ?>> descriptions, Instant since) {
          return startSpan(descriptions, since);
        }
      };

  private OpenTelemetryTracing(OpenTelemetry openTelemetry) {
    tracer = openTelemetry.getTracer("ferrymq");
    propagator = openTelemetry.getPropagators().getTextMapPropagator();
  }

  /** Starts tracing with this instance's tracer and propagators, in place of any earlier one. */
  public static OpenTelemetryTracing install(OpenTelemetry openTelemetry) {
    OpenTelemetryTracing tracing = new OpenTelemetryTracing(openTelemetry);
    Tracing.active = tracing.hook;
    return tracing;
  }

  /** Stops tracing, unless another instance has been installed since. */
  @Override
  public void close() {
    if (Tracing.active == hook) {
      Tracing.active = null;
    }
  }

  /**
   * Returns the current context with the span and baggage that a message carries, as the parent of
   * the work on a message that came from {@code receive}. A listener needs no such call.
   */
  public Context extract(Message message) throws JMSException {
    Object entries = Messages.own(message).data().ask(Packer.question('r'));
    return propagator.extract(Context.current(), (Map<?, ?>) entries, GETTER);
  }

  private Context extract(Context base, Map<?, ?> description) {
    return propagator.extract(base, (Map<?, ?>) description.get("context"), GETTER);
  }

  private Tracing.Span startSpan(List<Map<?, ?>> descriptions, Instant since) {
    Map<?, ?> first = descriptions.get(0);
    boolean isBatch = descriptions.size() > 1;
    SpanKind kind = SpanKind.valueOf(((String) first.get("kind")).toUpperCase(Locale.ROOT));
    SpanBuilder builder =
        tracer
            .spanBuilder((String) first.get("name"))
            .setSpanKind(kind)
            .setStartTimestamp(since)
            .setAllAttributes(attributes(first.get("attributes")));
    for (Map<?, ?> description : descriptions) {
      SpanContext origin = Span.fromContext(extract(Context.root(), description)).getSpanContext();
      if (origin.isValid()) {
        builder.addLink(
            origin,
            isBatch ? attributes(description.get("message_attributes")) : Attributes.empty());
      }
    }
    Context parent = Context.current();
    if (isBatch) {
      builder.setAttribute("messaging.batch.message_count", descriptions.size());
    } else {
      builder.setAllAttributes(attributes(first.get("message_attributes")));
      if (kind == SpanKind.CONSUMER || !Span.current().getSpanContext().isValid()) {
        parent = extract(parent, first);
      }
    }
    return new Current(parent.with(builder.setParent(parent).startSpan()), kind);
  }

  private static Attributes attributes(Object values) {
    AttributesBuilder builder = Attributes.builder();
    for (Map.Entry<?, ?> entry : ((Map<?, ?>) values).entrySet()) {
      String name = (String) entry.getKey();
      if (entry.getValue() instanceof Long number) {
        builder.put(name, number);
      } else if (entry.getValue() instanceof Boolean flag) {
        builder.put(name, flag);
      } else {
        builder.put(name, (String) entry.getValue());
      }
    }
    return builder.build();
  }

  private final class Current implements Tracing.Span {
    private final Context context;
    private final SpanKind kind;
    private final Scope scope;

    @SuppressWarnings("MustBeClosedChecker") // Ending the span closes it, on the same thread.
    Current(Context context, SpanKind kind) {
      this.context = context;
      this.kind = kind;
      scope = context.makeCurrent();
    }

    @Override
    public Map<String, String> context() {
      Map<String, String> entries = new HashMap<>();
      if (kind == SpanKind.PRODUCER) {
        propagator.inject(context, entries, Map::put);
      }
      return entries;
    }

    @Override
    public void end(Object messageId, Throwable failure) {
      scope.close();
      Span span = Span.fromContext(context);
      if (messageId != null) {
        span.setAttribute("messaging.message.id", messageId.toString());
      }
      if (failure != null) {
        span.setAttribute("error.type", failure.getClass().getName());
        span.setStatus(StatusCode.ERROR, String.valueOf(failure.getMessage()));
        span.recordException(failure);
      }
      span.end();
    }
  }
}
