//! Reading counters. They are plain numbers under the client's lock, and what can be worked out
//! when it is asked for is not counted at all.

use super::consumer::ConsumerState;
use super::producer::ProducerState;
use super::{Child, Phase, State};
use crate::client::Counter::*;
use crate::client::Counters;
use crate::error::{Result, error};

impl ProducerState {
    pub fn counters(&self) -> Counters {
        let mut counters = self.counted;
        let unconfirmed = self.window.iter().filter(|pending| !pending.is_done);
        counters[Sent] = self.next_sequence() - 1;
        counters[Unconfirmed] = unconfirmed.count() as u64;
        counters[Confirmed] = counters[Sent] - counters[Unconfirmed] - counters[Failed];
        counters
    }
}

impl ConsumerState {
    pub fn counters(&self) -> Counters {
        let mut counters = self.counted;
        counters[Received] = self.last_delivery;
        counters[Unacknowledged] = self.unsettled.len() as u64 + self.in_transaction;
        counters[Prefetched] = self.prefetched.len() as u64;
        counters
    }
}

impl State {
    /// The counters of a producer or consumer, or without one those of the client.
    pub fn counters(&self, child: Option<Child>) -> Result<Counters> {
        match child {
            Some(Child::Producer(index)) => Ok(self.producers[index].counters()),
            Some(Child::Consumer(index)) => Ok(self.consumers[index].counters()),
            Some(_) => Err(error!(
                InvalidArgument,
                "only a client, a producer or a consumer has counters"
            )),
            None => {
                let mut totals = self.counted;
                (self.producers.iter()).for_each(|(_, it)| totals += it.counters());
                (self.consumers.iter()).for_each(|(_, it)| totals += it.counters());
                totals[Connected] = (self.phase == Phase::Open).into();
                Ok(totals)
            }
        }
    }
}
