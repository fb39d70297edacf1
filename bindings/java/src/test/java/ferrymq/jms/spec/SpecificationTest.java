package ferrymq.jms.spec;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.extension.ExtendWith;

/** Jakarta Messaging 3.1, for any {@link Provider}. The tests know only {@code jakarta.jms}. */
@Tag("specification")
@ExtendWith(QpidDeparts.Check.class)
@SuppressWarnings("ClassCanBeStatic") // JUnit's nested classes are inner ones.
class SpecificationTest {
  @BeforeAll
  static void findBroker() throws Exception {
    Provider.start();
  }

  @AfterAll
  static void everyMethodHasSucceededInSomeTest() throws Exception {
    Provider.stop();
    assertEquals(List.of(), Recorder.neverCalled());
  }

  @Nested
  class Connections extends ConnectionRules {}

  @Nested
  class Headers extends HeaderRules {}

  @Nested
  class Values extends ValueRules {}

  @Nested
  class Bodies extends BodyRules {}

  @Nested
  class Producers extends ProducerRules {}

  @Nested
  class Consumers extends ConsumerRules {}

  @Nested
  class Acknowledgement extends AcknowledgementRules {}

  @Nested
  class Listeners extends ListenerRules {}

  @Nested
  class Subscriptions extends SubscriptionRules {}

  @Nested
  class Domains extends DomainRules {}

  @Nested
  class Contexts extends ContextRules {}

  @Nested
  class ContextProducers extends ContextProducerRules {}

  @Nested
  class Closing extends ClosingRules {}
}
