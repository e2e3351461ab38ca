//! Who may report, and how a request is read.

use super::{JOB, TOKEN, await_failure, await_status, folder, post, post_with, send, spec};
use crate::support::binary::{Folder, canary};
use crate::support::daemon::Daemon;
use crate::support::eventually;
use crate::support::lab::free_port;

#[test]
fn a_wrong_token_and_an_unknown_step_get_the_same_answer_and_nothing_doubtful_counts() {
    let other = "steps: [{name: other, assert: [true]}, ";
    let folder = Folder::with_spec(&canary(&spec("1h", "").replace("steps: [", other)));
    let daemon = Daemon::serve(&folder, &[]);
    let url = daemon.url(JOB);
    let refused = post_with("wrong", &url);
    assert_eq!(refused.0, 401);
    for path in [
        "test/other",
        "test/none",
        "none/job",
        "test",
        "test/job/fail",
    ] {
        let url = daemon.url(&format!("/api/v1/heartbeats/default/{path}"));
        assert_eq!(post_with(TOKEN, &url), refused, "{path}");
    }
    for header in [None, Some("Bearer"), Some("Bearer "), Some(TOKEN)] {
        assert_eq!(post(&url, header, ""), refused, "{header:?}");
    }
    for query in ["ok=flase", "ok=", "status=failed", "message=failed"] {
        assert_eq!(post_with(TOKEN, &format!("{url}?{query}")).0, 400);
    }
    let bearer = format!("bearer {TOKEN}");
    let (status, why) = post(&url, Some(&bearer), "ok=false");
    assert!(status == 400 && why.contains("body"), "{status} {why}");
    let (status, why) = daemon.get(JOB);
    assert!(status == 405 && why.contains("POST"), "{status} {why}");
    assert_eq!(daemon.log().matches("report was refused").count(), 1);

    // An edit brings a run, which would see any of those that had counted.
    folder.write("spec.yaml", canary(&spec("2h", "")));
    let report = daemon.await_report("the edit", |it| it.step("other").is_null());
    assert_eq!(report.step("job")["status"], "skipped");
    assert_eq!(post(&format!("{url}?ok=true"), Some(&bearer), "{}").0, 204);
    await_status(&daemon, "passed");
}

#[test]
fn the_steps_token_is_the_only_one_needed_on_either_listener_and_opens_nothing_else() {
    let folder = folder("1h");
    folder.write("staff", "staff-token");
    let public = format!("127.0.0.1:{}", free_port());
    let arguments = ["--auth-token-file", "staff", "--public-listen", &public];
    let daemon = Daemon::serve(&folder, &arguments);
    for url in [daemon.url(JOB), format!("http://{public}{JOB}")] {
        assert_eq!(post_with(TOKEN, &url).0, 204);
        assert_eq!(post_with("staff-token", &url).0, 401);
    }
    assert_eq!(post_with(TOKEN, &daemon.url("/api/v1/canaries")).0, 401);
    let log = eventually("a pass", || match daemon.log() {
        log if log.contains("passing") => Ok(log),
        log => Err(log),
    });
    let is_expected = |line: &str| !line.contains("WARN") || line.contains("report was refused");
    assert!(log.lines().all(is_expected), "{log}");
}

#[test]
fn a_token_follows_its_file_and_one_that_is_empty_or_gone_admits_nobody() {
    let params = "runOnChange: true, params: [{name: key, expression: '$(params.file)'}, \
        {name: file, valueFrom: {file: token}}]";
    let spec = spec("1h", params).replace(TOKEN, "$(params.key)");
    let folder = Folder::with_spec(&canary(&spec));
    folder.write("token", "first\n");
    let daemon = Daemon::serve(&folder, &[]);
    let await_answer = |token, wanted| {
        eventually("an answer", || match post_with(token, &daemon.url(JOB)) {
            (status, _) if status == wanted => Ok(()),
            other => Err(format!("{other:?}")),
        })
    };
    await_answer("first", 204);
    folder.write("token", "second");
    await_answer("second", 204);
    assert_eq!(post_with("first", &daemon.url(JOB)).0, 401);

    folder.write("token", " \n");
    await_answer("second", 401);
    assert_eq!(post_with("", &daemon.url(JOB)).0, 401);
    await_failure(&daemon, "template", "the token is empty");
    std::fs::remove_file(folder.path("token")).unwrap();
    await_failure(&daemon, "missing", "there is no file token");
    folder.write("token", "third");
    await_status(&daemon, "passed");
    await_answer("third", 204);
}

#[test]
fn a_message_is_bounded_text_and_a_literal_token_is_shown_nowhere() {
    let folder = folder("1h");
    let daemon = Daemon::serve(&folder, &["--store", "history.db", "--log-level", "debug"]);
    let message = format!("%3Cb%3Ecurl%0A{TOKEN}+$(1)+{}", "x".repeat(5_000));
    send(&daemon, &format!("{JOB}?ok=false&message={message}"));
    let report = await_failure(&daemon, "unhealthy", ": <b>curl *** $(1) xxx");
    let said = report.result("job")["details"]["message"].as_str().unwrap();
    assert!(said.len() == 256 && said.ends_with('…'), "{said}");
    crate::incidents::await_open(&daemon, &["job"]);

    let routes = "/ /?canary=default/test /metrics /api/v1/canaries /api/v1/incidents";
    let mut shown = Vec::from_iter(routes.split(' ').map(|route| daemon.get(route).1));
    assert!(shown[1].contains("&lt;b&gt;curl") && !shown[1].contains("<b>curl"));
    shown.push(daemon.log());
    for file in ["history.db", "history.db-wal"] {
        let bytes = std::fs::read(folder.path(file)).unwrap();
        shown.push(String::from_utf8_lossy(&bytes).into_owned());
    }
    assert_eq!(shown.iter().position(|text| text.contains(TOKEN)), None);
}
