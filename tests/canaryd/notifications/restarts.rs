//! `serve` is killed or stopped while it has something to tell.

use super::{Receiver, await_metric, end, folder};
use crate::incidents::{Proxy, await_open};
use crate::support::daemon::Daemon;
use crate::support::postgres::Postgres;

fn loses_and_repeats_nothing(store: &str) {
    let (proxy, receiver) = (Proxy::start(), Receiver::answering(503));
    let folder = folder(&proxy, 2, &[("hook", &receiver.spec())]);
    let serve = || Daemon::serve(&folder, &["--store", store]);
    let daemon = serve();
    proxy.answer("/0", 404);
    await_metric(&daemon, "queued", "hook", 1.0);
    proxy.answer("/0", 200);
    await_metric(&daemon, "queued", "hook", 2.0);
    proxy.answer("/1", 404);
    await_metric(&daemon, "queued", "hook", 3.0);
    end(daemon, "KILL");

    receiver.answer(200);
    let daemon = serve();
    let mut expected = vec!["opened app0", "recovered app0", "opened app1"];
    receiver.await_events(&expected);
    await_open(&daemon, &["app1"]);
    end(daemon, "TERM");

    proxy.answer("/1", 200);
    let daemon = serve();
    expected.push("recovered app1");
    let bodies = receiver.await_events(&expected);
    assert_eq!(bodies[2]["incident"]["key"], bodies[3]["incident"]["key"]);
    await_metric(&daemon, "delivered_total", "hook", 1.0);
}

#[test]
fn with_a_file_a_kill_loses_no_message_and_a_restart_repeats_none() {
    loses_and_repeats_nothing("history.db");
}

#[test]
fn with_postgresql_a_kill_loses_no_message_and_a_restart_repeats_none() {
    if let Some(postgres) = Postgres::start(None) {
        loses_and_repeats_nothing(&postgres.url());
    }
}

#[test]
fn messages_go_out_while_the_store_is_away_and_are_kept_once_it_is_back() {
    let Some(mut postgres) = Postgres::start(None) else {
        return;
    };
    let (proxy, receiver) = (Proxy::start(), Receiver::answering(200));
    let folder = folder(&proxy, 1, &[("hook", &receiver.spec())]);
    postgres.stop();
    let _daemon = Daemon::serve(&folder, &["--store", &postgres.url()]);
    proxy.answer("/0", 404);
    receiver.await_events(&["opened app0"]);
    postgres.resume();
    crate::support::eventually("the announced incident's row", || {
        let has_table = postgres
            .sql("SELECT tablename FROM pg_tables")
            .contains("notifications");
        let rows = match has_table {
            true => postgres.sql("SELECT name FROM notifications"),
            false => String::new(),
        };
        (rows.contains("announced/") && !rows.contains("queued/"))
            .then_some(())
            .ok_or(rows)
    });
}

#[test]
fn without_a_store_an_open_incident_is_announced_again_under_the_same_key() {
    let (proxy, receiver) = (Proxy::start(), Receiver::answering(200));
    proxy.answer("/0", 404);
    let folder = folder(&proxy, 1, &[("hook", &receiver.spec())]);
    let daemon = Daemon::serve(&folder, &[]);
    receiver.await_events(&["opened app0"]);
    end(daemon, "TERM");
    let _daemon = Daemon::serve(&folder, &[]);
    let bodies = receiver.await_events(&["opened app0", "opened app0"]);
    assert_eq!(bodies[0]["incident"]["key"], bodies[1]["incident"]["key"]);
}
