//! The commands that are clients, as processes. With `--ignored`, those that apply to any broker run
//! on the one at `FERRYMQ_TEST_URL`.

/// Lists tests that take a `&Site`, to run on the bus and on a broker.
macro_rules! everywhere {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            use crate::cli::site::Site;
            #[test]
            fn bus() { super::$name(&Site::bus()) }
            #[test]
            #[ignore = "needs a broker at FERRYMQ_TEST_URL"]
            fn broker() { super::$name(&Site::broker()) }
        }
    )+};
}

mod arguments;
mod guides;
mod json;
mod moving;
mod receiving;
mod sending;
mod site;
mod watching;
