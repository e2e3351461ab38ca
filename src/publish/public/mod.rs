//! The public status pages, which have a listener of their own.
//!
//! A `selection` says which targets make up a component. `live` gives their current states, and
//! `history` reads their past ones, which `component_history` adds up. `summary` combines both with
//! the StatusPage's own text, and `render` sees nothing else, so no target, address, reason or
//! message can reach a page. `pages` caches what was rendered for a few seconds, and `routes`
//! serves it.

mod component_history;
mod condition;
mod feed;
mod format;
mod history;
mod live;
mod pages;
mod render;
mod routes;
mod selection;
mod summary;
mod unmatched;

pub(crate) use pages::Pages;
pub(crate) use routes::{Home, router};
pub(crate) use unmatched::Unmatched;
