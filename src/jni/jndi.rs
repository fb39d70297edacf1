//! The native methods on a JNDI directory.

use std::mem::MaybeUninit;

use jni_sys::jlong;

use super::env::{Array, Env, check};
use super::objects::opened;
use crate::config::Directory;
use crate::ffi::jndi::{ferry_jndi_create, ferry_jndi_kind};
use crate::ffi::objects::with_object;

natives! {
    c"createDirectory" c"([B)J"
    |env, entries: Array| -> jlong {
        let entries = env.bytes(entries)?;
        let (start, len) = (entries.as_ptr().cast(), entries.len());
        // SAFETY: the bytes outlive the call.
        opened(|out, err| unsafe { ferry_jndi_create(start, len, out, err) })
    }

    c"directoryNames" c"(J)[B"
    |env, directory: u64| -> Array {
        let names: String = with_object(directory, |directory: &Directory| {
            Ok(directory.names().flat_map(|(name, _)| [name, "\0"]).collect())
        })?;
        env.array(names.as_bytes(), &[])
    }

    c"directoryKind" c"(J[B)I"
    |env, directory: u64, name: Array| -> u32 {
        let (name, mut kind) = (env.c_string(name)?, MaybeUninit::new(0));
        // SAFETY: it is a C string that outlives the call, and `kind` always holds a number.
        unsafe {
            check(|err| ferry_jndi_kind(directory, name.as_ptr(), Some(&mut kind), err))?;
            Ok(kind.assume_init())
        }
    }

    c"directoryText" c"(J[B)[B"
    |env, directory: u64, name: Array| -> Array {
        let name = env.bytes(name)?;
        let text = |directory: &Directory| directory.text(&String::from_utf8_lossy(&name));
        env.array(with_object(directory, text)?.as_bytes(), &[])
    }
}
