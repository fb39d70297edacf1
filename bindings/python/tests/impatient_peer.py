"""A Proton server with an idle timeout of three seconds, which delivers one message."""

from proton import Message
from proton.handlers import MessagingHandler
from proton.reactor import Container


class Peer(MessagingHandler):
    has_sent = False

    def on_start(self, event):
        self.acceptor = event.container.listen("127.0.0.1:0")
        print(f"amqp://127.0.0.1:{self.acceptor._selectable.getsockname()[1]}")

    def on_connection_bound(self, event):
        event.transport.idle_timeout = 3

    def on_link_opening(self, event):
        event.link.source.copy(event.link.remote_source)
        event.link.target.copy(event.link.remote_target)

    def on_sendable(self, event):
        if not self.has_sent:
            self.has_sent = True
            event.sender.send(Message("work"))
        event.sender.drained()

    def on_accepted(self, event):
        print("accepted")

    def on_transport_error(self, event):
        print(event.transport.condition)

    def on_transport_closed(self, event):
        event.container.stop()


Container(Peer()).run()
