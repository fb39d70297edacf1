package ferrymq.jms;

import jakarta.jms.ConnectionMetaData;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import java.util.Objects;

/** What the provider says of itself. Its version is in the jar's manifest. */
final class MetaData implements ConnectionMetaData {
  @Override
  public String getJMSVersion() {
    return "3.1";
  }

  @Override
  public int getJMSMajorVersion() {
    return 3;
  }

  @Override
  public int getJMSMinorVersion() {
    return 1;
  }

  @Override
  public String getJMSProviderName() {
    return "ferrymq";
  }

  @Override
  public String getProviderVersion() {
    return Objects.requireNonNullElse(getClass().getPackage().getImplementationVersion(), "0.0");
  }

  @Override
  public int getProviderMajorVersion() {
    return Integer.parseInt(getProviderVersion().split("\\.", -1)[0]);
  }

  @Override
  public int getProviderMinorVersion() {
    return Integer.parseInt(getProviderVersion().split("\\.", -1)[1]);
  }

  @Override
  public Enumeration<String> getJMSXPropertyNames() {
    return Collections.enumeration(
        List.of("JMSXUserID", "JMSXGroupID", "JMSXGroupSeq", "JMSXDeliveryCount"));
  }
}
