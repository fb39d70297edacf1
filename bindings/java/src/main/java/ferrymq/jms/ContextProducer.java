package ferrymq.jms;

import jakarta.jms.CompletionListener;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.JMSProducer;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import java.io.Serializable;
import java.util.AbstractSet;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** The simplified API's producer: settings, over the one producer that its context has. */
final class ContextProducer implements JMSProducer {
  private final FerryContext context;
  private final FerryProducer producer;

  /** The properties and header fields for each message, where the core checks and converts them. */
  private final BaseMessage template = new BaseMessage(MessageData.empty(BodyType.NONE));

  private boolean hasTemplate;
  private SendSettings settings = SendSettings.DEFAULT;
  private CompletionListener listener;
  private boolean disablesId;
  private boolean disablesTimestamp;

  ContextProducer(FerryContext context, FerryProducer producer) {
    this.context = context;
    this.producer = producer;
  }

  private JMSProducer after(Failures.Action action) {
    Failures.run(action);
    return this;
  }

  private JMSProducer editing(Failures.Action action) {
    hasTemplate = true;
    return after(action);
  }

  private void applyTemplate(Message message) throws JMSException {
    for (String name : propertyNames()) {
      message.setObjectProperty(name, template.getObjectProperty(name));
    }
    if (template.getCorrelationId() instanceof byte[] bytes) {
      message.setJMSCorrelationIDAsBytes(bytes);
    } else if (getJMSCorrelationID() != null) {
      message.setJMSCorrelationID(getJMSCorrelationID());
    }
    if (getJMSType() != null) {
      message.setJMSType(getJMSType());
    }
    if (getJMSReplyTo() != null) {
      message.setJMSReplyTo(getJMSReplyTo());
    }
  }

  @Override
  public JMSProducer send(Destination destination, Message message) {
    return after(
        () -> {
          if (hasTemplate && message != null) {
            applyTemplate(message);
          }
          producer.sendTo(destination, message, settings, listener);
        });
  }

  @Override
  public JMSProducer send(Destination destination, Map<String, Object> body) {
    MapMessage message = context.createMapMessage();
    if (body != null) {
      body.forEach((name, value) -> Failures.run(() -> message.setObject(name, value)));
    }
    return send(destination, message);
  }

  @Override
  public JMSProducer send(Destination destination, String body) {
    return send(destination, context.createTextMessage(body));
  }

  @Override
  public JMSProducer send(Destination destination, byte[] body) {
    return send(
        destination,
        (Message) Failures.get(() -> Messages.of(body == null ? Packer.NOTHING : body)));
  }

  @Override
  public JMSProducer send(Destination destination, Serializable body) {
    return send(destination, context.createObjectMessage(body));
  }

  @Override
  public JMSProducer setDisableMessageID(boolean hint) {
    disablesId = hint;
    return this;
  }

  @Override
  public boolean getDisableMessageID() {
    return disablesId;
  }

  @Override
  public JMSProducer setDisableMessageTimestamp(boolean hint) {
    disablesTimestamp = hint;
    return this;
  }

  @Override
  public boolean getDisableMessageTimestamp() {
    return disablesTimestamp;
  }

  @Override
  public JMSProducer setDeliveryMode(int mode) {
    return after(() -> settings = settings.withMode(mode));
  }

  @Override
  public int getDeliveryMode() {
    return settings.mode();
  }

  @Override
  public JMSProducer setPriority(int priority) {
    return after(() -> settings = settings.withPriority(priority));
  }

  @Override
  public int getPriority() {
    return settings.priority();
  }

  @Override
  public JMSProducer setTimeToLive(long timeToLive) {
    return after(() -> settings = settings.withTimeToLive(timeToLive));
  }

  @Override
  public long getTimeToLive() {
    return settings.timeToLive();
  }

  @Override
  public JMSProducer setDeliveryDelay(long delay) {
    return after(() -> settings = settings.withDeliveryDelay(delay));
  }

  @Override
  public long getDeliveryDelay() {
    return settings.deliveryDelay();
  }

  @Override
  public JMSProducer setAsync(CompletionListener value) {
    listener = value;
    return this;
  }

  @Override
  public CompletionListener getAsync() {
    return listener;
  }

  @Override
  public JMSProducer setProperty(String name, boolean value) {
    return setProperty(name, (Object) value);
  }

  @Override
  public JMSProducer setProperty(String name, byte value) {
    return setProperty(name, (Object) value);
  }

  @Override
  public JMSProducer setProperty(String name, short value) {
    return setProperty(name, (Object) value);
  }

  @Override
  public JMSProducer setProperty(String name, int value) {
    return setProperty(name, (Object) value);
  }

  @Override
  public JMSProducer setProperty(String name, long value) {
    return setProperty(name, (Object) value);
  }

  @Override
  public JMSProducer setProperty(String name, float value) {
    return setProperty(name, (Object) value);
  }

  @Override
  public JMSProducer setProperty(String name, double value) {
    return setProperty(name, (Object) value);
  }

  @Override
  public JMSProducer setProperty(String name, String value) {
    return setProperty(name, (Object) value);
  }

  @Override
  public JMSProducer setProperty(String name, Object value) {
    return editing(() -> template.setObjectProperty(name, value));
  }

  @Override
  public JMSProducer clearProperties() {
    return after(template::clearProperties);
  }

  @Override
  public boolean propertyExists(String name) {
    return Failures.get(() -> template.propertyExists(name));
  }

  @Override
  public boolean getBooleanProperty(String name) {
    return Failures.get(() -> template.getBooleanProperty(name));
  }

  @Override
  public byte getByteProperty(String name) {
    return Failures.get(() -> template.getByteProperty(name));
  }

  @Override
  public short getShortProperty(String name) {
    return Failures.get(() -> template.getShortProperty(name));
  }

  @Override
  public int getIntProperty(String name) {
    return Failures.get(() -> template.getIntProperty(name));
  }

  @Override
  public long getLongProperty(String name) {
    return Failures.get(() -> template.getLongProperty(name));
  }

  @Override
  public float getFloatProperty(String name) {
    return Failures.get(() -> template.getFloatProperty(name));
  }

  @Override
  public double getDoubleProperty(String name) {
    return Failures.get(() -> template.getDoubleProperty(name));
  }

  @Override
  public String getStringProperty(String name) {
    return Failures.get(() -> template.getStringProperty(name));
  }

  @Override
  public Object getObjectProperty(String name) {
    return Failures.get(() -> template.getObjectProperty(name));
  }

  @Override
  public Set<String> getPropertyNames() {
    return Collections.unmodifiableSet(
        new AbstractSet<>() {
          @Override
          public Iterator<String> iterator() {
            return propertyNames().iterator();
          }

          @Override
          public int size() {
            return propertyNames().size();
          }
        });
  }

  private List<String> propertyNames() {
    return Collections.list(Failures.get(template::getPropertyNames));
  }

  @Override
  public JMSProducer setJMSCorrelationIDAsBytes(byte[] id) {
    return editing(() -> template.setJMSCorrelationIDAsBytes(id));
  }

  @Override
  public byte[] getJMSCorrelationIDAsBytes() {
    return Failures.get(template::getJMSCorrelationIDAsBytes);
  }

  @Override
  public JMSProducer setJMSCorrelationID(String id) {
    return editing(() -> template.setJMSCorrelationID(id));
  }

  @Override
  public String getJMSCorrelationID() {
    return Failures.get(template::getJMSCorrelationID);
  }

  @Override
  public JMSProducer setJMSType(String type) {
    return editing(() -> template.setJMSType(type));
  }

  @Override
  public String getJMSType() {
    return Failures.get(template::getJMSType);
  }

  @Override
  public JMSProducer setJMSReplyTo(Destination replyTo) {
    return editing(() -> template.setJMSReplyTo(replyTo));
  }

  @Override
  public Destination getJMSReplyTo() {
    return Failures.get(template::getJMSReplyTo);
  }
}
