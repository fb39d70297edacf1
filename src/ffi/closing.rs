//! Closing that holds no thread of the caller's. One thread of ours sees all such closings through.

use std::mem::MaybeUninit;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use slab::Slab;

use super::guard::{contain, ferry_error, ferry_status, guard, required, timeout};
use super::handles::ferry_handle;
use super::lifetime::close;
use super::objects::{Close, Kind, OBJECTS, Object, ObjectDisposal, ObjectUse, new_object};
use crate::client::{Closing, Completion, CompletionQueue, Notice};
use crate::error::{Result, error};
use crate::net::{PerProcess, fork_epoch, system_error};

/// A close that is under way. `ferry_wait` gives its result. Disposing it waits for the close to
/// end, and logs a failure that nobody has asked for; `ferry_dispose_later` does not wait.
pub type ferry_closing = ferry_handle;

/// How often to look whether a disposal that another caller began has ended.
const POLL_PERIOD: Duration = Duration::from_millis(2);
/// The token that tells of a new job.
const NEW_JOB: u64 = u64::MAX;

/// What a `ferry_closing` names.
#[derive(Clone)]
pub(super) struct Ending(Arc<Shared>);

struct Shared {
    news: Mutex<News>,
    ended: Condvar,
    epoch: u32,
}

#[derive(Default)]
struct News {
    result: Option<Result<()>>,
    is_reported: bool,
    watches: Vec<Completion>,
}

impl Ending {
    fn new() -> Self {
        Self(Arc::new(Shared {
            news: Mutex::default(),
            ended: Condvar::new(),
            epoch: fork_epoch(),
        }))
    }

    fn news(&self) -> Result<MutexGuard<'_, News>> {
        match self.0.epoch == fork_epoch() {
            true => Ok(self.0.news.lock()),
            false => Err(error!(Forked, "the close began before a fork")),
        }
    }

    fn publish(&self, result: Result<()>) {
        let mut news = self.0.news.lock();
        news.result = Some(result);
        news.watches.drain(..).for_each(|watch| watch.post());
        self.0.ended.notify_all();
    }

    fn ended(&self, limit: Option<Duration>) -> Result<MutexGuard<'_, News>> {
        let mut news = self.news()?;
        let goes_on = |news: &mut News| news.result.is_none();
        match limit.and_then(|limit| Instant::now().checked_add(limit)) {
            Some(end) => _ = self.0.ended.wait_while_until(&mut news, goes_on, end),
            None => self.0.ended.wait_while(&mut news, goes_on),
        }
        let has_ended = news.result.is_some().then_some(news);
        has_ended.ok_or_else(|| error!(Timeout, "the close has not ended yet"))
    }

    /// Waits for the close to end, and takes nothing.
    pub fn await_end(&self, limit: Option<Duration>) -> Result<()> {
        self.ended(limit).map(drop)
    }

    pub fn result(&self, limit: Option<Duration>) -> Result<()> {
        let mut news = self.ended(limit)?;
        news.is_reported = true;
        news.result.clone().unwrap_or(Ok(()))
    }

    pub fn watch(&self, completion: Completion) -> Result<()> {
        let mut news = self.news()?;
        match news.result {
            Some(_) => completion.post(),
            None => news.watches.push(completion),
        }
        Ok(())
    }

    pub fn unwatch(&self, completion: &Completion) -> Result<()> {
        self.news()?.watches.retain(|watch| watch != completion);
        Ok(())
    }
}

impl Close for Ending {
    fn close(&self, _limit: Option<Duration>) -> Result<()> {
        // One that was inherited through a fork is the parent's to report.
        let unreported = self.ended(None).ok().filter(|news| !news.is_reported);
        unreported
            .and_then(|news| news.result.clone())
            .unwrap_or(Ok(()))
    }
}

impl Object for Ending {
    const KIND: Kind = Kind::Closing;
}

/// The disposal of one handle, with those of its children.
struct Job {
    handle: ferry_handle,
    limit: Option<Duration>,
    /// `None` if another caller was first. The use lets a forked child see that nobody will finish.
    disposal: Option<(ObjectUse, ObjectDisposal)>,
    closing: Option<Closing>,
    children: Vec<Job>,
    result: Result<()>,
}

/// When to look at a job again.
#[derive(Clone, Copy)]
enum Next {
    Done,
    /// When its token is posted, or at this time.
    By(Option<Instant>),
}

impl Job {
    fn begin(handle: ferry_handle, limit: Option<Duration>) -> Self {
        let disposal = OBJECTS.try_begin_disposal(handle);
        let mut job = Self {
            handle,
            limit,
            disposal: disposal.and_then(|disposal| Some((disposal.join().ok()?, disposal))),
            closing: None,
            children: Vec::new(),
            result: Ok(()),
        };
        let begun = job.with_object(|it| it.owner().map(|owner| owner.begin_closing(limit)));
        match begun.flatten().transpose() {
            Ok(closing) => job.closing = closing,
            Err(cause) => job.result = Err(cause),
        }
        job
    }

    fn with_object<R>(&self, call: impl FnOnce(&dyn Close) -> R) -> Option<R> {
        let (_, disposal) = self.disposal.as_ref()?;
        disposal.read(|slot| slot.as_deref().map(call)).ok()?
    }

    fn note(&mut self, result: Option<Result<()>>) {
        self.result = self.result.clone().and(result.unwrap_or(Ok(())));
    }

    /// Does all that needs no wait for a broker or for another caller.
    fn advance(&mut self, completion: &Completion) -> Next {
        if let Some(mut closing) = self.closing.take() {
            let stepped = self.with_object(|object| {
                let owner = object.owner();
                owner.map(|owner| owner.advance_closing(&mut closing, completion))
            });
            match stepped.flatten() {
                Some(None) => return Next::By(self.closing.insert(closing).end),
                ended => self.note(ended.flatten()),
            }
        }
        let children = self.with_object(|object| object.take_children());
        let children = children.into_iter().flatten();
        (self.children).extend(children.map(|child| Self::begin(child, self.limit)));
        while let Some(child) = self.children.last_mut() {
            if let next @ Next::By(_) = child.advance(completion) {
                return next;
            }
            let result = self.children.pop().map(|child| child.result);
            self.note(result);
        }
        if self.disposal.is_none() && OBJECTS.is_being_disposed(self.handle) {
            return Next::By(Some(Instant::now() + POLL_PERIOD));
        }
        self.note(self.with_object(|object| object.close(self.limit)));
        self.disposal = None;
        Next::Done
    }
}

struct Closer {
    queue: CompletionQueue,
    jobs: Sender<(Job, Ending)>,
}

impl Closer {
    fn start() -> Result<Self> {
        let (queue, (jobs, arrivals)) = (CompletionQueue::new()?, channel());
        let thread = std::thread::Builder::new().name("ferrymq-close".into());
        let watched = queue.clone();
        let started = thread.spawn(move || see_through(&watched, &arrivals));
        started.map_err(system_error)?;
        Ok(Self { queue, jobs })
    }
}

impl Drop for Closer {
    fn drop(&mut self) {
        self.queue.close();
    }
}

fn see_through(queue: &CompletionQueue, arrivals: &Receiver<(Job, Ending)>) -> Result<()> {
    let mut jobs: Slab<(Job, Ending, Option<Instant>)> = Slab::new();
    loop {
        let first_due = jobs.iter().filter_map(|(_, (.., due))| *due).min();
        let patience = first_due.map(|due| due.saturating_duration_since(Instant::now()));
        let notices = queue.take(usize::MAX, patience)?;
        let now = Instant::now();
        for notice in notices {
            if let Notice::Ready(token) = notice
                && let Some((.., due)) = jobs.get_mut(token as usize)
            {
                *due = Some(now);
            }
        }
        for (job, ending) in arrivals.try_iter() {
            jobs.insert((job, ending, Some(now)));
        }
        jobs.retain(|key, (job, ending, due)| {
            if due.is_none_or(|due| now < due) {
                return true;
            }
            let (queue, token) = (queue.clone(), key as u64);
            match contain(|| Ok(job.advance(&Completion { queue, token }))) {
                Ok(Next::By(time)) => *due = time,
                ended => {
                    ending.publish(ended.and(job.result.clone()));
                    return false;
                }
            }
            true
        });
    }
}

fn start(h: ferry_handle, limit: Option<Duration>, ending: Ending) -> Result<()> {
    static CLOSER: PerProcess<Closer> = PerProcess::new();
    if Kind::Message.is_kind_of(h) {
        ending.publish(close(h, limit));
        return Ok(());
    }
    let closer = CLOSER.get_or_try_init(Closer::start)?;
    let mut job = Job::begin(h, limit);
    // Closing anything else, such as the last client of a bus on disk, may wait for a disk.
    let is_quick = matches!(
        Kind::of(h),
        Some(Kind::Session | Kind::Producer | Kind::Consumer | Kind::Temporary | Kind::Request)
    );
    let (queue, token) = (closer.queue.clone(), NEW_JOB);
    let completion = Completion { queue, token };
    if is_quick && let Next::Done = job.advance(&completion) {
        ending.publish(job.result);
        return Ok(());
    }
    closer.jobs.send((job, ending)).map_err(system_error)?;
    completion.post();
    Ok(())
}

/// Begins a `ferry_close` and returns at once: `h` counts as disposed, and the close goes on by
/// itself. The caller owns `*out`, which takes `ferry_wait`, `ferry_await` and `ferry_watch`. A close
/// that ran out of time gives `FERRY_TIMEOUT` too, so wait for `FERRY_EVENT_READY` first.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_close_start(
    h: ferry_handle,
    timeout_ms: i64,
    out: Option<&mut MaybeUninit<ferry_closing>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        let out = required(out, "out")?;
        if Kind::Closing.is_kind_of(h) {
            return Err(error!(InvalidArgument, "a closing cannot itself be closed"));
        }
        let ending = Ending::new();
        let handle = new_object(ending.clone())?;
        let started = contain(|| start(h, timeout(timeout_ms), ending.clone()));
        started.unwrap_or_else(|cause| ending.publish(Err(cause)));
        out.write(handle);
        Ok(())
    })
}
