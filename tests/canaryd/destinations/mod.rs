//! Each destination of a Notifier, through the binary: against stand-ins, and a real mail server.

mod email;
mod loading;
mod network;
mod services;
mod stand_ins;
mod target_text;

use crate::support::binary::{Folder, Output};

/// `canaryd notify spec.yaml`, with further arguments.
fn notify(spec: &str, arguments: &[&str]) -> Output {
    Folder::with_spec(spec).canaryd(&[&["notify", "spec.yaml"], arguments].concat())
}

/// The line of this Notifier has `words` in it.
#[track_caller]
fn assert_says(output: &Output, notifier: &str, words: &str) {
    let start = format!("default/{notifier}: ");
    let line = output.stdout.lines().find(|line| line.starts_with(&start));
    assert!(
        line.is_some_and(|line| line.contains(words)),
        "{notifier} does not say {words:?}:\n{}{}",
        output.stdout,
        output.stderr
    );
}

/// Not even ten characters of it.
#[track_caller]
fn assert_hides(printed: &str, secret: &str) {
    for start in 0..=secret.len() - 10 {
        assert!(!printed.contains(&secret[start..start + 10]), "{printed}");
    }
}
