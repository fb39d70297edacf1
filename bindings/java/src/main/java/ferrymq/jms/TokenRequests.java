package ferrymq.jms;

import jakarta.jms.JMSException;
import java.util.Objects;

/** Answers a client's requests for a token until it is over, without keeping it alive. */
record TokenRequests(long client, TokenProvider provider) {
  void watch() {
    Events.watch(client, Native.EVENT_TOKEN, this::serve);
  }

  private void serve() {
    try {
      if (Native.wantsToken(client)) {
        answer();
      }
      watch();
    } catch (JMSException over) {
      // The client has failed or closed, and its own calls say so.
    }
  }

  private void answer() throws JMSException {
    try {
      Native.provideToken(
          client, true, Utf8.of(Objects.requireNonNull(provider.getToken(), "it gave null")));
    } catch (Exception | Error failure) {
      Native.provideToken(client, false, Utf8.ofFailure(failure.toString().replace('\0', ' ')));
    }
  }
}
