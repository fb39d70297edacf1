package ferrymq.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSContext;
import jakarta.jms.Queue;
import jakarta.jms.Topic;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.Hashtable;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import javax.naming.CompositeName;
import javax.naming.ConfigurationException;
import javax.naming.Context;
import javax.naming.InitialContext;
import javax.naming.NameClassPair;
import javax.naming.NameNotFoundException;
import javax.naming.NamingException;
import javax.naming.OperationNotSupportedException;
import javax.naming.Reference;
import javax.naming.StringRefAddr;
import javax.naming.spi.NamingManager;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@SuppressWarnings({"BanJNDI", "JdkObsolete"})
class JndiTest {
  @TempDir Path folder;

  private static Context context(Map<String, String> entries) throws NamingException {
    Hashtable<String, String> environment = new Hashtable<>(entries);
    environment.put(Context.INITIAL_CONTEXT_FACTORY, "ferrymq.jms.FerryInitialContextFactory");
    return new InitialContext(environment);
  }

  @Test
  void whatIsLookedUpCarriesAMessage() throws Exception {
    Context names =
        context(
            Map.of(
                "connectionfactory.jms/shop",
                "mem://jndi?jms.clientID=till",
                "queue.orders",
                "shop.orders",
                "topic.news",
                "shop/news"));
    assertEquals("shop/news", ((Topic) names.lookup("news")).getTopicName());
    Queue orders = (Queue) names.lookup("orders");
    assertEquals(orders, names.lookup("dynamicQueues/shop.orders"));
    assertEquals(
        Set.of("jms/shop", "orders", "news"),
        Collections.list(names.list("")).stream()
            .map(NameClassPair::getName)
            .collect(Collectors.toSet()));
    assertTrue(
        Collections.list(names.listBindings("")).stream()
            .anyMatch(binding -> orders.equals(binding.getObject())));
    try (JMSContext context =
        ((ConnectionFactory) names.lookup(new CompositeName("jms/shop"))).createContext()) {
      assertEquals("till", context.getClientID());
      context.createProducer().send(orders, "a");
      assertEquals("a", context.createConsumer(orders).receiveBody(String.class, OnBus.PATIENCE));
    }
    names.close();
  }

  @Test
  void theProviderUrlNamesABrokerOrAFile() throws Exception {
    Context broker = context(Map.of(Context.PROVIDER_URL, "mem://jndi"));
    ((ConnectionFactory) broker.lookup("ConnectionFactory")).createConnection().close();
    Path file = Files.writeString(folder.resolve("jndi.properties"), "queue.orders = filed\r\n");
    assertEquals(
        FerryDestination.of("filed"),
        context(Map.of(Context.PROVIDER_URL, file.toUri().toString())).lookup("orders"));
  }

  private static Object resolve(Reference reference) throws Exception {
    return NamingManager.getObjectInstance(reference, null, null, null);
  }

  @Test
  void aReferenceKeepsAFactorysSettings() throws Exception {
    FerryConnectionFactory original =
        new FerryConnectionFactory("mem://referenced")
            .setOption("client_id", "till")
            .allowClasses("java.net.URI");
    try (JMSContext context =
        ((ConnectionFactory) resolve(original.getReference())).createContext()) {
      assertEquals("till", context.getClientID());
      Queue links = context.createQueue("links");
      context.createProducer().send(links, URI.create("urn:a"));
      assertEquals(
          URI.create("urn:a"),
          context.createConsumer(links).receiveBody(URI.class, OnBus.PATIENCE));
    }
    assertThrows(
        OperationNotSupportedException.class,
        original.setTokenProvider(() -> "token")::getReference);
  }

  @Test
  void aContainerCanWriteAReferenceOfItsOwn() throws Exception {
    Reference written =
        new Reference(
            "jakarta.jms.Topic",
            new StringRefAddr("auth", "Container"),
            "ferrymq.jms.FerryObjectFactory",
            null);
    assertThrows(ConfigurationException.class, () -> resolve(written));
    written.add(new StringRefAddr("topic", "shop/news"));
    assertEquals(FerryDestination.of("topic://shop/news"), resolve(written));
  }

  @Test
  void anUnknownNameListsThoseThatExistAndNothingCanBeBound() throws Exception {
    Context names = context(Map.of("queue.orders", "shop.orders"));
    assertTrue(
        assertThrows(NameNotFoundException.class, () -> names.lookup("odrers"))
            .getMessage()
            .contains("orders"));
    assertThrows(OperationNotSupportedException.class, () -> names.bind("more", "x"));
    assertThrows(OperationNotSupportedException.class, () -> names.unbind("orders"));
  }
}
