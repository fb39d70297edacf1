package ferrymq.jms;

import java.io.Serializable;

/** Gives a bearer token before each attempt to connect. It is serialized with its factory. */
@FunctionalInterface
public interface TokenProvider extends Serializable {
  /** Returns a token within the option {@code connect_timeout}. A failure ends the connection. */
  String getToken() throws Exception;
}
