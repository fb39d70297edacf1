"""The Python peer: python-qpid-proton's event loop, with credit topped up in batches."""

# Proton's own annotations are too narrow for how it is used.
# mypy: disable-error-code="assignment, union-attr"

import sys
from collections.abc import Callable

from proton import Event, Link, Message, int32, symbol, ulong
from proton.handlers import MessagingHandler
from proton.reactor import AtLeastOnce, Container, LinkOption

from workload import REGION, Workload, properties_of


class QueueCapability(LinkOption):
    def apply(self, link: Link) -> None:
        node = link.target if link.is_sender else link.source
        node.capabilities.put_symbol(symbol("queue"))


class Pass(MessagingHandler):
    def __init__(self, work: Workload, count: int) -> None:
        # The built-in prefetch would add a handler call and a flow frame to every message.
        super().__init__(prefetch=0)
        self.work = work
        self.count = count
        self.settled = 0
        self.closed = False

    def on_link_closed(self, event: Event) -> None:
        self.closed = True

    def on_link_error(self, event: Event) -> None:
        sys.exit(f"the link failed: {event.link.remote_condition}")


class Sending(Pass):
    def __init__(self, work: Workload, count: int, link: Link) -> None:
        super().__init__(work, count)
        self.link = link
        self.sent = 0
        self.message = Message(durable=True, inferred=True)

    def fill_window(self) -> None:
        link, message, work = self.link, self.message, self.work
        # Sending in bursts lets one write and one turn of the loop serve many messages.
        if self.sent - self.settled > work.window // 2:
            return
        end = min(self.count, self.settled + work.window, self.sent + link.credit)
        for sequence in range(self.sent, end):
            message.id = ulong(sequence + 1)
            message.properties = {
                "region": REGION,
                "sequence": int32(sequence),
                "urgent": sequence % 2 == 0,
            }
            message.body = work.body
            link.send(message)
        self.sent = max(self.sent, end)

    def on_sendable(self, event: Event) -> None:
        self.fill_window()

    def on_accepted(self, event: Event) -> None:
        self.settled += 1
        if self.settled == self.count:
            self.link.close()
        elif self.sent - self.settled == self.work.window // 2:
            self.fill_window()

    def on_rejected(self, event: Event) -> None:
        sys.exit("a message was not accepted")

    on_released = on_rejected


class Receiving(Pass):
    def __init__(self, work: Workload, count: int, link: Link) -> None:
        super().__init__(work, count)
        self.link = link
        self.last_id = None
        self.top_up = max(1, work.window // 2)
        link.flow(work.window)

    def on_message(self, event: Event) -> None:
        message, sequence = event.message, self.settled
        message_id, properties = message.id, message.properties
        if (
            message_id is None
            or message_id == self.last_id
            or properties["region"] != REGION
            or properties["sequence"] != sequence
            or properties["urgent"] != (sequence % 2 == 0)
            or message.body != self.work.body
        ):
            sys.exit(f"message {sequence} is missing or has changed")
        self.last_id = message_id
        # MessagingHandler accepts the message when this method returns.
        self.settled += 1
        if self.settled == self.count:
            self.link.close()
        elif self.settled % self.top_up == 0:
            self.link.flow(self.top_up)


class Echoing(Pass):
    """Handles both links. Each trip starts in the handler that ends the last."""

    def __init__(self, work: Workload, sender: Link, receiver: Link) -> None:
        super().__init__(work, work.warmup + work.count)
        self.sender, self.receiver = sender, receiver
        self.message = Message(durable=True, inferred=True)
        self.trips = work.trips()
        self.start_trip()

    def start_trip(self) -> None:
        sequence = next(self.trips, None)
        if sequence is None:
            self.receiver.close()
            return
        top_up = self.work.window // 2
        if sequence % top_up == 0:
            self.receiver.flow(top_up)
        self.message.id = ulong(sequence + 1)
        self.message.properties = properties_of(sequence)
        self.message.body = self.work.body
        self.sender.send(self.message)

    def on_message(self, event: Event) -> None:
        self.work.verify(self.settled, event.message)
        self.settled += 1
        self.start_trip()


class Client:
    def __init__(self, work: Workload) -> None:
        self.work = work
        self.container = Container()
        self.container.start()
        self.connection = self.container.connect(
            work.url, reconnect=False, allowed_mechs="ANONYMOUS", max_frame_size=1 << 20
        )

    def run(
        self,
        create_link: Callable[..., Link],
        handler: type[Sending | Receiving],
        queue: str,
        count: int,
    ) -> None:
        link = self.open(create_link, queue)
        link.handler = one_pass = handler(self.work, count, link)
        self.finish(one_pass)

    def open(self, create_link: Callable[..., Link], queue: str, name: str | None = None) -> Link:
        options = [QueueCapability(), AtLeastOnce()]
        return create_link(self.connection, queue, name=name, options=options)

    def finish(self, one_pass: Pass) -> None:
        while not one_pass.closed:
            if not self.container.process():
                sys.exit("the connection was lost")

    def send(self, queue: str, count: int) -> None:
        self.run(self.container.create_sender, Sending, queue, count)

    def receive(self, queue: str, count: int) -> None:
        self.run(self.container.create_receiver, Receiving, queue, count)

    def echo(self) -> None:
        sender = self.open(self.container.create_sender, self.work.queue, "there")
        receiver = self.open(self.container.create_receiver, self.work.queue, "back")
        sender.handler = receiver.handler = one_pass = Echoing(self.work, sender, receiver)
        self.finish(one_pass)

    def close(self) -> None:
        self.connection.close()
        while self.container.process():
            pass


def main() -> None:
    work = Workload()
    client = Client(work)
    if work.direction == "echo":
        client.echo()
    else:
        work.run(client.send, client.receive)
    client.close()


if __name__ == "__main__":
    main()
