//! Finding out why one check fails: `--target`, `-v`, `cny/NAME` and `canaryd check`.

mod focus;
mod stored;
mod trace;
mod urls;

use crate::support::daemon::Daemon;
use crate::support::eventually;

/// The command that the view of the open incident about `target` shows.
#[track_caller]
fn command_on_the_page(daemon: &Daemon, target: &str) -> String {
    let id = eventually("an incident", || {
        let answer: serde_json::Value =
            serde_json::from_str(&daemon.get("/api/v1/incidents").1).unwrap();
        let mut open = crate::support::binary::list(&answer["incidents"]).iter();
        let found = open.find(|it| it["subject"].as_str().unwrap().contains(target));
        found
            .map(|it| it["id"].to_string().replace('"', ""))
            .ok_or(answer.to_string())
    });
    let page = daemon.get(&format!("/?incident={id}")).1;
    let (_, rest) = page.split_once(r#"<code id="command">"#).expect(&page);
    let escaped = rest.split_once("</code>").unwrap().0;
    let entities = [
        ("&#x2f;", "/"),
        ("&#x27;", "'"),
        ("&quot;", "\""),
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&amp;", "&"),
    ];
    (entities.iter()).fold(escaped.to_owned(), |text, (entity, letter)| {
        text.replace(entity, letter)
    })
}

/// Has a shell run it, with `canaryd` as the binary under test.
fn paste(folder: &crate::support::binary::Folder, command: &str) -> std::process::Command {
    let script = format!("binary=$1; canaryd() {{ \"$binary\" \"$@\"; }}; {command}");
    folder.command_in_shell(&script, &[])
}
