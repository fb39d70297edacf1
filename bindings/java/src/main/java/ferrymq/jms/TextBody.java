package ferrymq.jms;

import static java.nio.charset.StandardCharsets.UTF_8;

import jakarta.jms.JMSException;
import jakarta.jms.TextMessage;

/** A text message. */
@SuppressWarnings("serial")
final class TextBody extends BaseMessage implements TextMessage {
  TextBody(MessageData data) {
    super(data);
  }

  @Override
  public void setText(String text) throws JMSException {
    MessageData data = writable(isBodyReadOnly);
    if (text == null) {
      data.clearBody(BodyType.TEXT);
    } else {
      data.setBody(BodyType.TEXT, Utf8.of(text));
    }
  }

  @Override
  public String getText() throws JMSException {
    MessageData data = data();
    if (data.content == null) {
      return null;
    }
    String text = new String(data.content, data.start, data.length, UTF_8);
    // Java replaces what is not UTF-8. The core knows whether that happened, and then fails.
    return text.indexOf(0xfffd) < 0 ? text : (String) data.askOfWhole('T');
  }

  @Override
  Object body() throws JMSException {
    return getText();
  }
}
