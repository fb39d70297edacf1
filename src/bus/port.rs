//! A connection to a bus in this process, over which frames pass as values.

use super::Bus;
use super::broker::PeerId;
use super::host::Notify;
use crate::amqp::{FrameBatch, Outbox};
use crate::error::{Result, error};

/// A client's end of a connection to a [`Bus`]. Dropping it is losing the connection.
pub struct Port {
    bus: Bus,
    peer: Result<PeerId>,
}

impl Port {
    pub(super) fn new(bus: Bus, notify: Notify) -> Self {
        let outbox = Outbox::Values(FrameBatch::default());
        let peer = bus
            .host()
            .map(|host| host.enter(|state| state.connect(outbox, None, notify)));
        Self { bus, peer }
    }

    /// Gives the bus all of `outgoing`, and swaps what the bus has for this client into the empty
    /// `incoming`. An error means that the connection is over and all its frames have been taken.
    pub fn exchange(&mut self, outgoing: &mut FrameBatch, incoming: &mut FrameBatch) -> Result<()> {
        let (host, peer) = (self.bus.host()?, self.peer.clone()?);
        let ending = host.enter(|state| {
            let broker = &mut state.broker;
            for (channel, frame, payload) in outgoing.iter() {
                broker.handle(peer, channel, frame, payload);
            }
            broker.run();
            broker.take_output(peer, |outbox| {
                if let Outbox::Values(frames) = outbox {
                    std::mem::swap(frames, incoming);
                }
            });
            let over = incoming.is_empty() && broker.connection(peer).is_closed();
            let closed = || error!(Connection, "the connection is closed");
            over.then(|| broker.expulsion(peer).unwrap_or_else(closed))
        });
        outgoing.clear();
        ending.map_or(Ok(()), Err)
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        if let (Ok(host), Ok(peer)) = (self.bus.host(), &self.peer) {
            host.disconnect(*peer);
        }
    }
}
