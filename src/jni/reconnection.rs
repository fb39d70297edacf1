//! The native methods for changes of a connection's state, and for bearer tokens.

use std::mem::MaybeUninit;

use super::env::{Array, Env, attempt, check, until_nul};
use super::messages::put_run;
use crate::ffi::reconnection::*;

natives! {
    c"nextChange" c"(J)[B"
    |env, client: u64| -> Array {
        let mut change = MaybeUninit::uninit();
        if !attempt(|err| ferry_client_next_change(client, 0, Some(&mut change), err))? {
            return Ok(Array::default());
        }
        // SAFETY: a call that succeeds fills it.
        let ferry_change { kind, detail, .. } = unsafe { change.assume_init() };
        let mut out = vec![kind as u8, detail.status as u8];
        put_run(&mut out, |out| out.extend(until_nul(&detail.message)));
        env.array(&out, &[])
    }

    c"wantsToken" c"(J)Z"
    |env, client: u64| -> bool { attempt(|err| ferry_client_await_token_request(client, 0, err)) }

    c"provideToken" c"(JZ[B)V"
    |env, client: u64, is_token: bool, text: Array| -> () {
        let text = env.c_string(text)?;
        let token = if is_token { text.as_ptr() } else { std::ptr::null() };
        // SAFETY: it is a C string that outlives the call.
        check(|err| unsafe { ferry_client_provide_token(client, token, text.as_ptr(), err) })
    }
}
