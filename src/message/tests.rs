//! Tests of what only the crate can reach.
