package ferrymq.jms;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.WeakHashMap;

/** What a connection or session has made, held weakly so that the forgotten can be collected. */
final class Children<T> {
  private final Set<T> members = Collections.newSetFromMap(new WeakHashMap<>());

  synchronized T add(T child) {
    members.add(child);
    return child;
  }

  synchronized void remove(T child) {
    members.remove(child);
  }

  synchronized List<T> snapshot() {
    return new ArrayList<>(members);
  }
}
