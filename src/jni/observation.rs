//! The native methods for logs, counters and traces.

use jni_sys::{jint, jlong};

use super::cache::{self, Source};
use super::env::{Array, Env, check};
use super::messages::put_answers;
use crate::client::Owner;
use crate::ffi::family::with_owner;
use crate::ffi::logs::ferry_queue_forward_logs;
use crate::ffi::observation::describe_span;

natives! {
    c"forwardLogs" c"(JI)V"
    |env, queue: u64, level: u32| -> () {
        check(|err| ferry_queue_forward_logs(queue, level, err))
    }

    c"counters" c"(J)[B"
    |env, handle: u64| -> Array {
        let counters = with_owner(handle, Owner::counters)?;
        env.array(counters.0.map(u64::to_le_bytes).as_flattened(), &[])
    }

    c"describeSpan" c"(JIJ[B[BI)[B"
    |env, link: u64, span: u32, key: jlong, image: Array, log: Array, log_len: jint| -> Array {
        cache::with(env, Source { key, image, log, log_len }, |slot, buffer| {
            buffer.clear();
            put_answers(&describe_span(link, span, &slot.message)?, b"pb", buffer)?;
            env.array(buffer, &[])
        })
    }
}
