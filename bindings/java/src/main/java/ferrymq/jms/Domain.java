package ferrymq.jms;

import jakarta.jms.JMSException;

/**
 * What a connection or session was made for. Those of JMS 1.0 have only one kind of destination.
 */
enum Domain {
  BOTH,
  QUEUES,
  TOPICS;

  /** Refuses a method that belongs to the other domain. */
  void require(Domain needed) throws JMSException {
    if (this != BOTH && this != needed) {
      throw Failures.illegal(
          this == QUEUES
              ? "a QueueConnection or QueueSession is not for topics"
              : "a TopicConnection or TopicSession is not for queues");
    }
  }
}
