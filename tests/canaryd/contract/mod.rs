//! What released versions have promised, and every later one must keep.
//!
//! Each test observes the binary from outside, and describes what it sees as facts: a subject, such
//! as a flag, a field or a metric, and its traits. `tests/contract/*.txt` holds the facts of the
//! releases, and every one of them must still be observed. So an addition passes, and a removal or
//! a change fails. `tests/contract/stored/` holds what each release's operator left in a cluster.
//!
//! The data is never edited by hand. It was recorded from a build of commit 0d62148, version 0.1.0:
//!
//! ```text
//! RECORD_CONTRACT=1 TEST_BINARY=path/to/the/release cargo test --test canaryd contract::
//! ```
//!
//! A later release adds its own by the same command, which keeps every fact that is there. Before
//! that, add its new actions and result fields to `world.rs`, and its new routes to `outputs.rs`.

mod commands;
mod facts;
mod outputs;
mod schemas;
mod stored;
mod world;
