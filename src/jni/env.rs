//! The few JNI calls that are needed: byte arrays in and out, and exceptions.
//!
//! Text crosses as UTF-8 in byte arrays, because JNI's own strings mangle NUL and emoji. Nothing
//! of the JVM's is kept past a call.

use std::ffi::{CStr, CString, c_char};
use std::mem::MaybeUninit;

use jni_sys::{JNIEnv, JNINativeInterface__1_2, jbyteArray, jint, jvalue};

use super::CLASS;
use crate::error::{Error, error};
use crate::ffi::guard::contain;
use crate::ffi::{ferry_error, ferry_status};

/// Why a native method failed.
pub struct Failure(Box<ferry_error>);

pub type Outcome<T> = Result<T, Failure>;

impl From<Error> for Failure {
    #[cold]
    fn from(error: Error) -> Self {
        Self(Box::new((&error).into()))
    }
}

/// Makes a call of the C ABI. False if its time ran out.
pub fn attempt(
    call: impl FnOnce(Option<&mut MaybeUninit<ferry_error>>) -> ferry_status,
) -> Outcome<bool> {
    let mut error = MaybeUninit::uninit();
    match call(Some(&mut error)) {
        ferry_status::FERRY_OK => Ok(true),
        ferry_status::FERRY_TIMEOUT => Ok(false),
        // SAFETY: a call that fails fills its error.
        _ => Err(Failure(Box::new(unsafe { error.assume_init() }))),
    }
}

/// Makes a call of the C ABI that has no time limit, or that cannot be repeated.
pub fn check(
    call: impl FnOnce(Option<&mut MaybeUninit<ferry_error>>) -> ferry_status,
) -> Outcome<()> {
    let mut error = MaybeUninit::uninit();
    match call(Some(&mut error)) {
        ferry_status::FERRY_OK => Ok(()),
        // SAFETY: a call that fails fills its error.
        _ => Err(Failure(Box::new(unsafe { error.assume_init() }))),
    }
}

/// The bytes of a C string that fills part of an array.
pub fn until_nul(text: &[c_char]) -> Vec<u8> {
    let bytes = text.iter().map(|byte| *byte as u8);
    bytes.take_while(|byte| *byte != 0).collect()
}

/// A `byte[]` of the current call, or null.
#[repr(transparent)]
#[derive(Clone, Copy, Default)]
pub struct Array(jbyteArray);

impl Array {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }
}

/// The JNI environment of the current call. Only the JVM makes one.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Env(*mut JNIEnv);

impl Env {
    #[inline(always)]
    fn jni(&self) -> &JNINativeInterface__1_2 {
        // SAFETY: the JVM's table is valid throughout the call, and is of version 1.8 or later.
        unsafe { &(**self.0).v1_2 }
    }

    #[inline(always)]
    fn has_exception(self) -> bool {
        // SAFETY: it may be called at any time.
        unsafe { (self.jni().ExceptionCheck)(self.0) }
    }

    /// Runs a native method's body, and throws its failure or panic.
    #[inline(always)]
    pub fn run<T: Default>(self, body: impl FnOnce() -> Outcome<T>) -> T {
        let outcome = contain(|| Ok(body())).unwrap_or_else(|panic| Err(panic.into()));
        outcome.unwrap_or_else(|failure| {
            self.throw(&failure.0);
            T::default()
        })
    }

    /// Has `Native.fail` throw, unless the JVM has thrown already.
    #[cold]
    fn throw(self, error: &ferry_error) {
        const SIGNATURE: &CStr = c"(I[B)V";
        if self.has_exception() {
            return;
        }
        let Ok(text) = self.array(&until_nul(&error.message), &[]) else {
            return;
        };
        let status = error.status as jint;
        let arguments = [jvalue { i: status }, jvalue { l: text.0 }];
        // SAFETY: a step that gives null has thrown and is the last, and the arguments fit.
        unsafe {
            let class = (self.jni().FindClass)(self.0, CLASS.as_ptr());
            if class.is_null() {
                return;
            }
            let find = self.jni().GetStaticMethodID;
            let fail = find(self.0, class, c"fail".as_ptr(), SIGNATURE.as_ptr());
            if !fail.is_null() {
                (self.jni().CallStaticVoidMethodA)(self.0, class, fail, arguments.as_ptr());
            }
        }
    }

    /// Replaces the content of `out` by part of an array.
    #[inline(always)]
    pub fn read(self, array: Array, start: jint, len: jint, out: &mut Vec<u8>) -> Outcome<()> {
        out.clear();
        if len == 0 {
            return Ok(());
        }
        if array.is_null() || len < 0 {
            return Err(no_such_bytes());
        }
        out.reserve(len as usize);
        // SAFETY: there is room for `len` bytes, which the JVM writes unless it throws.
        unsafe {
            (self.jni().GetByteArrayRegion)(self.0, array.0, start, len, out.as_mut_ptr().cast());
            if self.has_exception() {
                return Err(no_such_bytes());
            }
            out.set_len(len as usize);
        }
        Ok(())
    }

    /// A copy of a whole array; nothing for null.
    pub fn bytes(self, array: Array) -> Outcome<Vec<u8>> {
        let mut out = Vec::new();
        if !array.is_null() {
            // SAFETY: it is an array.
            let len = unsafe { (self.jni().GetArrayLength)(self.0, array.0) };
            self.read(array, 0, len, &mut out)?;
        }
        Ok(out)
    }

    /// A copy of a whole array, as a C string.
    pub fn c_string(self, array: Array) -> Outcome<CString> {
        let refusal = |_| error!(InvalidArgument, "a URL, name or option cannot hold U+0000");
        Ok(CString::new(self.bytes(array)?).map_err(refusal)?)
    }

    /// A new array that holds `head` and then `tail`.
    #[inline(always)]
    pub fn array(self, head: &[u8], tail: &[u8]) -> Outcome<Array> {
        let len = jint::try_from(head.len() + tail.len()).map_err(|_| no_such_bytes())?;
        // SAFETY: no exception is pending, and both parts lie within the new array.
        unsafe {
            let array = (self.jni().NewByteArray)(self.0, len);
            if array.is_null() {
                return Err(no_such_bytes());
            }
            for (start, part) in [(0, head), (head.len(), tail)] {
                if !part.is_empty() {
                    let (start, len) = (start as jint, part.len() as jint);
                    let bytes = part.as_ptr().cast();
                    (self.jni().SetByteArrayRegion)(self.0, array, start, len, bytes);
                }
            }
            Ok(Array(array))
        }
    }
}

#[cold]
fn no_such_bytes() -> Failure {
    error!(InvalidArgument, "a byte array has an impossible size").into()
}
