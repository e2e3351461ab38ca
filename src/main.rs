//! canaryd: a health checker that finds its own targets.

mod context;
mod diagnostic;
mod load;
mod resolve;
mod results;
mod spec;
mod value;

fn main() {}
