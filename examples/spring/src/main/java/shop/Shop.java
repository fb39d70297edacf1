package shop;

import ferrymq.jms.FerryConnectionFactory;
import jakarta.jms.ConnectionFactory;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.jms.annotation.EnableJms;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.config.DefaultJmsListenerContainerFactory;
import org.springframework.jms.connection.CachingConnectionFactory;
import org.springframework.jms.connection.JmsTransactionManager;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.messaging.handler.annotation.Header;
import org.springframework.transaction.support.TransactionTemplate;

/** Orders become invoices, with Spring's usual classes. Only the factory is ferrymq's. */
@Configuration
@EnableJms
public class Shop {
  @Bean
  ConnectionFactory connectionFactory() {
    return new CachingConnectionFactory(
        new FerryConnectionFactory(System.getProperty("url", "mem://")));
  }

  @Bean
  JmsTransactionManager transactionManager(ConnectionFactory factory) {
    return new JmsTransactionManager(factory);
  }

  @Bean
  JmsTemplate jmsTemplate(ConnectionFactory factory) {
    JmsTemplate template = new JmsTemplate(factory);
    template.setReceiveTimeout(30_000);
    return template;
  }

  @Bean
  DefaultJmsListenerContainerFactory jmsListenerContainerFactory(
      ConnectionFactory factory, JmsTransactionManager transactions) {
    DefaultJmsListenerContainerFactory containers = new DefaultJmsListenerContainerFactory();
    containers.setConnectionFactory(factory);
    containers.setTransactionManager(transactions);
    containers.setErrorHandler(
        failure -> System.out.println("rolled back: " + failure.getCause().getMessage()));
    return containers;
  }

  @Bean
  Billing billing(JmsTemplate jms) {
    return new Billing(jms);
  }

  record Billing(JmsTemplate jms) {
    /** The receive and the send are one transaction, so a failed try leaves no invoice. */
    @JmsListener(destination = "orders")
    void bill(String order, @Header("JMSXDeliveryCount") int delivery) {
      System.out.println("billing " + order + ", delivery " + delivery);
      jms.convertAndSend("invoices", "invoice for " + order + ", from delivery " + delivery);
      if (delivery == 1) {
        throw new IllegalStateException("the ledger is locked");
      }
    }
  }

  public static void main(String[] args) {
    try (var spring = new AnnotationConfigApplicationContext(Shop.class)) {
      JmsTemplate jms = spring.getBean(JmsTemplate.class);
      var transactions = new TransactionTemplate(spring.getBean(JmsTransactionManager.class));
      transactions.executeWithoutResult(
          transaction -> {
            jms.convertAndSend("orders", "soup");
            transaction.setRollbackOnly();
          });
      transactions.executeWithoutResult(transaction -> jms.convertAndSend("orders", "tea"));
      System.out.println(jms.receiveAndConvert("invoices"));

      jms.setReceiveTimeout(JmsTemplate.RECEIVE_TIMEOUT_NO_WAIT);
      System.out.println("other invoices: " + jms.receiveAndConvert("invoices"));
    }
  }
}
