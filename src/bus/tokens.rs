//! Remembers which sends are stored, so that a resend is stored once.
//!
//! Each client's tokens are kept as exact runs of counters. Past a limit the oldest are forgotten,
//! which can let a duplicate in but never turns a new message away.
//!
//! Refused sends are remembered too. If the refusal is lost, the resend must not be taken after its
//! producer's later messages.

use std::collections::{BTreeMap, VecDeque};
use std::ops::RangeInclusive;

use bytes::{Buf, BufMut};

use super::batch::Batch;
use crate::error::{Result, error};

/// The store's log of tokens, which sorts after every page.
pub const LOG: u64 = u64::MAX;
const MAX_CLIENTS: usize = 4096;
const MAX_RUNS_PER_CLIENT: usize = 4096;
const MAX_RUNS: usize = 262_144;
/// A run in the log: the client, the first counter and the last.
const RUN_BYTES: usize = 24;
/// How far the log may outgrow twice what it stands for.
const SPARE_RUNS: usize = 1024;

/// Names one send call of one client.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token {
    client: u64,
    counter: u64,
}

impl Token {
    #[inline]
    pub fn from_tag(mut tag: &[u8]) -> Option<Self> {
        (tag.len() == 16).then(|| Self {
            client: tag.get_u64(),
            counter: tag.get_u64(),
        })
    }

    /// What stands for its refusal, in the same sets and the same log.
    #[inline]
    fn refusal(self) -> Self {
        let client = !self.client;
        Self { client, ..self }
    }
}

#[derive(Debug, Default)]
struct Client {
    /// First and last counters, sorted and apart.
    runs: VecDeque<(u64, u64)>,
    last_used: u64,
}

/// A bounded set of tokens.
#[derive(Debug, Default)]
pub struct TokenSet {
    clients: BTreeMap<u64, Client>,
    runs: usize,
    uses: u64,
}

impl TokenSet {
    #[inline]
    pub fn contains(&self, Token { client, counter }: Token) -> bool {
        self.clients
            .get(&client)
            .is_some_and(|Client { runs, .. }| {
                runs.back().is_some_and(|&(_, last)| counter <= last)
                    && runs[runs.partition_point(|&(_, last)| last < counter)].0 <= counter
            })
    }

    #[inline]
    pub fn insert(&mut self, token: Token) {
        self.insert_run(token.client, token.counter..=token.counter);
    }

    #[inline]
    fn insert_run(&mut self, client: u64, run: RangeInclusive<u64>) {
        let (mut first, mut last) = run.into_inner();
        let client = self.clients.entry(client).or_default();
        self.uses += 1;
        client.last_used = self.uses;
        let runs = &mut client.runs;
        if let Some(newest) = runs
            .back_mut()
            .filter(|run| run.1.checked_add(1) == Some(first))
        {
            newest.1 = last;
            return;
        }
        self.runs -= runs.len();
        let at = runs.partition_point(|run| run.1.saturating_add(1) < first);
        while let Some(&run) = runs.get(at).filter(|run| run.0 <= last.saturating_add(1)) {
            (first, last) = (first.min(run.0), last.max(run.1));
            runs.remove(at);
        }
        runs.insert(at, (first, last));
        if runs.len() > MAX_RUNS_PER_CLIENT {
            runs.pop_front();
        }
        self.runs += runs.len();
        if self.clients.len() > MAX_CLIENTS || self.runs > MAX_RUNS {
            self.forget_idle_clients();
        }
    }

    /// Forgets the quarter of the clients that has been quiet longest.
    #[cold]
    fn forget_idle_clients(&mut self) {
        let mut ages: Vec<u64> = self
            .clients
            .values()
            .map(|client| client.last_used)
            .collect();
        let quarter = ages.len() / 4;
        let cutoff = *ages.select_nth_unstable(quarter).1;
        self.clients.retain(|_, client| client.last_used > cutoff);
        self.runs = self.clients.values().map(|client| client.runs.len()).sum();
    }

    /// Every run, the quietest client's first.
    fn runs(&self) -> impl Iterator<Item = (u64, RangeInclusive<u64>)> {
        let mut clients: Vec<_> = self.clients.iter().collect();
        clients.sort_unstable_by_key(|(_, client)| client.last_used);
        clients.into_iter().flat_map(|(&id, client)| {
            client
                .runs
                .iter()
                .map(move |&(first, last)| (id, first..=last))
        })
    }

    fn absorb(&mut self, other: &Self) {
        other
            .runs()
            .for_each(|(client, run)| self.insert_run(client, run));
    }
}

/// The tokens of the messages that the bus has taken, by how far each has got.
#[derive(Debug, Default)]
pub struct Tokens {
    /// Those that a restart forgets, along with their messages.
    transient: TokenSet,
    stored: TokenSet,
    writing: Pending,
    waiting: Pending,
    /// They are logged with the next messages, which could otherwise be overtaken after a restart.
    unlogged_refusals: TokenSet,
    writing_refusals: TokenSet,
    logged_runs: usize,
    /// What `logged_runs` will be if the batch is stored.
    logging_runs: usize,
}

#[derive(Debug, Default)]
struct Pending {
    transient: TokenSet,
    persistent: TokenSet,
}

impl Tokens {
    /// Whether the message is queued for certain.
    #[inline]
    pub fn is_taken(&self, token: Token) -> bool {
        self.transient.contains(token) || self.stored.contains(token)
    }

    /// Whether the message is queued, unless the store refuses it.
    #[inline]
    pub fn is_pending(&self, token: Token) -> bool {
        [&self.waiting, &self.writing]
            .iter()
            .any(|set| set.persistent.contains(token) || set.transient.contains(token))
    }

    #[inline]
    pub fn is_refused(&self, token: Token) -> bool {
        self.is_taken(token.refusal())
    }

    #[cold]
    pub fn refuse(&mut self, token: Token) {
        self.transient.insert(token.refusal());
        self.unlogged_refusals.insert(token.refusal());
    }

    /// Notes a message that is queued without waiting for the store.
    #[inline]
    pub fn take(&mut self, token: Token) {
        self.transient.insert(token);
    }

    /// Notes a message that stands or falls with the next batch.
    #[inline]
    pub fn take_with_batch(&mut self, token: Token, persistent: bool) {
        let Pending {
            transient,
            persistent: durable,
        } = &mut self.waiting;
        if persistent { durable } else { transient }.insert(token);
    }

    pub fn write_changes(&mut self, batch: &mut Batch) {
        self.writing = std::mem::take(&mut self.waiting);
        self.logging_runs = self.logged_runs;
        if batch.adds_messages {
            self.writing_refusals = std::mem::take(&mut self.unlogged_refusals);
        }
        if self.writing.persistent.runs + self.writing_refusals.runs == 0 {
            return;
        }
        let mut out = Vec::new();
        let mut write = |set: &TokenSet| {
            for (client, run) in set.runs() {
                [client, *run.start(), *run.end()]
                    .into_iter()
                    .for_each(|n| out.put_u64(n));
            }
        };
        if self.logged_runs > 2 * self.stored.runs + SPARE_RUNS {
            batch.clears.push(LOG);
            self.logging_runs = 0;
            write(&self.stored);
        }
        write(&self.writing.persistent);
        write(&self.writing_refusals);
        self.logging_runs += out.len() / RUN_BYTES;
        batch.append(LOG, vec![out.into()]);
    }

    /// A refusal also fails the sends that were waiting for the batch after it.
    pub fn written(&mut self, stored: bool) {
        let written = std::mem::take(&mut self.writing);
        let refusals = std::mem::take(&mut self.writing_refusals);
        if stored {
            self.stored.absorb(&written.persistent);
            self.stored.absorb(&refusals);
            self.transient.absorb(&written.transient);
            self.logged_runs = self.logging_runs;
        } else {
            self.unlogged_refusals.absorb(&refusals);
            for failed in [written, std::mem::take(&mut self.waiting)] {
                for (client, run) in failed.persistent.runs().chain(failed.transient.runs()) {
                    run.for_each(|counter| self.refuse(Token { client, counter }));
                }
            }
        }
    }

    pub fn recover(&mut self, log: &[u8]) -> Result<()> {
        for mut run in log.chunks(RUN_BYTES) {
            if run.len() < RUN_BYTES {
                return Err(error!(Storage, "the log of send tokens is cut short"));
            }
            let (client, counters) = (run.get_u64(), run.get_u64()..=run.get_u64());
            if counters.is_empty() {
                return Err(error!(Storage, "the log of send tokens is damaged"));
            }
            self.stored.insert_run(client, counters);
            self.logged_runs += 1;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn the_set_is_exact(added in prop::collection::vec((0..2_u64, 0..40_u64), 0..80)) {
            let token = |(client, n)| Token { client, counter: u64::MAX - n };
            let mut set = TokenSet::default();
            added.iter().for_each(|&pair| set.insert(token(pair)));
            let model: HashSet<_> = added.into_iter().collect();
            for pair in (0..2).flat_map(|client| (0..41).map(move |n| (client, n))) {
                prop_assert_eq!(set.contains(token(pair)), model.contains(&pair));
            }
        }
    }

    #[test]
    fn nothing_is_forgotten_within_the_limits_and_nothing_grows_past_them() {
        let filled = |clients: u64, runs: u64| {
            let mut set = TokenSet::default();
            for client in 0..clients {
                (0..runs).for_each(|n| set.insert_run(client, 2 * n..=2 * n));
            }
            set
        };
        assert_eq!(filled(4096, 64).runs, 262_144);
        assert_eq!(filled(1, 4096).runs, 4096);
        assert!((190_000..=262_144).contains(&filled(1000, 1000).runs));
    }

    #[test]
    fn the_oldest_tokens_are_forgotten_first() {
        let mut set = TokenSet::default();
        for n in 0..10_000 {
            set.insert(Token {
                client: 0,
                counter: 2 * n,
            });
            set.insert(Token {
                client: n + 1,
                counter: 0,
            });
        }
        assert!(set.clients.len() <= MAX_CLIENTS && set.runs <= MAX_CLIENTS + MAX_RUNS_PER_CLIENT);
        let has = |client, counter| set.contains(Token { client, counter });
        assert!(has(0, 19_998) && has(10_000, 0));
        assert!(!has(0, 0) && !has(1, 0) && !has(0, 19_997));
    }
}
