package ferrymq.jms;

import jakarta.jms.JMSException;
import jakarta.jms.MessageFormatException;
import java.lang.ref.Reference;
import java.util.Locale;

/** The work of {@link MessageGraph}. */
final class Graphs {
  private Graphs() {}

  static Graph read(MessageGraph message, byte[] format) throws JMSException {
    MessageData data = ((CoreMessage) message).whole();
    long graph = data.graph(format);
    return graph == 0 ? null : new Graph(graph, data.size());
  }

  static byte[] serialize(MessageGraph message) throws JMSException {
    return ((CoreMessage) message).whole().graphBytes();
  }

  private static MessageData dataWith(CoreMessage message, Graph graph, String format)
      throws JMSException {
    MessageData data = message.whole();
    try {
      long tree = graph == null ? 0 : graph.handle.check();
      return data.withGraph(tree, Utf8.of(format));
    } finally {
      Reference.reachabilityFence(graph);
    }
  }

  static FerryMessage copyWith(MessageGraph message, Graph graph, String format)
      throws JMSException {
    CoreMessage own = (CoreMessage) message;
    return Messages.wrap(dataWith(own, graph, format), AllowedClasses.DEFAULT);
  }

  static void write(MessageGraph message, Graph graph, String format) throws JMSException {
    CoreMessage own = (CoreMessage) message;
    BodyType type = own.writable(own.arePropertiesReadOnly).bodyType;
    MessageData data = dataWith(own, graph, format);
    if (data.bodyType != type) {
      String change = type + " message cannot become one of " + data.bodyType;
      throw new MessageFormatException(
          "a " + change.toLowerCase(Locale.ROOT) + "; use withGraph", "CONVERSION");
    }
    own.replace(data);
  }
}
