//! The native methods of the body as a tree.

use jni_sys::{jint, jlong};

use super::cache::{self, Source};
use super::env::{Array, Env, check};
use super::mediation::{optional_text, whole};
use super::messages::parcel;
use crate::ffi::ferry_status::{FERRY_OK, FERRY_TOO_SMALL};
use crate::ffi::message::graph::{
    ferry_graph_apply, ferry_graph_query, new_graph, reading, set_graph,
};
use crate::{Graph, register_schema};

natives! {
    c"registerSchema" c"([B[B)V"
    |env, name: Array, schema: Array| -> () {
        Ok(register_schema(&optional_text(env, name)?.unwrap_or_default(), &env.bytes(schema)?)?)
    }

    c"createGraph" c"([B[B)J"
    |env, format: Array, data: Array| -> u64 {
        let format = optional_text(env, format)?.unwrap_or_default();
        let graph = match data.is_null() {
            true => Graph::new(&format)?,
            false => Graph::parse(&format, &env.bytes(data)?)?,
        };
        Ok(new_graph(Some(graph))?)
    }

    c"convertGraph" c"(J[B)J"
    |env, graph: u64, format: Array| -> u64 {
        let format = optional_text(env, format)?;
        let copy = reading(graph, |graph| match &format {
            Some(format) => graph.convert(format),
            None => Ok(graph.clone()),
        })?;
        Ok(new_graph(Some(copy))?)
    }

    c"queryGraph" c"(J[B)[B"
    |env, graph: u64, request: Array| -> Array {
        let (request, mut answers) = (env.bytes(request)?, vec![0_u8; 1024]);
        loop {
            let (mut size, mut is_too_small) = (std::mem::MaybeUninit::new(0), false);
            check(|err| {
                let (buf, cap) = (answers.as_mut_ptr().cast(), answers.len());
                let (start, len) = (request.as_ptr().cast(), request.len());
                // SAFETY: both runs of bytes are vectors' that outlive the call.
                let status =
                    unsafe { ferry_graph_query(graph, start, len, buf, cap, Some(&mut size), err) };
                is_too_small = status == FERRY_TOO_SMALL;
                if is_too_small { FERRY_OK } else { status }
            })?;
            // SAFETY: it starts initialized.
            answers.resize(unsafe { size.assume_init() }, 0);
            if !is_too_small {
                return env.array(&answers, &[]);
            }
        }
    }

    c"applyToGraph" c"(J[B)V"
    |env, graph: u64, changes: Array| -> () {
        let changes = env.bytes(changes)?;
        let (start, len) = (changes.as_ptr().cast(), changes.len());
        // SAFETY: the bytes outlive the call.
        check(|err| unsafe { ferry_graph_apply(graph, start, len, std::ptr::null(), 0, err) })
    }

    c"graphOf" c"(J[B[BI[BII[B)J"
    |env, key: jlong, image: Array, log: Array, log_len: jint,
        content: Array, start: jint, len: jint, format: Array| -> u64 {
        let message = whole(env, Source { key, image, log, log_len }, (content, start, len))?;
        let graph = match optional_text(env, format)? {
            Some(format) => message.new_graph(&format)?,
            None => message.graph()?,
        };
        Ok(new_graph(graph)?)
    }

    c"graphBytes" c"(J[B[BI[BII)[B"
    |env, key: jlong, image: Array, log: Array, log_len: jint,
        content: Array, start: jint, len: jint| -> Array {
        let message = whole(env, Source { key, image, log, log_len }, (content, start, len))?;
        env.array(&message.graph_bytes()?, &[])
    }

    c"withGraph" c"(J[B[BIJ[B)[B"
    |env, key: jlong, image: Array, log: Array, log_len: jint, graph: u64, format: Array| -> Array {
        let format = optional_text(env, format)?;
        cache::with(env, Source { key, image, log, log_len }, |slot, buffer| {
            let mut copy = slot.message.clone();
            set_graph(&mut copy, graph, format.as_deref())?;
            parcel(env, &mut copy, false, buffer)
        })
    }
}
