//! Closing the connections that make the bus hold too much outside its queues.

use super::{Broker, PeerId};
use crate::amqp::{Condition, condition};

/// A peer that provokes this many bytes of answers without reading them is closed.
const MAX_UNREAD_ANSWERS: usize = 8 << 20;
/// What the links of one connection may take, with their names, selectors and so on.
pub(super) const MAX_LINK_BYTES: usize = 64 << 20;

impl Broker {
    /// Judges a connection whose latest frames have been handled.
    pub fn check_reading(&mut self, id: PeerId) {
        let peer = &self.peers[id];
        let connection = &peer.connection;
        if connection.unsent() > peer.unsent_with_messages + MAX_UNREAD_ANSWERS
            || connection.held_bytes() > MAX_UNREAD_ANSWERS
        {
            self.expel_for(id, "the client does not read what it is sent".into());
        } else if connection.link_bytes() > 2 * MAX_LINK_BYTES {
            self.expel_for(id, "the client keeps links that were refused".into());
        } else if connection.partial_bytes() != peer.partial_bytes {
            self.note_partial_bytes(id, connection.partial_bytes());
            self.limit_partial_bytes();
        }
    }

    pub(super) fn note_partial_bytes(&mut self, id: PeerId, bytes: usize) {
        let peer = &mut self.peers[id];
        self.partial_bytes = self.partial_bytes - peer.partial_bytes + bytes;
        (peer.partial_bytes, peer.partial_changed_at) = (bytes, self.now);
    }

    /// Those that hold more than any one message go first, and then those that have stalled longest.
    fn limit_partial_bytes(&mut self) {
        let largest = self.config.max_message_bytes;
        let limit = self.config.max_arriving_bytes.max(largest);
        while self.partial_bytes as u64 > limit.0 {
            let holders = self.peers.iter().filter(|peer| peer.partial_bytes > 0);
            let Some(worst) = holders
                .min_by_key(|it| (it.partial_bytes as u64 <= largest.0, it.partial_changed_at))
            else {
                return;
            };
            let cause =
                format!("unfinished messages are past the limit of {limit} (max_arriving_bytes)");
            self.expel_for(worst.id, cause);
        }
    }

    #[cold]
    fn expel_for(&mut self, id: PeerId, cause: String) {
        let cause = Condition::new(condition::RESOURCE_LIMIT_EXCEEDED, cause);
        self.expel(id, cause);
    }
}
