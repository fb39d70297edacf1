//! A dispatcher's reply or dead letter, while it is being sent.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::consumer::ferry_consumer;
use super::handles::ferry_handle;
use super::message::ferry_message;
use super::objects::{Close, Kind, MessageSlot, Object, new_object, with_message, with_object};
use super::settle::settle;
use crate::Consumer;
use crate::client::Completion;
use crate::error::{Result, error};
use crate::mediation::{Answer, Ending, Progress, Response};

/// A dispatcher's reply or dead letter that is under way. `ferry_wait` sees it through, and then
/// settles the message that it answers; after an error, that should be tried again. Disposing it
/// withdraws what has not left the client, but wakes no call that waits on it.
pub type ferry_answer = ferry_handle;

struct Answering {
    answer: Mutex<Answer>,
    consumer: ferry_consumer,
    /// The message to settle at the end; 0 if the caller does that.
    request: Mutex<ferry_message>,
}

impl Close for Answering {}

impl Object for Answering {
    const KIND: Kind = Kind::Answer;
}

/// Starts to answer the message in `slot`, whose handle is `request`, or 0 if it has none.
pub(crate) fn start(
    slot: &MessageSlot,
    request: ferry_message,
    response: Response,
) -> Result<ferry_answer> {
    if slot.consumer == 0 {
        return Err(error!(
            IllegalState,
            "only a received message can be answered, and not its clone"
        ));
    }
    let answer = with_object(slot.consumer, |consumer: &Consumer| {
        Answer::start(
            consumer,
            slot.message.clone(),
            slot.awaits_settlement,
            response,
        )
    })?;
    new_object(Answering {
        answer: Mutex::new(answer),
        consumer: slot.consumer,
        request: Mutex::new(request),
    })
}

fn advance(a: ferry_answer) -> Result<Progress> {
    with_object(a, |it: &Answering| {
        with_object(it.consumer, |consumer: &Consumer| {
            Ok(it.answer.lock().advance(consumer))
        })
    })
}

/// Sees it through. The inner result is its own, and tells how its message is to be settled.
pub(crate) fn await_end(a: ferry_answer, limit: Option<Duration>) -> Result<Result<Ending>> {
    let end = limit.and_then(|limit| Instant::now().checked_add(limit));
    loop {
        match advance(a)? {
            Progress::Ended(ending) => return Ok(ending),
            Progress::Awaits(producer, want) => {
                let left = end.map(|end| end.saturating_duration_since(Instant::now()));
                producer.owner.await_want(want, left)?;
            }
        }
    }
}

pub(super) fn wait(a: ferry_answer, limit: Option<Duration>) -> Result<()> {
    let ending = await_end(a, limit)??;
    match with_object(a, |it: &Answering| {
        Ok(std::mem::take(&mut *it.request.lock()))
    })? {
        0 => Ok(()),
        request => with_message(request, |slot| settle(slot, ending.verdict())),
    }
}

/// Posts `completion` when it can take another step, or has ended.
pub(super) fn watch(a: ferry_answer, completion: Completion) -> Result<()> {
    match advance(a)? {
        Progress::Awaits(producer, want) => producer.owner.watch(want, completion)?,
        Progress::Ended(_) => completion.post(),
    }
    Ok(())
}

/// The consumer whose message it answers.
pub(super) fn consumer(a: ferry_answer) -> Result<ferry_consumer> {
    with_object(a, |it: &Answering| Ok(it.consumer))
}
