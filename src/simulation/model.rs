//! What has been promised to the programs, and whether what they receive agrees with it.
//!
//! It hears only what a program is told, and when the bus restarts or holds on to a dead connection.

use std::collections::BTreeMap;

use super::plan::Place;
use super::world::{count, one_in};
use crate::amqp::Value;
use crate::error::{ErrorKind, Result};
use crate::message::{Message, SystemId};

#[derive(Clone, Copy, PartialEq)]
pub enum Restart {
    Orderly,
    Crash,
}

/// What is known of a send or a transaction.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    /// A transaction that nobody has tried to commit.
    Open,
    InDoubt,
    Done,
    NotDone,
}

struct Sent {
    /// The producer that sent it.
    stream: usize,
    /// The send itself, or its transaction.
    unit: usize,
    level: &'static str,
    size: usize,
    /// A restart that its level does not promise to survive has come since it was sent.
    may_be_lost: bool,
    stored_as: Option<SystemId>,
    /// By place.
    copies: BTreeMap<usize, Instance>,
}

/// A message in one place.
#[derive(Default)]
struct Instance {
    /// How often it has been delivered on a connection that the bus still had.
    deliveries: u32,
    /// The program has it, or for some other reason later messages may pass it.
    is_aside: bool,
    /// An acknowledgement was given, though it may not have arrived.
    is_acknowledged: bool,
    is_rejected: bool,
    is_dead: bool,
    /// The bus has confirmed an acknowledgement.
    is_consumed: bool,
}

/// One arrival of a message at a program.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Delivery {
    pub id: usize,
    place: usize,
    /// Which of the copy's deliveries it is, unless the bus had taken it back already.
    number: Option<u32>,
}

/// What takes effect as a whole: one send, or a transaction.
struct Unit {
    fate: Fate,
    sends: Vec<usize>,
    receives: Vec<Delivery>,
}

pub struct Model {
    places: Vec<Place>,
    sent: Vec<Sent>,
    units: Vec<Unit>,
    /// Each producer's messages.
    streams: Vec<Vec<usize>>,
    /// By machine: the messages below this number may come to it out of order.
    unordered: BTreeMap<usize, usize>,
}

impl Model {
    pub fn new(places: &[Place]) -> Self {
        Self {
            places: places.to_vec(),
            sent: Vec::new(),
            units: Vec::new(),
            streams: Vec::new(),
            unordered: BTreeMap::new(),
        }
    }

    pub fn restart(&mut self, restart: Restart) {
        for sent in &mut self.sent {
            sent.may_be_lost |= match sent.level {
                "assured_persistent" => false,
                "reliable_persistent" => restart == Restart::Crash,
                _ => true,
            };
        }
    }

    /// The bus may be holding messages for a consumer that this machine has given up.
    pub fn excuse_order(&mut self, machine: usize) {
        self.unordered.insert(machine, self.sent.len());
    }

    pub fn new_stream(&mut self) -> usize {
        self.streams.push(Vec::new());
        self.streams.len() - 1
    }

    pub fn new_unit(&mut self) -> usize {
        self.units.push(Unit {
            fate: Fate::Open,
            sends: Vec::new(),
            receives: Vec::new(),
        });
        self.units.len() - 1
    }

    /// Makes the message that is about to be sent, and gives its number.
    pub fn compose(
        &mut self,
        (stream, unit): (usize, usize),
        to: &str,
        level: &'static str,
        size: usize,
    ) -> (usize, Message) {
        let id = self.sent.len();
        let is_odd = id % 2 == 1;
        let takes = |place: &Place| place.destination == to && (is_odd || !place.takes_only_odd);
        let places = (0..self.places.len()).filter(|place| takes(&self.places[*place]));
        self.sent.push(Sent {
            stream,
            unit,
            level,
            size,
            may_be_lost: false,
            stored_as: None,
            copies: places.map(|place| (place, Instance::default())).collect(),
        });
        self.streams[stream].push(id);
        self.units[unit].sends.push(id);
        let mut message = Message::new();
        message.set_property("id", id as i64).unwrap();
        message.set_property("odd", is_odd).unwrap();
        message.set_reliability(level.parse().unwrap()).unwrap();
        message.set_bytes(&vec![id as u8; size]).unwrap();
        if stream % 4 == 3 && one_in(2) {
            message.set_group_id(["a", "b"][id % 2]).unwrap();
        }
        (id, message)
    }

    pub fn sends_of(&self, unit: usize) -> &[usize] {
        &self.units[unit].sends
    }

    /// From now on it may take effect.
    pub fn submit(&mut self, unit: usize) {
        self.units[unit].fate = Fate::InDoubt;
    }

    /// What a send or commit has returned.
    pub fn conclude(&mut self, unit: usize, result: &Result<()>) {
        match result.as_ref().map_err(|cause| cause.kind()) {
            Ok(()) => {
                self.units[unit].fate = Fate::Done;
                let receives = self.units[unit].receives.clone();
                receives.into_iter().for_each(|it| self.consume(it));
            }
            Err(ErrorKind::InDoubt) => {}
            Err(_) => self.undo(unit),
        }
    }

    /// None of it has taken effect, nor will.
    pub fn undo(&mut self, unit: usize) {
        self.units[unit].fate = Fate::NotDone;
        for &id in &self.units[unit].sends {
            let was_seen = self.sent[id].stored_as.is_some();
            assert!(!was_seen, "message {id} was received, yet not stored");
        }
        let receives = self.units[unit].receives.clone();
        receives.into_iter().for_each(|it| self.hand_back(it));
    }

    fn copy(&mut self, Delivery { id, place, .. }: Delivery) -> &mut Instance {
        self.sent[id].copies.get_mut(&place).unwrap()
    }

    /// Checks that a message is one that may have been stored, and is as it was sent.
    fn identify(&self, message: &Message) -> usize {
        let Some(Value::Long(id)) = message.property("id").unwrap() else {
            panic!("nobody sent {message:?}");
        };
        let (id, sent) = (id as usize, &self.sent[id as usize]);
        let is_intact = message.bytes().unwrap() == Some(&vec![id as u8; sent.size]);
        assert!(is_intact, "message {id} has another body");
        match self.units[sent.unit].fate {
            Fate::Open => panic!("message {id} is received before its commit"),
            Fate::NotDone => panic!("message {id} is received, though it was not stored"),
            _ => id,
        }
    }

    /// `is_forsaken` if it was fetched on a connection that the bus has since let go.
    pub fn receive(&mut self, place: usize, message: &Message, is_forsaken: bool) -> Delivery {
        let (id, name) = (self.identify(message), self.places[place].name);
        let sent = &mut self.sent[id];
        let system_id = message.system_id().unwrap().unwrap().parse().unwrap();
        let is_stored_once = *sent.stored_as.get_or_insert(system_id) == system_id;
        assert!(
            is_stored_once || sent.may_be_lost,
            "message {id} is stored twice"
        );
        let copy = sent.copies.get_mut(&place);
        let copy = copy.unwrap_or_else(|| panic!("message {id} does not belong in {name}"));
        copy.is_aside = true;
        let number = (!is_forsaken).then(|| {
            copy.deliveries += 1;
            copy.deliveries
        });
        if number > Some(1) && !sent.may_be_lost {
            count("redeliveries");
            assert!(
                !copy.is_consumed && !copy.is_dead,
                "message {id} comes back to {name} after it has left for good"
            );
            assert!(
                message.redelivered().unwrap(),
                "message {id} comes again from {name} without being marked"
            );
        }
        if !is_forsaken {
            self.check_turn(place, id);
        }
        Delivery { id, place, number }
    }

    /// A sole consumer gets each producer's messages in order, after a rollback too.
    fn check_turn(&self, place: usize, id: usize) {
        let Some(machine) = self.places[place].sole_machine else {
            return;
        };
        let first = self.unordered.get(&machine).copied().unwrap_or(0);
        let stream = self.streams[self.sent[id].stream].iter().copied();
        for earlier in stream.filter(|it| (first..id).contains(it) && self.is_promised(*it)) {
            let is_next =
                |copy: &Instance| !(copy.is_aside || copy.is_acknowledged || copy.is_rejected);
            assert!(
                !self.sent[earlier].copies.get(&place).is_some_and(is_next),
                "message {id} overtakes message {earlier} in {}",
                self.places[place].name
            );
        }
    }

    fn is_promised(&self, id: usize) -> bool {
        let sent = &self.sent[id];
        self.units[sent.unit].fate == Fate::Done && !sent.may_be_lost
    }

    pub fn enlist(&mut self, unit: usize, delivery: Delivery) {
        self.units[unit].receives.push(delivery);
    }

    pub fn acknowledge(&mut self, delivery: Delivery) {
        self.copy(delivery).is_acknowledged = true;
    }

    pub fn reject(&mut self, delivery: Delivery) {
        self.copy(delivery).is_rejected = true;
    }

    /// It is to come again, in its turn.
    pub fn hand_back(&mut self, delivery: Delivery) {
        let copy = self.copy(delivery);
        copy.is_aside &= delivery.number != Some(copy.deliveries);
    }

    /// The bus has confirmed its acknowledgement.
    pub fn consume(&mut self, delivery: Delivery) {
        let (id, may_come_twice) = (delivery.id, self.sent[delivery.id].may_be_lost);
        assert!(
            self.is_last(delivery) || may_come_twice,
            "message {id} was delivered again after an acknowledgement that is now confirmed"
        );
        let copy = self.copy(delivery);
        (copy.is_acknowledged, copy.is_consumed) = (true, true);
    }

    pub fn receive_dead_letter(&mut self, message: &Message) {
        count("dead letters");
        let id = self.identify(message);
        let sent = &mut self.sent[id];
        let copy = sent.copies.values_mut().find(|copy| copy.is_rejected);
        let copy = copy.unwrap_or_else(|| panic!("nobody rejected the dead letter {id}"));
        let had_left = std::mem::replace(&mut copy.is_dead, true) || copy.is_consumed;
        assert!(
            !had_left || sent.may_be_lost,
            "message {id} is a dead letter, though it had left its queue"
        );
    }

    /// Whether nothing has been seen of a delivery's message since.
    fn is_last(&self, Delivery { id, place, number }: Delivery) -> bool {
        let copy = &self.sent[id].copies[&place];
        number == Some(copy.deliveries) && !copy.is_dead
    }

    /// The promised messages and places of which `is_settled` does not hold, nor a commit in doubt.
    fn missing(&self, is_settled: impl Fn(&Instance) -> bool) -> Vec<(usize, &'static str)> {
        let in_doubt = self.units.iter().filter(|unit| unit.fate == Fate::InDoubt);
        let perhaps = Vec::from_iter(in_doubt.flat_map(|unit| &unit.receives));
        let mut missing = Vec::new();
        for id in (0..self.sent.len()).filter(|id| self.is_promised(*id)) {
            for (&place, copy) in &self.sent[id].copies {
                let took = |it: &&Delivery| (it.id, it.place) == (id, place) && self.is_last(**it);
                if !is_settled(copy) && !perhaps.iter().any(took) {
                    missing.push((id, self.places[place].name));
                }
            }
        }
        missing
    }

    /// What the consumers have yet to deal with.
    pub fn awaited(&self) -> Vec<(usize, &'static str)> {
        self.missing(|copy| copy.is_acknowledged || copy.is_rejected)
    }

    /// The last checks, once every place has been emptied.
    pub fn finish(&mut self) {
        (0..self.units.len()).for_each(|unit| self.resolve(unit));
        let lost = self.missing(|copy| copy.is_acknowledged || copy.is_dead);
        assert!(lost.is_empty(), "these messages are lost: {lost:?}");
        for stream in &self.streams {
            let promised = stream.iter().filter(|id| self.is_promised(**id));
            let stored = promised.filter_map(|id| Some((id, self.sent[*id].stored_as?)));
            for pair in Vec::from_iter(stored).windows(2) {
                let ((earlier, first), (later, second)) = (pair[0], pair[1]);
                assert!(
                    first < second,
                    "message {later} was stored before message {earlier}"
                );
            }
        }
    }

    /// Works out what became of a unit in doubt, so that it is held to all of that or none.
    fn resolve(&mut self, unit: usize) {
        let Unit {
            fate: Fate::InDoubt,
            sends,
            receives,
        } = &self.units[unit]
        else {
            return;
        };
        let sent = sends.iter().map(|id| &self.sent[*id]);
        let shown = sent.filter(|sent| !sent.copies.is_empty());
        let stored = shown.map(|sent| sent.stored_as.is_some());
        let lasting = receives.iter().filter(|it| !self.sent[it.id].may_be_lost);
        let taken = lasting.map(|it| self.is_last(*it));
        let parts = Vec::from_iter(stored.chain(taken));
        assert!(
            parts.iter().all(|part| *part == parts[0]),
            "half a commit is applied: of the sends {sends:?} and {receives:?}, only {parts:?}"
        );
        if parts.first() == Some(&true) && !receives.is_empty() {
            self.conclude(unit, &Ok(()));
        }
    }
}
