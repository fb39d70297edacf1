//! The packed changes and questions: a body or properties, as answered, can be set as a body.
#![no_main]

use std::ptr::null_mut;

use ferrymq::ffi::{ferry_error, ferry_status as Status};

type Error = *mut ferry_error;

unsafe extern "C" {
    fn ferry_message_from_packed(
        changes: *const u8,
        len: usize,
        side: *const u8,
        side_len: usize,
        out: &mut u64,
        err: Error,
    ) -> Status;
    fn ferry_message_query(
        m: u64,
        request: *const u8,
        len: usize,
        buf: *mut u8,
        cap: usize,
        size: &mut usize,
        err: Error,
    ) -> Status;
    safe fn ferry_dispose(handle: u64);
}

struct Message(u64);

impl Message {
    fn new(changes: &[u8]) -> Option<Self> {
        let (at, len, side, mut made) = (changes.as_ptr(), changes.len(), b"side", 0);
        // SAFETY: each pointer comes with its slice's length.
        let status =
            unsafe { ferry_message_from_packed(at, len, side.as_ptr(), 4, &mut made, null_mut()) };
        assert_ne!(status, Status::FERRY_INTERNAL);
        (status == Status::FERRY_OK).then(|| Self(made))
    }

    /// Asks with too little room first, and then with as much as it is told to have.
    fn ask(&self, request: &[u8]) -> Option<Vec<u8>> {
        let mut answers = vec![0; 8];
        for _ in 0..2 {
            let (at, len, cap, mut size) = (request.as_ptr(), request.len(), answers.len(), 0);
            let buf = answers.as_mut_ptr();
            // SAFETY: each pointer comes with its slice's length.
            let status =
                unsafe { ferry_message_query(self.0, at, len, buf, cap, &mut size, null_mut()) };
            answers.resize(size, 0);
            match status {
                Status::FERRY_OK => return Some(answers),
                Status::FERRY_TOO_SMALL => {}
                Status::FERRY_INTERNAL => panic!("an internal error"),
                _ => return None,
            }
        }
        panic!("the size that it asks for does not do");
    }
}

impl Drop for Message {
    fn drop(&mut self) {
        ferry_dispose(self.0);
    }
}

fn run(text: &str) -> Vec<u8> {
    [&(text.len() as u32).to_le_bytes(), text.as_bytes()].concat()
}

/// The length of the questions in one byte, the questions, and the changes.
fn seeds() -> Vec<Vec<u8>> {
    let (name, text) = (run("qty"), [b"s", &run("12")[..]].concat());
    let values = [
        &b"n"[..],
        b"?\x01",
        b"i\x07\0\0\0",
        b"z\0\0\0\0\0\0\0\x01",
        b"d\0\0\0\0\0\0\xf8\x3f",
        b"cA\0\0\0",
        b"S",
        b"x\x01\0\0\0\x40",
        b"l\x02\0\0\0nB\x01",
        &[b"m\x01\0\0\0", &text[..], b"n"].concat(),
        &[b"D", &run("topic://prices")[..]].concat(),
        &text,
    ];
    let named = ["p", "j", "q"].map(|tag| [tag.as_bytes(), &name].concat());
    let changes = [
        &b"b"[..],
        b"a",
        b"w",
        b"f\x01",
        b"f\x09",
        &named[0],
        &named[1],
        &named[2],
    ];
    let questions = [
        &b"f\x01h\x02tlbaPJnzB"[..],
        b"TYMLdD",
        &named.concat(),
        b"C\x04b",
    ];
    let mut seeds = Vec::new();
    for (number, change) in changes.into_iter().enumerate() {
        for value in values {
            let questions = questions[(number + seeds.len()) % questions.len()];
            let start = [questions.len() as u8 + 1, b"pm"[seeds.len() % 2]];
            seeds.push([&start, questions, change, value].concat());
        }
    }
    seeds
}

fn check(data: &[u8]) -> Option<()> {
    let (length, rest) = data.split_first()?;
    let (request, changes) = rest.split_at_checked((*length).into())?;
    let message = Message::new(changes)?;
    message.ask(request);
    for question in [b"pb", b"pP"] {
        let answer = message.ask(question)?;
        let copy = Message::new(&[b"b", &answer[..]].concat()).unwrap();
        assert_eq!(copy.ask(b"pb").unwrap(), answer);
    }
    Some(())
}

ferrymq_fuzz::target!(seeds, check);
