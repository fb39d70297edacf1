//! What a broker needs around it: a lock, a clock, a timer, and a way to wake its clients.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::broker::{Broker, PeerId};
use super::{Millis, NEVER};
use crate::amqp::Outbox;
use crate::error::Result;
use crate::net::{Registration, Task, fork_epoch, system_error};

/// The wall clock may be set at any time, so no wait for it is longer than this.
const LONGEST_WAIT: Millis = 10_000;

pub type Notify = Arc<dyn Fn() + Send + Sync>;

pub struct Host {
    pub state: Mutex<State>,
    /// Wakes the store's thread.
    pub store_bell: Condvar,
    timer: Registration,
    epoch: u32,
}

pub struct State {
    pub broker: Broker,
    /// By the peers' keys.
    notifiers: Vec<Option<Notify>>,
    timer_at: Millis,
    /// When the store's thread next looks for work by itself.
    pub store_looks_at: Millis,
}

pub fn wall_clock() -> Millis {
    let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    since_1970.as_secs() * 1000 + u64::from(since_1970.subsec_millis())
}

/// How long to wait for a time on the wall clock.
pub fn wait_until(time: Millis) -> Duration {
    Duration::from_millis(time.saturating_sub(wall_clock()).min(LONGEST_WAIT))
}

pub fn new_broker(on_disk: bool) -> Result<Broker> {
    let mut broker = Broker::new(getrandom::u64().map_err(system_error)?, on_disk);
    broker.set_time(wall_clock());
    Ok(broker)
}

impl State {
    /// Adds a connection. `notify` is called when it has output, once until that is taken.
    pub fn connect(&mut self, outbox: Outbox, user: Option<String>, notify: Notify) -> PeerId {
        let peer = self.broker.connect(outbox, user);
        if self.notifiers.len() <= peer.key {
            self.notifiers.resize(peer.key + 1, None);
        }
        self.notifiers[peer.key] = Some(notify);
        peer
    }
}

impl Host {
    pub fn new(broker: Broker) -> Result<Arc<Self>> {
        let host = Arc::new(Self {
            state: Mutex::new(State {
                broker,
                notifiers: Vec::new(),
                timer_at: NEVER,
                store_looks_at: 0,
            }),
            store_bell: Condvar::new(),
            timer: Registration::reserve()?,
            epoch: fork_epoch(),
        });
        host.timer.assign(Arc::downgrade(&host) as Weak<dyn Task>);
        Ok(host)
    }

    /// Whether this is a forked child's copy, whose locks may be held and whose threads are gone.
    #[inline]
    pub fn is_inherited(&self) -> bool {
        self.epoch != fork_epoch()
    }

    /// Lets `act` work on the broker at the present time, and then sees to what follows from it.
    #[inline]
    pub fn enter<T>(&self, act: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock();
        state.broker.set_time(wall_clock());
        let result = act(&mut state);
        self.leave(state);
        result
    }

    /// Wakes whoever has work, after unlocking so that they do not wake only to wait.
    pub fn leave(&self, mut state: MutexGuard<State>) {
        state.broker.run();
        let mut talking = Vec::new();
        while let Some(peer) = state.broker.next_talking() {
            talking.extend(state.notifiers[peer.key].clone());
        }
        let (deadline, batch_due) = (state.broker.deadline(), state.broker.batch_due());
        let (set_timer, ring_store) = (deadline < state.timer_at, batch_due < state.store_looks_at);
        state.timer_at = state.timer_at.min(deadline);
        state.store_looks_at = state.store_looks_at.min(batch_due);
        drop(state);
        if ring_store {
            self.store_bell.notify_one();
        }
        talking.iter().for_each(|notify| notify());
        if set_timer {
            self.timer.run_by(Instant::now() + wait_until(deadline));
        }
    }

    pub fn disconnect(&self, peer: PeerId) {
        // The notifier may own things that are not to be dropped under the lock.
        self.enter(|state| {
            state.broker.disconnect(peer);
            state.notifiers[peer.key].take()
        });
    }
}

impl Task for Host {
    fn run(&self, _: Instant) -> Option<Instant> {
        self.enter(|state| state.timer_at = NEVER);
        None
    }
}
