//! Writes `include/ferrymq.h` from `src/ffi`, and names the shared library.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=src/ffi");
    println!("cargo::rerun-if-changed=cbindgen.toml");
    cbindgen::Builder::new()
        .with_config(cbindgen::Config::from_file("cbindgen.toml").expect("cbindgen.toml is valid"))
        .with_src("src/ffi/mod.rs")
        .generate()
        .expect("src/ffi parses")
        .write_to_file("include/ferrymq.h");

    if env::var("CARGO_CFG_TARGET_OS").as_deref() == Ok("linux") {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libferrymq.so.0");
        // The I/O thread outlives any `dlclose`, so its code must stay mapped.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    }
}
