package ferrymq.jms;

import jakarta.jms.CompletionListener;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import java.util.concurrent.BlockingQueue;

/** Notes each outcome as the message's correlation key, or as the error code. */
record Outcomes(BlockingQueue<Object> seen) implements CompletionListener {
  @Override
  public void onCompletion(Message message) {
    seen.add(Failures.get(((FerryMessage) message)::getCorrelationKey));
  }

  @Override
  public void onException(Message message, Exception failure) {
    seen.add(((JMSException) failure).getErrorCode());
  }
}
