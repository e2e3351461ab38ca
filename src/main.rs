//! canaryd: a health checker that finds its own targets.

mod check;
mod context;
mod diagnostic;
mod load;
mod lookup;
mod net;
mod objects;
mod resolve;
mod results;
mod spec;
mod value;

fn main() {}
