//! A program that sends: one message at a time, or pipelined with flushes or with outcomes.

use std::collections::BTreeMap;

use super::api::options;
use super::run::Phase;
use super::shift::Shift;
use super::world::{MILLISECOND, NEVER, count, note, one_in, pick, up_to};
use crate::client::parts::{Child, Report, SendOptions, Want};
use crate::error::{ErrorKind, Result};

pub struct Producer {
    index: usize,
    stream: usize,
    to: &'static str,
    reports_outcomes: bool,
}

impl Producer {
    pub async fn open(shift: &mut Shift<'_>, session: usize, to: &'static str) -> Result<Self> {
        // On a slow network, a confirmation would always be too late behind large messages.
        let plan = &shift.machine.scene.plan;
        let is_slow = plan.latency > 100 && plan.sizes.iter().any(|size| *size > 100_000);
        let shortest = if is_slow { "30s" } else { "300ms" };
        let settings = [
            ("send_window", pick(&["1", "4", "1000"])),
            ("send_timeout", pick(&[shortest, "30s", "30s"])),
            ("when_full", pick(&["wait", "wait", "wait", "fail"])),
        ];
        note!(shift.name, "opens a producer to {to} with {settings:?}");
        let machine = shift.machine;
        let index = machine.producer(session, to, &options(&settings)).await?;
        shift.open.push(Child::Producer(index));
        Ok(Self {
            index,
            stream: machine.model().new_stream(),
            to,
            reports_outcomes: one_in(2),
        })
    }

    /// Sends a new message as part of a unit of the model's, and gives its sequence.
    pub async fn post(
        &self,
        shift: &Shift<'_>,
        unit: usize,
        level: &'static str,
        options: SendOptions<'_>,
    ) -> Result<u64> {
        let machine = shift.machine;
        let compose = || {
            let size = pick(machine.scene.plan.sizes);
            let (id, message) =
                (machine.model()).compose((self.stream, unit), self.to, level, size);
            let report = options.report;
            note!(
                shift.name,
                "sends message {id}: {size} bytes, {level}, {report:?}"
            );
            message
        };
        machine.post(self.index, options, compose).await
    }

    async fn send(&self, shift: &Shift<'_>, report: Report) -> Result<(u64, usize)> {
        let (machine, level) = (shift.machine, pick(shift.machine.scene.plan.levels));
        let unit = machine.model().new_unit();
        let options = SendOptions {
            report,
            ..SendOptions::default()
        };
        let sequence = self.post(shift, unit, level, options).await?;
        machine.model().submit(unit);
        Ok((sequence, unit))
    }

    /// Says whether the bus has accepted the message.
    async fn send_and_wait(&self, shift: &Shift<'_>) -> Result<bool> {
        let (sequence, unit) = self.send(shift, Report::Caller).await?;
        let confirmed = Want::Confirmed(self.index, sequence);
        let result = (shift.machine)
            .when(confirmed, |state| state.confirmation(self.index, sequence))
            .await;
        if !result
            .as_ref()
            .is_err_and(|it| it.message().contains("may yet"))
        {
            conclude(shift, unit, &result);
        }
        Ok(result.is_ok())
    }

    /// Waits for all that was pipelined. `awaited` has the units that get outcomes, by sequence.
    async fn flush(&self, shift: &mut Shift<'_>, awaited: &mut BTreeMap<u64, usize>) {
        let (machine, index) = (shift.machine, self.index);
        let flushed = Want::Flushed(index, machine.driver().state.last_sequence(index));
        let result = machine.when(flushed, |it| it.flush_result(index)).await;
        note!(shift.name, "has flushed: {result:?}");
        // A flush that fails does not say which sends did.
        for unit in std::mem::take(&mut shift.claims.sends) {
            if result.is_ok() {
                conclude(shift, unit, &result);
            }
        }
        while let Ok(outcome) = machine.quickly(|state| state.take_outcome(index)) {
            let unit = awaited.remove(&outcome.sequence).expect("a second outcome");
            conclude(shift, unit, &outcome.result);
        }
    }
}

fn conclude(shift: &Shift, unit: usize, result: &Result<()>) {
    let model = &mut *shift.machine.model();
    note!(
        shift.name,
        "hears of message {:?}: {result:?}",
        model.sends_of(unit)
    );
    count(match result.as_ref().map_err(|cause| cause.kind()) {
        Ok(()) => "confirmed sends",
        Err(ErrorKind::InDoubt) => "sends in doubt",
        Err(_) => "refused sends",
    });
    model.conclude(unit, result);
}

/// Sends up to `most` messages in the storm, and after it one more that has to be accepted.
pub async fn send(
    shift: &mut Shift<'_>,
    program: usize,
    to: &'static str,
    most: u64,
) -> Result<()> {
    let (machine, scene) = (shift.machine, &shift.machine.scene);
    let session = shift.session("explicit").await?;
    let producer = Producer::open(shift, session, to).await?;
    let (me, mut awaited) = ((machine.number, program), BTreeMap::new());
    let (patience, burst) = (pick(&[1, 4, 1000]), pick(&[1, 5]));
    while !shift.is_over() && shift.is_stormy() {
        if one_in(burst) {
            let gap = 10 * burst * scene.plan.storm / most;
            machine.sleep(up_to(gap.min(scene.plan.storm))).await;
        }
        if scene.count_send(me) > most {
            machine.sleep(scene.plan.storm / 4).await;
        } else if one_in(patience) {
            producer.send_and_wait(shift).await?;
        } else if producer.reports_outcomes {
            let (sequence, unit) = producer.send(shift, Report::Outcome).await?;
            awaited.insert(sequence, unit);
        } else {
            let (_, unit) = producer.send(shift, Report::Flush).await?;
            shift.claims.sends.push(unit);
        }
        if one_in(10) {
            producer.flush(shift, &mut awaited).await;
        }
    }
    if !shift.is_over() {
        producer.flush(shift, &mut awaited).await;
        while !producer.send_and_wait(shift).await? {
            machine.sleep(200 * MILLISECOND).await;
        }
        scene.senders.borrow_mut().remove(&me);
        machine.idle(NEVER, || shift.phase() == Phase::Ending).await;
    }
    Ok(())
}
