//! The lookups: actions that find things for later steps to check. Each is one file or folder, with
//! its spec.
//!
//! One that gets an answer sets `count`, its lists and a note, even when the answer is empty.
//! Whether empty passes, and what to do with no answer, is the engine's to say.

pub(crate) mod dns;
pub(crate) mod endpoints;
mod inventory;
mod problems;
mod query;
mod related;
pub(crate) mod release;
pub(crate) mod resource;
pub(crate) mod secret;
mod subject;
mod survey;

pub(crate) use inventory::{Checkable, Inventory, ObjectId};
