package ferrymq.jms;

import jakarta.jms.JMSException;

/** A body that is read into a Java collection once, and written back only when it is needed. */
@SuppressWarnings("serial")
abstract class CollectionBody<T> extends BaseMessage {
  private volatile T items;
  private boolean hasChanged;

  CollectionBody(MessageData data) {
    super(data);
  }

  abstract T load(MessageData data) throws JMSException;

  final T items() throws JMSException {
    T loaded = items;
    if (loaded == null) {
      loaded = load(data());
      items = loaded;
    }
    return loaded;
  }

  final T itemsToChange() throws JMSException {
    writable(isBodyReadOnly);
    T loaded = items();
    hasChanged = true;
    return loaded;
  }

  @Override
  final void storeBody() throws JMSException {
    if (hasChanged) {
      data().change('b').value(items);
      data().commit();
      hasChanged = false;
    }
  }

  @Override
  void forgetBody() {
    items = null;
    hasChanged = false;
  }
}
