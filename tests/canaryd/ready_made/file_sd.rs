//! The ready-made Canary that dials the targets of a Prometheus file.

use serde_json::json;

use super::{command, ready_made};
use crate::support::binary::{Folder, Output, Report, assert_failed};
use crate::support::daemon::Daemon;
use crate::support::lab::free_port;
use crate::support::web::{Web, answering};

fn run(targets: &str) -> Report {
    let folder = Folder::new();
    let param = format!("file={}", folder.write("targets", targets).display());
    Output::of(&mut command(&folder, "file-sd.yaml", "", &[&param])).report()
}

#[test]
fn file_sd_finds_the_url_and_the_address_that_do_not_answer() {
    let web = Web::http(answering(200, "ok").nest_service("/broken", answering(503, "down")));
    let (open, closed) = (
        web.address.to_string(),
        format!("127.0.0.2:{}", free_port()),
    );
    let groups = json!([
        {"targets": [web.url("/"), open], "labels": {"job": "web"}},
        {"labels": {"job": "none"}},
        {"targets": null},
        {"targets": [web.url("/broken"), closed, open]},
    ]);
    for text in [groups.to_string(), serde_yaml::to_string(&groups).unwrap()] {
        let report = run(&text);
        assert_eq!(
            report.targets("answers"),
            [web.url("/"), web.url("/broken")]
        );
        assert_eq!(report.targets("accepts"), [&open, &closed]);
        for (step, reason, words) in [
            ("answers", "status", "503"),
            ("accepts", "connect", "refused"),
        ] {
            assert_eq!(report.results(step)[0]["ok"], true);
            assert_failed(&report.results(step)[1], reason, words);
        }
    }
}

#[test]
fn file_sd_takes_a_target_with_no_port_to_be_on_port_80() {
    // The name is never resolved, so nothing is dialled.
    assert_eq!(
        run("- targets: [shop.test]").targets("accepts"),
        ["shop.test:80"]
    );
}

#[test]
fn file_sd_fails_for_a_file_that_lists_nothing() {
    for text in ["", "[]", "- targets: []"] {
        run(text).assert_failed("listed", "assert", "lists no target");
    }
}

#[test]
fn file_sd_follows_its_file() {
    let [first, second] = [(); 2].map(|()| Web::http(answering(200, "ok")));
    let spec = ready_made("file-sd.yaml").replace("@every 1m", "@yearly");
    let folder = Folder::with_spec(&spec);
    let list = |web: &Web| {
        folder.write(
            "targets.json",
            json!([{"targets": [web.url("/")]}]).to_string(),
        )
    };
    list(&first);
    let daemon = Daemon::serve(&folder, &[]);
    daemon.await_report("the first", |it| it.targets("answers") == [first.url("/")]);
    list(&second);
    daemon.await_report("the second", |it| {
        it.targets("answers") == [second.url("/")]
    });
}
