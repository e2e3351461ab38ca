//! The pages for customers, on a listener of their own.
//!
//! A `selection` says which targets make a component. `live` gives their states now and `past` their
//! history, each as a `condition` and as numbers. `summary` joins those with the StatusPage's own
//! words, and `render` sees nothing else. So no target, address, reason or message can reach a page.
//! `pages` keeps what was rendered for a few seconds, and `routes` serves it.

mod condition;
mod feed;
mod live;
mod pages;
mod past;
mod record;
mod render;
mod routes;
mod selection;
mod summary;
mod unmatched;
mod words;

pub(crate) use pages::Pages;
pub(crate) use routes::{Home, router};
pub(crate) use unmatched::Unmatched;
