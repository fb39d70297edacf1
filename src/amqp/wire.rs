//! From a byte stream to frames: protocol headers, the SASL layer and framing.

use std::ops::Range;
use std::sync::Arc;

use super::outbox::{AMQP_FRAME, FRAME_HEADER, SASL_FRAME};
use super::sasl::{Accounts, Applicant, Authenticator, Gate, Judge, Login, PasswordCheck};
use super::{ByteQueue, Performative, Reader, trace};
use crate::error::{Error, Result, error};

/// The largest frame that we take from a socket.
pub const MAX_FRAME_SIZE: u32 = 256 * 1024;

const AMQP_HEADER: &[u8; 8] = b"AMQP\0\x01\0\0";
const SASL_HEADER: &[u8; 8] = b"AMQP\x03\x01\0\0";
const FIRST_BUFFER: usize = 8 * 1024;

enum Side {
    Client(Box<Applicant>),
    Server(Box<Gate>),
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    FirstHeader,
    Sasl,
    AmqpHeader,
    Frames,
}

/// One end of a byte stream. Bytes go in through [`Wire::spare`] and [`Wire::filled`], or else
/// through [`Wire::append`].
pub struct Wire {
    side: Side,
    stage: Stage,
    buffer: Vec<u8>,
    unread: Range<usize>,
}

impl Wire {
    /// The client's end, which speaks first.
    pub fn client(login: Login, out: &mut ByteQueue) -> Self {
        out.put_raw(SASL_HEADER);
        Self::new(Side::Client(Box::new(Applicant::new(login))))
    }

    /// The server's end. Where it admits anonymous clients, they may also skip SASL.
    pub fn server(authenticator: Authenticator) -> Self {
        Self::judged_by(Judge::Authenticator(authenticator))
    }

    /// The end of a server that admits only its users.
    pub fn guarded(accounts: Arc<dyn Accounts>) -> Self {
        Self::judged_by(Judge::Accounts(accounts))
    }

    fn judged_by(judge: Judge) -> Self {
        Self::new(Side::Server(Box::new(Gate::new(judge))))
    }

    fn new(side: Side) -> Self {
        Self {
            side,
            stage: Stage::FirstHeader,
            buffer: vec![0; FIRST_BUFFER],
            unread: 0..0,
        }
    }

    /// Whether the login has succeeded.
    pub fn is_logged_in(&self) -> bool {
        matches!(self.stage, Stage::AmqpHeader | Stage::Frames)
    }

    /// Who logged in to the server, unless they are anonymous.
    pub fn user(&self) -> Option<&str> {
        match &self.side {
            Side::Server(gate) if self.is_logged_in() => gate.user.as_deref(),
            _ => None,
        }
    }

    /// Tells the server's end the common name in the client's verified certificate.
    pub fn certify(&mut self, common_name: impl FnOnce() -> Option<String>) {
        if let (Side::Server(gate), Stage::FirstHeader) = (&mut self.side, self.stage) {
            gate.certificate = common_name();
        }
    }

    /// A check that the handshake waits for, until [`Wire::conclude`] is given its result.
    pub fn take_check(&mut self) -> Option<PasswordCheck> {
        match &mut self.side {
            Side::Server(gate) => gate.check.take(),
            Side::Client(_) => None,
        }
    }

    /// Admits or refuses the client whose password has been checked.
    pub fn conclude(&mut self, is_right: bool, out: &mut ByteQueue) -> Result<()> {
        if let Side::Server(gate) = &mut self.side
            && gate.awaits_check()
        {
            gate.conclude(is_right, out)?;
            self.stage = Stage::AmqpHeader;
        }
        Ok(())
    }

    /// Takes bytes that were read elsewhere, however many.
    pub fn append(&mut self, bytes: &[u8]) {
        self.buffer.truncate(self.unread.end);
        self.buffer.drain(..self.unread.start);
        if self.unread.start > 0 {
            self.buffer.shrink_to(2 * MAX_FRAME_SIZE as usize);
        }
        self.buffer.extend_from_slice(bytes);
        self.unread = 0..self.buffer.len();
    }

    /// Room for more bytes; ask only when every whole frame has been taken.
    pub fn spare(&mut self) -> &mut [u8] {
        // The buffer grows because bytes filled it, never because a size field promised them.
        if self.unread.end == self.buffer.len() && self.buffer.len() <= MAX_FRAME_SIZE as usize {
            self.buffer.resize(self.buffer.len() * 2, 0);
        }
        self.buffer.copy_within(self.unread.clone(), 0);
        self.unread = 0..self.unread.len();
        &mut self.buffer[self.unread.end..]
    }

    /// Takes `count` bytes that were put at the start of [`Wire::spare`].
    pub fn filled(&mut self, count: usize) {
        self.unread.end += count;
    }

    /// Frees what a burst has added to its buffer, unless part of a frame is there.
    pub fn trim(&mut self) {
        if self.unread.is_empty() && self.buffer.capacity() > FIRST_BUFFER {
            (self.buffer, self.unread) = (vec![0; FIRST_BUFFER], 0..0);
        }
    }

    /// Why it matters that the stream ended here.
    pub fn ended(&self) -> Error {
        let place = match self.stage {
            Stage::FirstHeader => " without sending an AMQP 1.0 header",
            Stage::Sasl | Stage::AmqpHeader => " during authentication",
            Stage::Frames if self.unread.is_empty() => "",
            Stage::Frames => ", leaving a truncated frame",
        };
        error!(Connection, "the peer closed the connection{place}")
    }

    /// Advances the handshake, with answers in `out` even on failure. True once frames may flow.
    pub fn handshake(&mut self, out: &mut ByteQueue) -> Result<bool> {
        while self.stage != Stage::Frames {
            let next = match self.stage {
                Stage::Sasl => self.sasl_step(out)?,
                _ => self.header_step(out)?,
            };
            let Some(next) = next else { return Ok(false) };
            self.stage = next;
        }
        Ok(true)
    }

    fn header_step(&mut self, out: &mut ByteQueue) -> Result<Option<Stage>> {
        let unread = &self.buffer[self.unread.clone()];
        let seen = &unread[..unread.len().min(AMQP_HEADER.len())];
        if seen.len() < AMQP_HEADER.len() && seen.iter().zip(b"AMQP").all(|(a, b)| a == b) {
            return Ok(None);
        }
        let first = self.stage == Stage::FirstHeader;
        let next = match &self.side {
            Side::Client(_) if first && seen == SASL_HEADER => Stage::Sasl,
            Side::Client(_) if !first && seen == AMQP_HEADER => Stage::Frames,
            Side::Client(_) => return Err(foreign_header(seen)),
            Side::Server(gate) if first && seen == SASL_HEADER => {
                out.put_raw(SASL_HEADER);
                gate.offer(out);
                Stage::Sasl
            }
            Side::Server(gate) if seen == AMQP_HEADER && (!first || gate.admits_anonymous()) => {
                out.put_raw(AMQP_HEADER);
                Stage::Frames
            }
            Side::Server(_) => {
                out.put_raw(if first { SASL_HEADER } else { AMQP_HEADER });
                return Err(foreign_header(seen));
            }
        };
        self.unread.start += AMQP_HEADER.len();
        Ok(Some(next))
    }

    fn sasl_step(&mut self, out: &mut ByteQueue) -> Result<Option<Stage>> {
        if matches!(&self.side, Side::Server(gate) if gate.awaits_check()) {
            return Ok(None);
        }
        let Some((_, body)) = self.next_body(SASL_FRAME)? else {
            return Ok(None);
        };
        let body = &self.buffer[body];
        trace::sasl_frame(trace::RECEIVED, body);
        let is_logged_in = match &mut self.side {
            Side::Client(applicant) => applicant.step(body, out)?,
            Side::Server(gate) => gate.step(body, out)?,
        };
        if !is_logged_in {
            return Ok(Some(Stage::Sasl));
        }
        if let Side::Client(_) = self.side {
            out.put_raw(AMQP_HEADER);
        }
        Ok(Some(Stage::AmqpHeader))
    }

    #[inline(always)]
    fn next_body(&mut self, frame_type: u8) -> Result<Option<(u16, Range<usize>)>> {
        let unread = &self.buffer[self.unread.clone()];
        let Some(&[a, b, c, d, words, found_type, high, low]) = unread.first_chunk() else {
            return Ok(None);
        };
        let size = u32::from_be_bytes([a, b, c, d]) as usize;
        let offset = usize::from(words) * 4;
        if size > MAX_FRAME_SIZE as usize {
            return Err(error!(
                Protocol,
                "the peer sent an oversized frame: {size} bytes, and the limit is {MAX_FRAME_SIZE}"
            ));
        }
        if offset < FRAME_HEADER || offset > size || found_type != frame_type {
            return Err(error!(Protocol, "the peer sent a malformed frame header"));
        }
        if unread.len() < size {
            return Ok(None);
        }
        let start = self.unread.start;
        self.unread.start += size;
        let channel = u16::from_be_bytes([high, low]);
        Ok(Some((channel, start + offset..start + size)))
    }

    /// The next whole frame's channel, performative and payload, after the handshake.
    #[inline(always)]
    pub fn next_frame(&mut self) -> Result<Option<(u16, Performative, &[u8])>> {
        let Some((channel, body)) = self.next_body(AMQP_FRAME)? else {
            return Ok(None);
        };
        let mut reader = Reader::new(&self.buffer[body]);
        match Performative::read(&mut reader) {
            Ok(performative) => Ok(Some((channel, performative, reader.rest()))),
            Err(cause) => Err(error!(Protocol, "the peer sent a malformed frame: {cause}")),
        }
    }
}

#[cold]
fn foreign_header(seen: &[u8]) -> Error {
    let http = ["HTTP", "GET ", "POST", "PUT ", "HEAD", "OPTI", "PRI "];
    let cause = match seen {
        _ if seen == AMQP_HEADER => "skips SASL authentication".into(),
        b"AMQP\0\0\x09\x01" => "speaks AMQP 0-9-1, not AMQP 1.0".into(),
        [0x15 | 0x16, 3, ..] => "speaks TLS, not plain AMQP 1.0".into(),
        _ if http.iter().any(|word| seen.starts_with(word.as_bytes())) => {
            "speaks HTTP, not AMQP 1.0".into()
        }
        _ => format!(
            "does not speak AMQP 1.0: it began with \"{}\"",
            seen.escape_ascii()
        ),
    };
    error!(Protocol, "the peer {cause}")
}
