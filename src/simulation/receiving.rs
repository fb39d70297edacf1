//! Programs that receive: in each acknowledgement mode, and in transactions that also send.
//!
//! In the storm they dawdle, fail and roll back. After it they settle each message at once and wait
//! without limit, so that nothing that they do can get a stalled link going again.

use super::api::options;
use super::model::Delivery;
use super::plan::TOPIC;
use super::run::Phase;
use super::sending::Producer;
use super::shift::Shift;
use super::world::{below, count, note, now, one_in, pick, up_to};
use crate::client::parts::{Child, ReceiveOptions, Report, SendOptions, State, Verdict};
use crate::error::{ErrorKind, Result};
use crate::message::Message;

struct Consumer {
    index: usize,
    place: usize,
}

struct Held {
    message: Message,
    delivery: Delivery,
    /// How many connections had been lost before it came.
    losses: u32,
}

impl Consumer {
    async fn open(shift: &mut Shift<'_>, session: usize, place: usize) -> Result<Self> {
        let (machine, from) = (shift.machine, shift.machine.scene.plan.places[place]);
        let mut settings = from.options();
        settings.push(("prefetch", pick(&["0", "1", "3", "1000"])));
        settings.push(("prefetch_bytes", pick(&["1000", "16MiB", "16MiB"])));
        let from = from.destination;
        note!(shift.name, "opens a consumer of {from} with {settings:?}");
        let index = machine.consumer(session, from, &options(&settings)).await?;
        shift.open.push(Child::Consumer(index));
        Ok(Self { index, place })
    }

    async fn receive(&self, shift: &Shift<'_>, transaction: Option<usize>) -> Result<Option<Held>> {
        let (machine, is_stormy) = (shift.machine, shift.is_stormy());
        let options = ReceiveOptions {
            transaction,
            until_empty: is_stormy && one_in(8),
            ..ReceiveOptions::default()
        };
        let until = match is_stormy {
            true => now() + 1 + below(machine.scene.plan.storm / 2),
            false => shift.ends_at,
        };
        let is_ending = || shift.phase() == Phase::Ending;
        let message = match machine.receive(self.index, options, until, is_ending).await {
            Ok(Some(message)) => message,
            Err(cause) if cause.kind() != ErrorKind::Empty => return Err(cause),
            _ => {
                machine.sleep(up_to(machine.scene.plan.storm / 2)).await;
                return Ok(None);
            }
        };
        let driver = machine.driver();
        let (id, count) = (message.property("id")?, message.redelivery_count()?);
        note!(
            shift.name,
            "receives message {id:?}, after {count} failures"
        );
        let delivery = (machine.model()).receive(self.place, &message, driver.is_forsaken());
        Ok(Some(Held {
            message,
            delivery,
            losses: driver.losses,
        }))
    }

    fn settle(&self, shift: &Shift, held: &Held, verdict: Verdict) -> Result<()> {
        note!(shift.name, "{verdict:?} of message {}", held.delivery.id);
        let settle = |state: &mut State| state.settle(self.index, &held.message, verdict);
        match verdict {
            Verdict::Ack => shift.machine.quickly(settle).map(drop),
            _ => shift.machine.change(settle).map(drop),
        }
    }
}

fn note_acknowledged(shift: &mut Shift, held: &Held) {
    shift.machine.model().acknowledge(held.delivery);
    (shift.claims.acknowledged).push((held.delivery, held.losses));
}

/// Receives outside transactions.
pub async fn receive(shift: &mut Shift<'_>, place: usize) -> Result<()> {
    let mode = pick(&["explicit", "explicit", "client", "auto", "duplicates_ok"]);
    let (machine, session) = (shift.machine, shift.session(mode).await?);
    let consumer = Consumer::open(shift, session, place).await?;
    let may_reject = machine.scene.plan.places[place].destination != TOPIC;
    let mut hand: Vec<Held> = Vec::new();
    while !shift.is_over() {
        let is_stormy = shift.is_stormy();
        if hand.is_empty() || is_stormy && one_in(2) {
            match consumer.receive(shift, None).await? {
                Some(held) if matches!(mode, "explicit" | "client") => hand.push(held),
                Some(held) => note_acknowledged(shift, &held),
                None => {}
            }
            shift.work().await;
            continue;
        }
        let any = below(hand.len() as u64) as usize;
        match below(12) {
            0 | 1 if is_stormy => consumer.settle(shift, &hand.remove(any), Verdict::Nack)?,
            2 if is_stormy && may_reject => {
                let held = hand.remove(any);
                machine.model().reject(held.delivery);
                consumer.settle(shift, &held, Verdict::Reject("by chance"))?;
            }
            3 if is_stormy => {
                note!(shift.name, "recovers");
                machine.change(|state| state.recover(Child::Session(session)))?;
                let losses = machine.driver().losses;
                for held in hand.drain(..).filter(|held| held.losses == losses) {
                    machine.model().hand_back(held.delivery);
                }
            }
            _ if mode == "client" => {
                consumer.settle(shift, hand.last().unwrap(), Verdict::Ack)?;
                (hand.drain(..)).for_each(|held| note_acknowledged(shift, &held));
            }
            _ => {
                let held = hand.remove(any);
                consumer.settle(shift, &held, Verdict::Ack)?;
                note_acknowledged(shift, &held);
            }
        }
    }
    shift.claims.unsettled = hand.iter().map(|held| held.delivery).collect();
    Ok(())
}

/// Receives in transactions, and sends a message `to` somewhere for each that it receives. They
/// are a transacted session's, or else scoped ones, each on a session of its own.
pub async fn transact(shift: &mut Shift<'_>, place: usize, to: Option<&'static str>) -> Result<()> {
    let (machine, is_scoped) = (shift.machine, one_in(2));
    let home = (shift.session(if is_scoped { "explicit" } else { "transacted" })).await?;
    let consumer = Consumer::open(shift, home, place).await?;
    let producer = match to {
        Some(to) => Some(Producer::open(shift, home, to).await?),
        None => None,
    };
    while !shift.is_over() {
        let session = match is_scoped {
            true => shift.session("transacted").await?,
            false => home,
        };
        let (unit, scope) = (machine.model().new_unit(), is_scoped.then_some(session));
        let worked = work(shift, unit, scope, &consumer, producer.as_ref()).await;
        if worked
            .as_ref()
            .is_err_and(|it| it.kind() != ErrorKind::RolledBack)
        {
            return worked;
        }
        if shift.is_over() && one_in(2) {
            note!(shift.name, "leaves its transaction open");
            break;
        }
        // A commit after a failure must roll back.
        let commits = !(shift.is_stormy() && one_in(4));
        end(shift, session, unit, commits).await?;
        if is_scoped {
            machine.close(shift.open.pop().unwrap()).await?;
        }
    }
    Ok(())
}

async fn work(
    shift: &Shift<'_>,
    unit: usize,
    transaction: Option<usize>,
    consumer: &Consumer,
    producer: Option<&Producer>,
) -> Result<()> {
    for _ in 0..=below(4) {
        let Some(held) = consumer.receive(shift, transaction).await? else {
            break;
        };
        shift.machine.model().enlist(unit, held.delivery);
        if let Some(producer) = producer {
            let options = SendOptions {
                transaction,
                report: Report::Caller,
                overrides: None,
            };
            (producer.post(shift, unit, "assured_persistent", options)).await?;
        }
        shift.work().await;
        if !shift.is_stormy() {
            break;
        }
    }
    Ok(())
}

async fn end(shift: &Shift<'_>, session: usize, unit: usize, commits: bool) -> Result<()> {
    let machine = shift.machine;
    note!(
        shift.name,
        "{}",
        if commits { "commits" } else { "rolls back" }
    );
    if commits {
        machine.model().submit(unit);
    }
    let result = machine.end_transaction(session, commits).await;
    note!(shift.name, "has ended its transaction: {result:?}");
    match result.as_ref().map_err(|cause| cause.kind()) {
        Ok(()) if !commits => machine.model().undo(unit),
        Ok(()) => count("commits"),
        Err(ErrorKind::RolledBack) => count("failed commits"),
        Err(ErrorKind::InDoubt) => count("commits in doubt"),
        Err(_) => return result,
    }
    if commits {
        machine.model().conclude(unit, &result);
    }
    Ok(())
}
