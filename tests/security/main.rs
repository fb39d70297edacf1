//! TLS, WebSocket, logins and rights, between our client and `ferrymq serve`.

mod limits;
mod logins;
mod others;
#[allow(dead_code)]
#[path = "../serve/process.rs"]
mod process;
mod rights;
mod site;
mod tls;
mod transports;
