//! Steps that build on each other: cookies, cleaning up, and numbers from answers.

mod cleanup;
mod cookies;
mod metrics;
