/**
 * A Jakarta Messaging 3.1 provider, entered through {@link ferrymq.jms.FerryConnectionFactory}.
 *
 * <p>The {@code Ferry} types add what JMS lacks. An exception's error code names the core's status,
 * such as {@code FULL} or {@code IN_DOUBT}.
 */
package ferrymq.jms;
