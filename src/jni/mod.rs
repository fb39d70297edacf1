//! The native methods of `ferrymq.jms.Native`. They translate arguments and errors, and hold no
//! messaging logic. `Native.java` documents each one.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};

use jni_sys::{JNI_ERR, JNI_OK, JNI_VERSION_1_8, JNINativeMethod, JavaVM, jint};

/// Defines `methods()`, which lists native methods by Java name and signature. Each body returns
/// an [`env::Outcome`], whose failure is thrown.
macro_rules! natives {
    ($($name:literal $signature:literal
        |$env:ident $(, $argument:ident: $type:ty)*| -> $result:ty $body:block)+) => {
        pub(super) fn methods() -> Vec<jni_sys::JNINativeMethod> {
            vec![$({
                extern "system" fn call(
                    $env: Env,
                    _class: jni_sys::jclass,
                    $($argument: $type),*
                ) -> $result {
                    $env.run(|| $body)
                }
                jni_sys::JNINativeMethod {
                    name: $name.as_ptr().cast_mut(),
                    signature: $signature.as_ptr().cast_mut(),
                    fnPtr: call as *mut std::ffi::c_void,
                }
            }),+]
        }
    };
}

mod cache;
mod env;
mod graph;
mod jndi;
mod mediation;
mod messages;
mod objects;
mod observation;
mod reconnection;

const CLASS: &CStr = c"ferrymq/jms/Native";

/// Registers the native methods with the class loader that is loading the library.
///
/// # Safety
/// Only a JVM calls it.
#[unsafe(no_mangle)]
unsafe extern "system" fn JNI_OnLoad(vm: *mut JavaVM, _reserved: *mut c_void) -> jint {
    let methods: Vec<JNINativeMethod> = [
        objects::methods(),
        graph::methods(),
        mediation::methods(),
        messages::methods(),
        reconnection::methods(),
        jndi::methods(),
        observation::methods(),
    ]
    .concat();
    let mut env: *mut jni_sys::JNIEnv = std::ptr::null_mut();
    // SAFETY: `vm` is the caller, `env` and `class` are used only once they are known to be valid,
    // and each method's function has the types that its signature names.
    let is_registered = unsafe {
        ((**vm).v1_2.GetEnv)(vm, (&raw mut env).cast(), JNI_VERSION_1_8) == JNI_OK && {
            let jni = &(**env).v1_2;
            let class = (jni.FindClass)(env, CLASS.as_ptr());
            let count = methods.len() as jint;
            !class.is_null() && (jni.RegisterNatives)(env, class, methods.as_ptr(), count) == JNI_OK
        }
    };
    if is_registered {
        JNI_VERSION_1_8
    } else {
        JNI_ERR
    }
}
