"""The Python peer: python-qpid-proton's event loop, with credit topped up in batches."""

# Proton's own annotations are too narrow for how it is used.
# mypy: disable-error-code="assignment, union-attr"

import sys
from collections.abc import Callable

from proton import Event, Link, Message, int32, symbol, ulong
from proton.handlers import MessagingHandler
from proton.reactor import AtLeastOnce, Container, LinkOption

from workload import REGION, Workload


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
        options = [QueueCapability(), AtLeastOnce()]
        link = create_link(self.connection, queue, options=options)
        link.handler = one_pass = handler(self.work, count, link)
        while not one_pass.closed:
            if not self.container.process():
                sys.exit("the connection was lost")

    def send(self, queue: str, count: int) -> None:
        self.run(self.container.create_sender, Sending, queue, count)

    def receive(self, queue: str, count: int) -> None:
        self.run(self.container.create_receiver, Receiving, queue, count)

    def close(self) -> None:
        self.connection.close()
        while self.container.process():
            pass


def main() -> None:
    work = Workload()
    client = Client(work)
    work.run(client.send, client.receive)
    client.close()


if __name__ == "__main__":
    main()
