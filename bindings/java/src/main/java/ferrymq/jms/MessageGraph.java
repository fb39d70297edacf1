package ferrymq.jms;

import jakarta.jms.JMSException;
import jakarta.jms.MessageFormatException;

/** The part of a {@link FerryMessage} that reads and writes its body as a {@link Graph}. */
public interface MessageGraph {
  /** Returns a copy of the body as a tree, by the message's format; null if there is no body. */
  default Graph getGraph() throws JMSException {
    return Graphs.read(this, null);
  }

  /** Returns a copy of the body, read as another format. The message does not change. */
  default Graph newGraph(String format) throws JMSException {
    return Graphs.read(this, Graph.named(format));
  }

  /**
   * Replaces the body and the format by a tree, converted unless the format is null.
   *
   * @throws MessageFormatException also if the body would be of another type, since a {@code
   *     TextMessage} cannot become a {@code MapMessage}; use {@link #withGraph} for that
   */
  default void setGraph(Graph graph, String format) throws JMSException {
    Graphs.write(this, graph, format);
  }

  /** Returns a writable copy of the message, of the right type, with a tree as its body. */
  default FerryMessage withGraph(Graph graph, String format) throws JMSException {
    return Graphs.copyWith(this, graph, format);
  }

  /** Returns the serialized body, checked against its format; a map or stream as JSON. */
  default byte[] getGraphBytes() throws JMSException {
    return Graphs.serialize(this);
  }

  /** Returns whether the body can be read by its format. {@link #checkFormat} says why not. */
  default boolean isWellFormed() throws JMSException {
    try {
      checkFormat();
      return true;
    } catch (MessageFormatException unfit) {
      return false;
    }
  }

  /** Fails as {@link #getGraph} would. */
  default void checkFormat() throws JMSException {
    Graph graph = getGraph();
    if (graph != null) {
      graph.close();
    }
  }
}
