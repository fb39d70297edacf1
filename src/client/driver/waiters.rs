//! A client's waiters, kept so that a frame costs nothing for those that it does not concern.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Condvar;

use crate::client::completion::Completion;
use crate::client::state::{Child, State, Want};
use crate::net::Bell;

pub enum Wake {
    Bell,
    Thread(Arc<Condvar>),
    Queue(Completion),
}

struct Waiter {
    id: u64,
    want: Want,
    wake: Wake,
}

/// Where a waiter is, for removing it.
#[derive(Clone, Copy)]
pub struct Place {
    concern: Option<Child>,
    id: u64,
}

/// Each line is in the order of arrival.
#[derive(Default)]
pub struct Waiters {
    /// By kind of child, and index: those that need a look only when it has been stirred.
    lines: [Vec<VecDeque<Waiter>>; 4],
    others: VecDeque<Waiter>,
    /// Where some were left asleep, since there was enough only for those before them.
    rationed: Vec<Child>,
    count: usize,
    last_id: u64,
}

impl Waiters {
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Whether [`Waiters::wake`] must be called again soon, in case those woken take nothing.
    pub fn are_rationed(&self) -> bool {
        !self.rationed.is_empty()
    }

    fn line(&mut self, concern: Option<Child>) -> &mut VecDeque<Waiter> {
        let (lines, index) = match concern {
            None => return &mut self.others,
            Some(Child::Session(index)) => (&mut self.lines[0], index),
            Some(Child::Producer(index)) => (&mut self.lines[1], index),
            Some(Child::Consumer(index)) => (&mut self.lines[2], index),
            Some(Child::Request(index)) => (&mut self.lines[3], index),
        };
        if lines.len() <= index {
            lines.resize_with(index + 1, VecDeque::new);
        }
        &mut lines[index]
    }

    pub fn add(&mut self, state: &State, want: Want, wake: Wake) -> Place {
        self.last_id += 1;
        self.count += 1;
        let (concern, id) = (state.sole_concern(want), self.last_id);
        self.line(concern).push_back(Waiter { id, want, wake });
        Place { concern, id }
    }

    /// Removes a waiter, unless it has been woken.
    pub fn remove(&mut self, place: Place) {
        let line = self.line(place.concern);
        if let Ok(position) = line.binary_search_by_key(&place.id, |waiter| waiter.id) {
            line.remove(position);
            self.count -= 1;
        }
    }

    pub fn withdraw(&mut self, completion: &Completion) {
        for line in self.lines.iter_mut().flatten().chain([&mut self.others]) {
            self.count -= line.len();
            line.retain(|waiter| !matches!(&waiter.wake, Wake::Queue(old) if old == completion));
            self.count += line.len();
        }
    }

    /// Wakes and removes those whose want is met, and pursues the wants of the rest.
    pub fn wake(&mut self, state: &mut State, bell: &Bell) {
        state.stirred.append(&mut self.rationed);
        if self.is_empty() {
            return state.stirred.clear();
        }
        self.count -= wake_line(&mut self.others, None, state, bell);
        state.stirred.sort_unstable();
        state.stirred.dedup();
        while let Some(child) = state.stirred.pop() {
            let line = self.line(Some(child));
            if line.is_empty() {
                continue;
            }
            let is_polled = |waiter: &Waiter| matches!(waiter.wake, Wake::Bell);
            if state.is_in_respite(child) && !line.front().is_some_and(is_polled) {
                self.rationed.push(child);
                continue;
            }
            let ration = state.ration(child);
            let woken = wake_line(line, ration, state, bell);
            if ration == Some(woken) && !line.is_empty() {
                self.rationed.push(child);
            }
            self.count -= woken;
        }
    }
}

/// Wakes up to `most`, and says how many.
fn wake_line(
    line: &mut VecDeque<Waiter>,
    most: Option<usize>,
    state: &mut State,
    bell: &Bell,
) -> usize {
    let mut woken = 0;
    line.retain(|waiter| {
        if most == Some(woken) {
            return true;
        }
        if !state.is_met(waiter.want) {
            state.pursue(waiter.want);
            return true;
        }
        match &waiter.wake {
            Wake::Bell => bell.ring(),
            Wake::Thread(condition) => _ = condition.notify_one(),
            Wake::Queue(completion) => completion.post(),
        }
        woken += 1;
        false
    });
    woken
}
