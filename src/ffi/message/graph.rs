//! The body as a tree (`docs/tree.md`).

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

use parking_lot::RwLock;

use super::body::{ferry_buffer, new_buffer};
use super::packed_in::{Packed, unknown};
use super::packed_out::Dialect;
use super::query::{Subject, ask_from_c, query};
use super::space::{ferry_space, give, give_text};
use super::value::{ferry_type, ferry_value, value_type};
use super::{change, ferry_message};
use crate::ffi::guard::{c_text, ferry_error, ferry_status, guard, required, slice};
use crate::ffi::handles::ferry_handle;
use crate::ffi::objects::{Close, Kind, Object, new_object, with_message, with_object};
use crate::message::{Datum, Rules, ValueType};
use crate::{Field, Graph, Message, Result};

/// A copy of a body as a tree. Changes reach a message by `ferry_message_set_graph`.
pub type ferry_graph = ferry_handle;

impl Close for RwLock<Graph> {}

impl Object for RwLock<Graph> {
    const KIND: Kind = Kind::Graph;
}

pub(crate) fn reading<R>(g: ferry_graph, call: impl FnOnce(&Graph) -> Result<R>) -> Result<R> {
    with_object(g, |graph: &RwLock<Graph>| call(&graph.read()))
}

fn writing<R>(g: ferry_graph, call: impl FnOnce(&mut Graph) -> Result<R>) -> Result<R> {
    with_object(g, |graph: &RwLock<Graph>| call(&mut graph.write()))
}

/// A copy that shares the body, so that other threads can use the message during a long parse.
fn snapshot(m: ferry_message) -> Result<Message> {
    with_message(m, |slot| Ok(slot.message.clone()))
}

/// A handle for a tree, or 0 for none.
pub(crate) fn new_graph(graph: Option<Graph>) -> Result<ferry_graph> {
    graph.map_or(Ok(0), |graph| new_object(RwLock::new(graph)))
}

pub(crate) fn set_graph(message: &mut Message, g: ferry_graph, format: Option<&str>) -> Result<()> {
    if g != 0 {
        return reading(g, |graph| message.set_graph(graph, format));
    }
    Message::new().new_graph(format.unwrap_or("JMS:"))?;
    message.clear_body()?;
    message.clear(Field::Format)
}

/// Runs an entry point that gives a new tree, or 0 for none.
fn create(
    out: Option<&mut MaybeUninit<ferry_graph>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
    make: impl FnOnce() -> Result<Option<Graph>>,
) -> ferry_status {
    guard(err, || {
        let out = required(out, "out")?.write(0);
        *out = new_graph(make()?)?;
        Ok(())
    })
}

/// Runs an entry point that gives a new buffer.
fn serialize(
    out: Option<&mut MaybeUninit<ferry_buffer>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
    make: impl FnOnce() -> Result<Vec<u8>>,
) -> ferry_status {
    guard(err, || {
        let out = required(out, "out")?.write(0);
        *out = new_buffer(make()?.into())?;
        Ok(())
    })
}

/// # Safety
/// As for [`c_text`].
unsafe fn optional_format<'a>(format: *const c_char) -> Result<Option<&'a str>> {
    // SAFETY: the caller vouches for the same.
    ((!format.is_null()).then(|| unsafe { c_text(format, "format") })).transpose()
}

/// Registers `len` bytes of JSON Schema for the whole process, as the format `JSON:<name>`, in
/// place of any with that name. A `$ref` may name a schema that is already registered.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_schema_register(
    name: *const c_char,
    json: *const c_char,
    len: usize,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    guard(err, || unsafe {
        crate::register_schema(c_text(name, "name")?, slice(json.cast(), len, "json")?)
    })
}

/// Gives a copy of the body as a tree, which the caller owns: read as `format`, or by the message's
/// own format if that is NULL. The format `JMS:` has no tree, and gives 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_graph(
    m: ferry_message,
    format: *const c_char,
    out: Option<&mut MaybeUninit<ferry_graph>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    create(out, err, || match unsafe { optional_format(format) }? {
        Some(format) => snapshot(m)?.new_graph(format),
        None => snapshot(m)?.graph(),
    })
}

/// Replaces the body and the format by a tree, converted to `format` unless that is NULL. A `g` of
/// 0 leaves no body.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_message_set_graph(
    m: ferry_message,
    g: ferry_graph,
    format: *const c_char,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    change(m, err, |message| {
        // SAFETY: the header's rule for pointers.
        set_graph(message, g, unsafe { optional_format(format) }?)
    })
}

/// Gives the serialized body, checked against its format; a map or stream as JSON. The caller owns
/// the buffer.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_message_graph_bytes(
    m: ferry_message,
    out: Option<&mut MaybeUninit<ferry_buffer>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    serialize(out, err, || snapshot(m)?.graph_bytes())
}

/// Says whether the body can be read by its format.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_message_is_well_formed(
    m: ferry_message,
    out: Option<&mut MaybeUninit<bool>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        required(out, "out")?.write(snapshot(m)?.is_well_formed());
        Ok(())
    })
}

/// Fails, and says why, if the body cannot be read by its format.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_message_check_format(
    m: ferry_message,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || snapshot(m)?.check_format())
}

/// Makes a tree, which the caller owns, from `len` bytes of a serialized body; or an empty one if
/// `data` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_graph_create(
    format: *const c_char,
    data: *const c_void,
    len: usize,
    out: Option<&mut MaybeUninit<ferry_graph>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    create(out, err, || {
        // SAFETY: the header's rule for pointers.
        let (format, bytes) =
            unsafe { (c_text(format, "format")?, slice(data.cast(), len, "data")?) };
        match data.is_null() {
            true => Graph::new(format).map(Some),
            false => Graph::parse(format, bytes).map(Some),
        }
    })
}

/// Gives a copy of a tree, which the caller owns: in `format`, or in its own if that is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_graph_convert(
    g: ferry_graph,
    format: *const c_char,
    out: Option<&mut MaybeUninit<ferry_graph>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    create(out, err, || match unsafe { optional_format(format) }? {
        Some(format) => reading(g, |graph| graph.convert(format).map(Some)),
        None => reading(g, |graph| Ok(Some(graph.clone()))),
    })
}

/// Copies out what is at a path such as `order/items[1]/sku`, as the type `wanted`. The first item
/// is `[1]`, and "" is the whole tree. If nothing is there, the type is `FERRY_TYPE_ABSENT`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_graph_get(
    g: ferry_graph,
    path: *const c_char,
    wanted: ferry_type,
    out: Option<&mut MaybeUninit<ferry_value>>,
    space: Option<&mut ferry_space>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    // SAFETY: the header's rule for pointers.
    guard(err, || unsafe {
        let (out, path) = (required(out, "out")?, c_text(path, "path")?);
        let value = reading(g, |graph| graph.get(path))?;
        out.write(give(value.map(Datum::from), wanted, space)?);
        Ok(())
    })
}

/// Puts a copy of a value at a path, and makes what is missing above it. An index one past the end
/// appends.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_graph_set(
    g: ferry_graph,
    path: *const c_char,
    value: ferry_value,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        // SAFETY: the header's rule for pointers.
        let (path, value) = unsafe { (c_text(path, "path")?, value.to_datum()?) };
        writing(g, |graph| graph.set(path, value))
    })
}

/// Removes what is at a path, if there is anything.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_graph_delete(
    g: ferry_graph,
    path: *const c_char,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        // SAFETY: the header's rule for pointers.
        let path = unsafe { c_text(path, "path") }?;
        writing(g, |graph| graph.delete(path).map(drop))
    })
}

/// Copies a tree's format into `buf` as text that ends with NUL. `len`, which may be NULL, gets its
/// length without the NUL, even with `FERRY_TOO_SMALL`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_graph_format(
    g: ferry_graph,
    buf: *mut c_char,
    cap: usize,
    len: Option<&mut MaybeUninit<usize>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        let format = reading(g, |graph| Ok(graph.format()))?;
        // SAFETY: the header's rule for pointers.
        unsafe { give_text(format.into(), buf, cap, len) }
    })
}

/// Gives a tree serialized, and checked against its format. The caller owns the buffer.
#[unsafe(no_mangle)]
pub extern "C" fn ferry_graph_bytes(
    g: ferry_graph,
    out: Option<&mut MaybeUninit<ferry_buffer>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    serialize(out, err, || reading(g, Graph::to_bytes))
}

/// For wrappers: as `ferry_message_query`, for a tree.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_graph_query(
    g: ferry_graph,
    request: *const c_void,
    len: usize,
    buf: *mut c_void,
    cap: usize,
    size: Option<&mut MaybeUninit<usize>>,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    let ask = |request: &_, room: &mut _| reading(g, |graph| query(graph, request, room));
    // SAFETY: the header's rule for pointers.
    guard(err, || unsafe {
        ask_from_c((request, len), (buf, cap), size, ask)
    })
}

impl Subject for Graph {
    fn answer(&self, question: u8, request: &mut Packed<'_>, out: &mut impl Dialect) -> Result<()> {
        let wanted = match question {
            b'c' => value_type(request.byte()?.into())?,
            _ => ValueType::Any,
        };
        let answer = match question {
            b'g' | b'c' => self.get(request.name()?)?,
            b'f' => Some(self.format().into()),
            b'y' => Some(self.to_bytes()?.into()),
            other => return Err(unknown("question", other)),
        };
        match answer {
            Some(value) => out.value(&value.convert(wanted, Rules::Lossless)?)?,
            None => out.absent(),
        }
        Ok(())
    }
}

/// For wrappers: as `ferry_message_apply`, for a tree.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferry_graph_apply(
    g: ferry_graph,
    changes: *const c_void,
    len: usize,
    side: *const c_void,
    side_len: usize,
    err: Option<&mut MaybeUninit<ferry_error>>,
) -> ferry_status {
    guard(err, || {
        // SAFETY: the header's rule for pointers.
        let mut changes = unsafe {
            Packed {
                rest: slice(changes.cast(), len, "changes")?,
                side: slice(side.cast(), side_len, "side")?,
            }
        };
        writing(g, |graph| {
            while let Some(change) = changes.rest.split_off_first() {
                match *change {
                    b's' => graph.set(changes.name()?, changes.datum()?)?,
                    b'x' => drop(graph.delete(changes.name()?)?),
                    other => return Err(unknown("change", other)),
                }
            }
            Ok(())
        })
    })
}
