//! Destinations and specs that do not work.

use super::{Receiver, SECRET, await_metric, end, folder};
use crate::incidents::Proxy;
use crate::support::daemon::Daemon;
use crate::support::web::Raw;

#[test]
fn a_destination_that_refuses_or_hangs_says_so_and_disturbs_no_other() {
    let (proxy, good, refusing) = (
        Proxy::start(),
        Receiver::answering(200),
        Receiver::answering(401),
    );
    let silent = Raw::start(async |stream| {
        let _held = stream;
        std::future::pending::<std::io::Result<()>>().await
    });
    let hanging = format!("wait: 0s, webhook: {{url: 'http://{}/'}}", silent.address);
    let folder = folder(
        &proxy,
        2,
        &[
            ("a-hanging", &hanging),
            ("a-refused", &refusing.spec()),
            ("good", &good.spec()),
        ],
    );
    let daemon = Daemon::serve(&folder, &["--store", "history.db", "--log-level", "debug"]);
    proxy.answer("/0", 404);
    await_metric(&daemon, "failing", "a-refused", 1.0);
    good.await_events(&["opened app0"]);
    proxy.answer("/0", 200);
    good.await_events(&["opened app0", "recovered app0"]);
    await_metric(&daemon, "failing", "good", 0.0);
    await_metric(&daemon, "queued", "a-refused", 2.0);
    assert_eq!(refusing.web.requests().len(), 1);

    let (page, log) = (daemon.get("/").1, daemon.log());
    assert!(
        page.contains("cannot deliver") && page.contains("a-refused: "),
        "{page}"
    );
    let logged = Vec::from_iter(
        log.lines()
            .filter(|it| it.contains("a-refused cannot deliver")),
    );
    assert!(logged.len() == 1 && logged[0].contains("401"), "{log}");
    let metrics = daemon.metrics().0;
    end(daemon, "KILL");
    let stored =
        ["history.db", "history.db-wal"].map(|name| std::fs::read(folder.path(name)).unwrap());
    let stored = String::from_utf8_lossy(&stored.concat()).into_owned();
    assert!(stored.contains("default/a-refused"));
    for text in [page, log, metrics, stored] {
        assert!(!text.contains(SECRET));
    }
}

#[test]
fn a_missing_param_shows_before_any_incident_and_messages_wait_for_it() {
    let (proxy, receiver) = (Proxy::start(), Receiver::answering(200));
    let spec = "wait: 0s, params: [{name: url, valueFrom: {file: url.txt}}], webhook: {url: $(params.url)}";
    let folder = folder(&proxy, 1, &[("hook", spec)]);
    let daemon = Daemon::serve(&folder, &[]);
    await_metric(&daemon, "failing", "hook", 1.0);
    assert!(
        daemon
            .log()
            .contains("params.url: there is no file url.txt")
    );
    proxy.answer("/0", 404);
    await_metric(&daemon, "failed_attempts_total", "hook", 1.0);
    folder.write("url.txt", receiver.url() + "\r\n");
    receiver.await_events(&["opened app0"]);
    await_metric(&daemon, "failing", "hook", 0.0);
}

#[test]
fn a_missing_param_that_only_a_header_reads_shows_too() {
    let (proxy, receiver) = (Proxy::start(), Receiver::answering(200));
    let spec = format!(
        "params: [{{name: key, valueFrom: {{file: key.txt}}}}], webhook: {{url: '{}', headers: {{X-Key: $(params.key)}}}}",
        receiver.url()
    );
    let folder = folder(&proxy, 1, &[("hook", &spec)]);
    let daemon = Daemon::serve(&folder, &[]);
    await_metric(&daemon, "failing", "hook", 1.0);
    folder.write("key.txt", SECRET);
    await_metric(&daemon, "failing", "hook", 0.0);
}

#[test]
fn an_edit_keeps_what_is_announced_and_a_bad_one_keeps_the_last_good_notifier() {
    let (proxy, first, second) = (
        Proxy::start(),
        Receiver::answering(200),
        Receiver::answering(200),
    );
    let folder = folder(&proxy, 1, &[("hook", &first.spec())]);
    let spec = std::fs::read_to_string(folder.path("spec.yaml")).unwrap();
    let daemon = Daemon::serve(&folder, &[]);
    let await_reload = |good| {
        daemon.await_metrics("a reload", |it| {
            it.value("canaryd_config_last_reload_successful", "") == Some(good)
        })
    };
    folder.write("spec.yaml", spec.replace("wait:", "wiat:"));
    await_reload(0.0);
    proxy.answer("/0", 404);
    first.await_events(&["opened app0"]);

    folder.write("spec.yaml", spec.replace(&first.url(), &second.url()));
    await_reload(1.0);
    proxy.await_runs(2);
    proxy.answer("/0", 200);
    second.await_events(&["recovered app0"]);
    assert_eq!(first.events(), ["opened app0"]);
}
