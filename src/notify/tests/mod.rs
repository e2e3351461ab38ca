//! The dispatcher as data in and data out, on the simulated world of incidents and its clock.

mod cases;
mod properties;
mod simulation;
