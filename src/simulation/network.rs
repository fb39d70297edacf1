//! Byte streams that are slow, split what they carry, fill up, and break as TCP connections do.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::{Rc, Weak};

use super::world::{NEVER, SECOND, Time, below, count, note, now, one_in, pick, up_to};
use crate::amqp::{ByteQueue, Wire};
use crate::error::Result;

/// One direction of a connection.
struct Pipe {
    parcels: VecDeque<(Time, Vec<u8>)>,
    /// What has been written and not read, which includes what was lost.
    bytes: usize,
    /// Nothing that is written now arrives before this.
    last_arrival: Time,
    is_cut: bool,
    /// When the reader finds the stream ended.
    ends_at: Time,
}

impl Pipe {
    fn new() -> Self {
        Self {
            parcels: VecDeque::new(),
            bytes: 0,
            last_arrival: 0,
            is_cut: false,
            ends_at: NEVER,
        }
    }

    fn hold_up(&mut self, delay: Time) {
        let until = now() + delay;
        (self.parcels.iter_mut()).for_each(|(arrival, _)| *arrival = until.max(*arrival));
        self.last_arrival = self.last_arrival.max(until);
    }

    /// What is under way is lost, or comes late. The reader may never be told.
    fn cut(&mut self) {
        match below(3) {
            0 => (self.parcels).truncate(below(self.parcels.len() as u64 + 1) as usize),
            1 => self.hold_up(up_to(2 * SECOND)),
            _ => {}
        }
        self.is_cut = true;
        if !one_in(20) {
            self.ends_at = self.ends_at.min(now() + up_to(SECOND / 2));
        }
    }
}

pub struct Cable {
    pub name: String,
    /// Which machine dialled.
    pub machine: usize,
    /// Whether the bus has let the client go. What the client still reads is then out of date.
    pub is_forsaken: bool,
    /// To the bus, and from it.
    pipes: [Pipe; 2],
    latency: Time,
    capacity: usize,
}

/// One end of a cable. Dropping it hangs up.
pub struct Plug {
    pub cable: Rc<RefCell<Cable>>,
    /// The pipe that it writes to.
    side: usize,
}

impl Plug {
    pub fn has_room(&self) -> bool {
        let cable = self.cable.borrow();
        cable.pipes[self.side].bytes < cable.capacity
    }

    /// Takes as much of `output` as there is room for.
    pub fn write(&self, output: &mut ByteQueue) {
        let cable = &mut *self.cable.borrow_mut();
        let pipe = &mut cable.pipes[self.side];
        let length = output.len().min(cable.capacity - pipe.bytes);
        let mut bytes = Vec::with_capacity(length);
        for slice in output.slices() {
            bytes.extend_from_slice(&slice[..slice.len().min(length - bytes.len())]);
        }
        output.advance(length);
        pipe.bytes += length;
        while !bytes.is_empty() && !pipe.is_cut {
            let split = match one_in(6) {
                true => 1 + below(bytes.len() as u64) as usize,
                false => bytes.len(),
            };
            let rest = bytes.split_off(split);
            let arrival = now() + cable.latency / 2 + below(cable.latency);
            pipe.last_arrival = pipe.last_arrival.max(arrival);
            let parcel = std::mem::replace(&mut bytes, rest);
            pipe.parcels.push_back((pipe.last_arrival, parcel));
        }
    }

    pub fn readable_at(&self) -> Time {
        let pipe = &self.cable.borrow().pipes[1 - self.side];
        pipe.parcels.front().map_or(pipe.ends_at, |(time, _)| *time)
    }

    /// Reads once, and says whether there was input.
    pub fn read(&self, wire: &mut Wire) -> Result<bool> {
        if self.readable_at() > now() {
            return Ok(false);
        }
        let pipe = &mut self.cable.borrow_mut().pipes[1 - self.side];
        let (_, parcel) = pipe.parcels.pop_front().ok_or_else(|| wire.ended())?;
        pipe.bytes -= parcel.len();
        wire.append(&parcel);
        Ok(true)
    }
}

impl Drop for Plug {
    fn drop(&mut self) {
        let cable = &mut *self.cable.borrow_mut();
        let pipe = &mut cable.pipes[self.side];
        if !pipe.is_cut {
            pipe.ends_at = now() + cable.latency;
        }
    }
}

#[derive(Default)]
pub struct Network {
    cables: Vec<Weak<RefCell<Cable>>>,
    /// The bus's ends of connections that it has yet to accept.
    pub callers: Vec<Plug>,
}

impl Network {
    pub fn dial(&mut self, machine: usize, latency: Time) -> Plug {
        let cable = Rc::new(RefCell::new(Cable {
            name: format!("cable {}", self.cables.len()),
            machine,
            is_forsaken: false,
            pipes: [Pipe::new(), Pipe::new()],
            latency,
            capacity: pick(&[16 << 10, 256 << 10, 4 << 20]),
        }));
        self.cables.push(Rc::downgrade(&cable));
        let plug = |side| Plug {
            cable: cable.clone(),
            side,
        };
        self.callers.push(plug(1));
        plug(0)
    }

    fn any_cable(&self) -> Option<Rc<RefCell<Cable>>> {
        let cables = self.cables.iter().filter_map(Weak::upgrade);
        let whole = Vec::from_iter(cables.filter(|cable| !cable.borrow().pipes[0].is_cut));
        (!whole.is_empty()).then(|| pick(&whole))
    }

    pub fn cut_one(&self) {
        if let Some(cable) = self.any_cable() {
            let cable = &mut *cable.borrow_mut();
            note!(cable.name, "FAULT: is cut");
            count("cuts");
            cable.pipes.iter_mut().for_each(Pipe::cut);
        }
    }

    pub fn hold_up_one(&self) {
        if let Some(cable) = self.any_cable() {
            let (cable, side, delay) = (&mut *cable.borrow_mut(), below(2), up_to(4 * SECOND));
            let way = ["to", "from"][side as usize];
            note!(cable.name, "FAULT: stalls {way} the bus for {delay} µs");
            cable.pipes[side as usize].hold_up(delay);
        }
    }
}
