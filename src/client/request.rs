//! A request that awaits its reply.

use std::time::Duration;

use super::Producer;
use super::owner::Owner;
use super::state::{Child, State};
use crate::error::Result;
use crate::message::Message;

/// A request in flight. Dropping it gives up, and a reply that comes later is discarded.
pub struct Request {
    pub(crate) owner: Owner,
    index: usize,
}

impl Request {
    /// Waits for the reply, which needs no acknowledging. `None` when `limit` runs out.
    pub fn reply(&self, limit: Option<Duration>) -> Result<Option<Message>> {
        let take = |state: &mut State| state.take_reply(self.index);
        self.owner
            .driver
            .when(self.owner.readiness(), &mut limit.into(), take)
    }
}

impl Producer {
    /// Sends a request and waits for its reply. `None` when `limit` runs out.
    ///
    /// What is sent has `reply_to` set to the client's own inbox, or with a `reply_to_suffix` to a
    /// topic that the client listens on, and has its id as its correlation id unless it has one.
    pub fn request(&self, message: &Message, limit: Option<Duration>) -> Result<Option<Message>> {
        self.start_request(message)?.reply(limit)
    }

    /// Starts a [`Producer::request`] without waiting for anything.
    pub fn start_request(&self, message: &Message) -> Result<Request> {
        message.check_outgoing()?;
        let open = |state: &mut State| state.open_request(self.index, message);
        let (owner, index) = self.owner.open(Child::Request, open)?;
        Ok(Request { owner, index })
    }
}
