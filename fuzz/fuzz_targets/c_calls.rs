//! Sequences of C calls with live, stale, forged and wrong-kind handles. A dead handle never works,
//! no call has an internal error, and nothing is left once all is disposed.
//!
//! Every string is from a list here, so a client only ever reaches a `mem://` bus. Two calls are
//! left out: `ferry_bus_listen` opens a socket, and `ferry_mediation_run` waits for ever.
#![no_main]

use std::ffi::{CStr, c_char};
use std::ptr::{null, null_mut};

use ferrymq::ffi::ferry_status as Status;

const MAX_CALLS: usize = 64;
const ROOM: usize = 4096;
const URLS: [&CStr; 2] = [c"mem://one", c"mem://two?prefetch=1"];
const WORDS: [&CStr; 10] = [
    c"orders",
    c"topic://prices",
    c"topic://*",
    c"DLQ",
    c"qty",
    c"qty > 1",
    c"qty[1]/@id",
    c"handleBase",
    c"",
    c"\xff",
];
const SETTINGS: [&CStr; 14] = [
    c"",
    c"acknowledge=transacted",
    c"acknowledge=client",
    c"acknowledge=auto",
    c"prefetch=0",
    c"report_outcomes=true",
    c"subscription=qty",
    c"browse=true",
    c"retry_delay=0s",
    c"send_window=1",
    c"batch=1",
    c"max_hops=1",
    c"dead_letter=qty",
    c"allow=qty",
];
const FORMATS: [&CStr; 8] = [
    c"JSON:",
    c"XML:",
    c"SOAP:",
    c"JSON:qty",
    c"JMS:map",
    c"JMS:text",
    c"JMS:",
    c"qty",
];
/// Documents, and packed questions and changes.
const DATA: [&[u8]; 10] = [
    br#"{"qty":[1],"required":["qty"]}"#,
    br#"<qty id="1">2</qty>"#,
    b"pg\x03\0\0\0qtyfy",
    b"mc\x05\x03\0\0\0qty",
    b"ptlbPJnzB",
    b"mf\x01TYMLdD",
    b"s\x03\0\0\0qtyi\x07\0\0\0",
    b"x\x03\0\0\0qty",
    b"bS",
    b"",
];

/// A `ferry_value`.
#[repr(C)]
struct Value {
    kind: u32,
    integer: u64,
    real: f64,
    data: *const u8,
    len: usize,
}

type Operation = extern "C" fn(usize, *const Value, u64, *mut u64) -> bool;

/// Succeeds, so that a dispatcher comes to rest. With a context of 1 it replies.
extern "C" fn handler(context: usize, _: *const Value, m: u64, reply: *mut u64) -> bool {
    // SAFETY: the library gives room for a handle.
    context != 1 || unsafe { ferry_message_clone(m, reply, null_mut()) } == Status::FERRY_OK
}

/// The input, and what the calls so far have given.
struct Caller<'a> {
    choices: std::slice::Iter<'a, u8>,
    issued: Vec<u64>,
    disposed: Vec<u64>,
    /// Whether the present call has a handle that is neither 0 nor in use.
    has_dead_handle: bool,
    made: Box<u64>,
    room: Vec<u64>,
    last_data: &'static [u8],
}

/// Makes arguments. Each method's name is used in the table of calls.
impl Caller<'_> {
    fn byte(&mut self) -> u8 {
        self.choices.next().copied().unwrap_or(0)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[usize::from(self.byte()) % choices.len()]
    }

    fn handle(&mut self) -> u64 {
        let choice = self.byte();
        let known = self
            .issued
            .get(usize::from(choice % 32))
            .copied()
            .unwrap_or(0);
        let handle = match choice {
            0..=223 => known,
            224..=250 => known ^ 1 << (self.byte() % 64),
            _ => u64::from_le_bytes([(); 8].map(|()| self.byte())),
        };
        let is_live = self.issued.contains(&handle) && !self.disposed.contains(&handle);
        self.has_dead_handle |= handle != 0 && !is_live;
        handle
    }

    fn out(&mut self) -> *mut u64 {
        match self.byte() {
            255 => null_mut(),
            _ => &mut *self.made,
        }
    }

    fn url(&mut self) -> *const c_char {
        self.pick(&URLS).as_ptr()
    }

    fn word(&mut self) -> *const c_char {
        match self.byte() {
            255 => null(),
            choice => WORDS[usize::from(choice) % WORDS.len()].as_ptr(),
        }
    }

    fn settings(&mut self) -> *const c_char {
        self.pick(&SETTINGS).as_ptr()
    }

    fn format(&mut self) -> *const c_char {
        match self.byte() {
            240.. => null(),
            choice => FORMATS[usize::from(choice) % FORMATS.len()].as_ptr(),
        }
    }

    fn data(&mut self) -> *const u8 {
        self.last_data = self.pick(&DATA);
        self.last_data.as_ptr()
    }

    fn data_len(&mut self) -> usize {
        self.last_data.len()
    }

    /// Of any type but the two whose `data` is other values.
    fn value(&mut self) -> Value {
        const MAP_AND_STREAM: [u32; 2] = [18, 19];
        let kind = self.small() % 24;
        let is_nested = MAP_AND_STREAM.contains(&kind);
        Value {
            kind,
            integer: self.number(),
            real: self.pick(&[1.5, f64::NAN]),
            data: self.data(),
            len: if is_nested { 0 } else { self.data_len() },
        }
    }

    fn operation(&mut self) -> Operation {
        handler
    }

    fn context(&mut self) -> usize {
        self.flag().into()
    }

    /// For any result but a handle, of up to [`ROOM`] bytes.
    fn room(&mut self) -> *mut u64 {
        self.room.as_mut_ptr()
    }

    fn count(&mut self) -> *mut u64 {
        &mut self.room[ROOM / 8]
    }

    fn cap(&mut self) -> usize {
        self.pick(&[ROOM, 3, 0])
    }

    fn text(&mut self) -> *const u8 {
        b"qty > 1".as_ptr()
    }

    fn len(&mut self) -> usize {
        self.pick(&[7, 3, 0])
    }

    fn one(&mut self) -> usize {
        1
    }

    fn small(&mut self) -> u32 {
        (self.byte() % 64).into()
    }

    fn outcome(&mut self) -> u32 {
        self.small() % 6
    }

    fn number(&mut self) -> u64 {
        self.pick(&[0, 1, 2, 3, 1 << 63, u64::MAX])
    }

    fn flag(&mut self) -> bool {
        self.byte() % 2 == 1
    }

    fn no_wait(&mut self) -> i64 {
        0
    }

    fn nothing(&mut self) -> *const u8 {
        null()
    }
}

macro_rules! type_of {
    (handle) => { u64 };
    (number) => { u64 };
    (no_wait) => { i64 };
    (small) => { u32 };
    (outcome) => { u32 };
    (flag) => { bool };
    (cap) => { usize };
    (len) => { usize };
    (one) => { usize };
    (data_len) => { usize };
    (context) => { usize };
    (value) => { Value };
    (operation) => { Operation };
    (data) => { *const u8 };
    (out) => { *mut u64 };
    (room) => { *mut u64 };
    (count) => { *mut u64 };
    (text) => { *const u8 };
    (nothing) => { *const u8 };
    ($string:ident) => { *const c_char };
}

fn check_arity(name: &str, arity: usize) {
    let header = include_str!("../../include/ferrymq.h");
    let (_, rest) = header.split_once(&format!("ferry_status {name}(")).unwrap();
    let (parameters, _) = rest.split_once(");").unwrap();
    assert_eq!(parameters.split(',').count(), arity, "{name} has changed");
}

/// Declares functions that end in a `ferry_error *`, and lists a way to call each.
macro_rules! calls {
    ($($name:ident($($argument:ident),*);)*) => {
        unsafe extern "C" {
            $(fn $name($(_: type_of!($argument),)* err: *mut u8) -> Status;)*
        }
        /// The linker would not notice that a function has gained or lost a parameter.
        fn check_declarations() {
            $(check_arity(stringify!($name), [$(stringify!($argument),)* "err"].len());)*
        }
        const CALLS: &[(&str, fn(&mut Caller) -> Status)] = &[$((
            stringify!($name),
            // SAFETY: the caller's methods make what `ferrymq.h` asks for.
            |caller| unsafe { $name($(caller.$argument(),)* null_mut()) },
        )),*];
    };
}

calls! {
    ferry_options_create(settings, out);
    ferry_client_create(url, handle, out);
    ferry_client_open(url, handle, out);
    ferry_bus_destroy(url);
    ferry_client_check(handle);
    ferry_client_set_stopped(handle, flag);
    ferry_client_name(handle, room, cap);
    ferry_client_unsubscribe(handle, word);
    ferry_client_start_unsubscribe(handle, word, out);
    ferry_client_next_change(handle, no_wait, room);
    ferry_session_create(handle, handle, out);
    ferry_session_open(handle, handle, out);
    ferry_session_commit(handle);
    ferry_session_rollback(handle);
    ferry_session_end_transaction(handle, flag);
    ferry_session_acknowledge(handle);
    ferry_session_recover(handle);
    ferry_producer_create(handle, word, handle, out);
    ferry_producer_open(handle, word, handle, out);
    ferry_producer_open_anonymous(handle, handle, out);
    ferry_producer_send(handle, handle);
    ferry_producer_send_nowait(handle, handle);
    ferry_producer_post(handle, handle, nothing, no_wait, room);
    ferry_producer_confirm(handle, number, no_wait);
    ferry_producer_flush(handle, no_wait);
    ferry_producer_start_request(handle, handle, out);
    ferry_request_reply(handle, no_wait, out);
    ferry_consumer_create(handle, word, handle, out);
    ferry_consumer_open(handle, word, handle, out);
    ferry_consumer_receive(handle, no_wait, out);
    ferry_consumer_receive_batch(handle, nothing, no_wait, out, one, count);
    ferry_consumer_recover(handle);
    ferry_temporary_queue_create(handle, out);
    ferry_temporary_topic_open(handle, out);
    ferry_temporary_destination(handle, room, cap);
    ferry_message_create(out);
    ferry_message_clone(handle, out);
    ferry_message_reply(handle, out);
    ferry_message_reset(handle);
    ferry_message_set_read_only(handle);
    ferry_message_set_text(handle, text, len);
    ferry_message_append_body(handle, text, len);
    ferry_message_read_body(handle, number, room, cap, count);
    ferry_message_body_buffer(handle, out);
    ferry_message_set_attachment(handle, text, len);
    ferry_message_attachment_buffer(handle, out);
    ferry_message_encode(handle, out);
    ferry_message_dump(handle, flag, room, cap, count);
    ferry_message_set_string_field(handle, small, word);
    ferry_message_set_long_field(handle, small, number);
    ferry_message_get_string_field(handle, small, room, cap, count);
    ferry_message_clear_field(handle, small);
    ferry_message_set_long_property(handle, word, number);
    ferry_message_get_string_property(handle, word, room, cap, count);
    ferry_message_delete_property(handle, word);
    ferry_message_ack(handle);
    ferry_message_nack(handle);
    ferry_message_reject(handle, word);
    ferry_message_handled(handle, flag);
    ferry_buffer_data(handle, room, count);
    ferry_selector_create(text, len, out);
    ferry_selector_matches(handle, handle, room);
    ferry_wait(handle, no_wait);
    ferry_await(handle, small, number, no_wait);
    ferry_queue_create(out);
    ferry_watch(handle, small, number, handle, number);
    ferry_queue_take(handle, no_wait, room, one, count);
    ferry_message_set_body(handle, value);
    ferry_message_set_field(handle, small, value);
    ferry_message_from_packed(data, data_len, text, len, out);
    ferry_message_apply(handle, data, data_len, text, len);
    ferry_message_query(handle, data, data_len, room, cap, count);
    ferry_schema_register(word, data, data_len);
    ferry_message_graph(handle, format, out);
    ferry_message_set_graph(handle, handle, format);
    ferry_message_graph_bytes(handle, out);
    ferry_message_is_well_formed(handle, room);
    ferry_message_check_format(handle);
    ferry_graph_create(format, data, data_len, out);
    ferry_graph_convert(handle, format, out);
    ferry_graph_get(handle, word, small, room, nothing);
    ferry_graph_set(handle, word, value);
    ferry_graph_delete(handle, word);
    ferry_graph_format(handle, room, cap, count);
    ferry_graph_bytes(handle, out);
    ferry_graph_query(handle, data, data_len, room, cap, count);
    ferry_graph_apply(handle, data, data_len, text, len);
    ferry_dispatcher_create(out);
    ferry_dispatcher_on(handle, word, operation, context);
    ferry_dispatcher_add(handle, word, small);
    ferry_dispatcher_dispatch(handle, handle, out);
    ferry_dispatcher_run(handle, handle, no_wait);
    ferry_dispatcher_choose(handle, handle, room);
    ferry_dispatcher_refuse(handle, handle, out);
    ferry_dispatcher_reply(handle, handle, out);
    ferry_mediation_create(handle, word, handle, word, handle, out);
    ferry_mediation_next(handle, no_wait, out);
    ferry_mediation_conclude(handle, handle, outcome, word);
    ferry_mediation_get_state(handle, room);
    ferry_mediation_stop(handle);
    ferry_bus_create(out);
    ferry_bus_url(handle, room, cap);
    ferry_bus_cut_connections(handle, count);
    ferry_bus_set_refusing(handle, flag);
}

unsafe extern "C" {
    safe fn ferry_dispose(handle: u64);
    safe fn ferry_is_disposed(handle: u64) -> bool;
    safe fn ferry_live_handles() -> usize;
}

const DISPOSE: u8 = 255;

/// A client, a message that goes round, an object of each other kind, and then each call in turn
/// on each handle.
fn seeds() -> Vec<Vec<u8>> {
    const NONE: u8 = 31;
    check_declarations();
    let call = |name: &str, arguments: &[u8]| {
        let number = CALLS.iter().position(|(it, _)| it[6..] == *name).unwrap();
        [&[number as u8], arguments].concat()
    };
    let round = |settings: u8| {
        [
            call("client_create", &[0, NONE, 0]),
            call("options_create", &[settings, 0]),
            call("session_create", &[0, 1, 0]),
            call("producer_create", &[2, 0, NONE, 0]),
            call("consumer_create", &[2, 0, NONE, 0]),
            call("message_create", &[0]),
            call("producer_send", &[3, 5]),
            call("session_commit", &[2]),
            call("consumer_receive", &[4, 0]),
            call("graph_create", &[settings % 2, settings % 2, 0]),
            call("dispatcher_create", &[0]),
            call("dispatcher_on", &[8, 7, 1]),
            call("producer_create", &[0, 4, NONE, 0]),
            call("producer_send", &[9, 5]),
            call("mediation_create", &[0, 4, NONE, 0, NONE, 0]),
            call("mediation_next", &[10, 0]),
            call("bus_create", &[0]),
        ]
        .concat()
    };
    let mut seeds = Vec::new();
    for number in (0..CALLS.len() as u8).chain([DISPOSE]) {
        seeds.extend((0..13).map(|it| [round(it % 4), vec![number, it, 5, 0, 0]].concat()));
    }
    seeds
}

fn check(data: &[u8]) {
    let mut caller = Caller {
        choices: data.iter(),
        issued: Vec::new(),
        disposed: Vec::new(),
        has_dead_handle: false,
        made: Box::new(0),
        room: vec![0; ROOM / 8 + 1],
        last_data: &[],
    };
    for _ in 0..MAX_CALLS {
        let Some(&choice) = caller.choices.next() else {
            break;
        };
        (caller.has_dead_handle, *caller.made) = (false, 0);
        if choice >= 240 {
            let handle = caller.handle();
            ferry_dispose(handle);
            assert!(ferry_is_disposed(handle));
            caller
                .disposed
                .extend(caller.issued.iter().find(|it| **it == handle));
            continue;
        }
        let (name, call) = CALLS[usize::from(choice) % CALLS.len()];
        let status = call(&mut caller);
        assert_ne!(status, Status::FERRY_INTERNAL, "{name}");
        // A watch on what is gone is over at once, which is how its waiter learns of that.
        // A mediation needs its message only to send it, and fails the message if it has gone.
        let may_be_dead = matches!(
            name,
            "ferry_watch" | "ferry_await" | "ferry_mediation_conclude"
        );
        let has_worked = status == Status::FERRY_OK;
        assert!(
            !(has_worked && caller.has_dead_handle) || may_be_dead,
            "{name} takes a dead handle"
        );
        if *caller.made != 0 {
            assert!(has_worked, "{name} fails and gives a handle");
            assert!(
                !caller.issued.contains(&caller.made),
                "{name} gives a handle again"
            );
            caller.issued.push(*caller.made);
        }
    }
    caller.issued.into_iter().for_each(|it| ferry_dispose(it));
    assert_eq!(ferry_live_handles(), 0);
    for url in URLS {
        // SAFETY: it is a C string, and the error is optional.
        unsafe { ferry_bus_destroy(url.as_ptr(), null_mut()) };
    }
}

ferrymq_fuzz::target!(seeds, check);
