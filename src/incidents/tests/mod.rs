//! The tracker as data in and data out, in a simulated world with its own clock.

mod cases;
pub(crate) mod properties;
pub(crate) mod world;
