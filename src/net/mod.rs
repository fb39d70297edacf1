//! Sockets and the I/O loop.
