//! The store on a real PostgreSQL.

use super::{await_seconds, await_store_failing, folder, refusal, row, seconds, spec, stop};
use crate::incidents::{Proxy, await_open, get_json, reread};
use crate::support::binary::list;
use crate::support::daemon::Daemon;
use crate::support::operator::{Release, path};
use crate::support::pki::Issued;
use crate::support::postgres::{PASSWORD, Postgres};

#[test]
fn two_replicas_change_leader_in_an_outage_and_it_stays_one_incident_with_its_true_start() {
    let (Some(release), Some(postgres)) = (Release::shared("ledger", &[]), Postgres::start(None))
    else {
        return;
    };
    let (proxy, url) = (Proxy::start(), postgres.url());
    let arguments = [
        "--store",
        &url,
        "--lease-duration",
        "4s",
        "--lease-renew-deadline",
        "3s",
    ];
    let first = release.operator(&arguments);
    release.apply_canary("ledger", "web", &spec(&proxy));
    await_seconds(&first, "app1", "up", 1.0);
    proxy.answer("/1", 404);
    let before = await_open(&first, &["app1"]).remove(0);
    release.await_object(&path("canaries", "ledger", "web"), "its incident", |it| {
        it["status"]["incidents"].is_array()
    });
    let second = release.operator(&arguments);
    await_seconds(&second, "app1", "down", 1.0);

    drop(first);
    second.await_metrics("a new leader", |it| {
        it.value("canaryd_leader", "") == Some(1.0)
    });
    await_seconds(&second, "app1", "down", 2.0);
    proxy.answer("/1", 200);
    await_open(&second, &[]);
    assert_eq!(await_seconds(&second, "app1", "up", 2.0)["incidents"], 1);
    let all = get_json(&second, "/api/v1/incidents?state=all");
    let [only] = list(&all["incidents"]) else {
        panic!("{all:#}");
    };
    assert_eq!(
        [&only["id"], &only["startedAt"]],
        [&before["id"], &before["startedAt"]]
    );
    let start: jiff::Timestamp = before["startedAt"].as_str().unwrap().parse().unwrap();
    assert_eq!(
        postgres.sql("SELECT started_at FROM spans WHERE state = 'down'"),
        start.as_millisecond().to_string()
    );
    assert_eq!(
        postgres.sql("SELECT count(*), min(body::json #>> '{end,1}') FROM incidents"),
        "1|recovered"
    );
    assert_eq!(postgres.sql("SELECT DISTINCT state FROM gaps"), "unknown");
}

#[test]
fn a_database_that_goes_away_stops_no_check_and_gets_all_that_waited() {
    let Some(mut postgres) = Postgres::start(None) else {
        return;
    };
    let proxy = Proxy::start();
    let folder = folder(&proxy);
    folder.write("url", format!("\u{feff}{}\r\n", postgres.url()));
    postgres.stop();
    let daemon = Daemon::serve(&folder, &["--store-url-file", "url"]);
    await_store_failing(&daemon, true);
    proxy.await_runs(1);
    postgres.resume();
    await_seconds(&daemon, "app0", "up", 1.0);

    postgres.stop();
    await_store_failing(&daemon, true);
    proxy.answer("/0", 404);
    let incident = await_open(&daemon, &["app0"]).remove(0);
    proxy.await_runs(2);
    proxy.answer("/0", 200);
    await_open(&daemon, &[]);
    let (status, body) = daemon.get("/api/v1/availability");
    assert!(
        status == 503 && body.contains("cannot read the PostgreSQL store"),
        "{body}"
    );
    assert_eq!((daemon.get("/").0, daemon.get("/healthz").0), (200, 200));

    postgres.resume();
    await_store_failing(&daemon, false);
    await_seconds(&daemon, "app0", "down", 0.0);
    let log = daemon.log();
    stop(daemon);
    let daemon = Daemon::serve(&folder, &["--store-url-file", "url"]);
    assert!(seconds(&row(&daemon, "app0"), "down") >= 2.0);
    assert_eq!(reread(&daemon, &incident)["outcome"], "recovered");
    assert!(!(log + &body).contains(&PASSWORD[5..]));
}

#[test]
fn locations_share_a_database_and_a_second_writer_or_a_newer_schema_is_refused() {
    let Some(postgres) = Postgres::start(None) else {
        return;
    };
    let (proxy, url) = (Proxy::start(), postgres.url());
    let folder = folder(&proxy);
    let daemons = ["eu", "us"].map(|it| {
        Daemon::spawn(folder.command(&["serve", "spec.yaml", "--store", &url, "--location", it]))
    });
    for (daemon, location) in daemons.iter().zip(["eu", "us"]) {
        crate::support::eventually("a ready daemon", || {
            daemon
                .try_get("/readyz")
                .ok()
                .filter(|it| it.0 == 200)
                .ok_or_else(|| daemon.log())
        });
        assert_eq!(
            await_seconds(daemon, "app0", "up", 1.0)["labels"]["location"],
            location
        );
        assert_eq!(
            list(&get_json(daemon, "/api/v1/availability")["rows"]).len(),
            3
        );
    }
    let report = folder
        .canaryd(&[
            "availability",
            "--store",
            &url,
            "--by",
            "location",
            "-o",
            "csv",
        ])
        .stdout;
    assert!(
        report.contains("\neu,1,") && report.contains("\nus,1,"),
        "{report}"
    );
    let said = refusal(&folder, &["--store", &url, "--location", "eu"]);
    assert!(
        said.contains("cannot use the PostgreSQL store: another daemon writes to it"),
        "{said}"
    );

    daemons.into_iter().for_each(stop);
    postgres.sql("UPDATE canaryd_schema SET version = 99");
    assert!(refusal(&folder, &["--store", &url]).contains("it is from a newer canaryd"));
    assert_eq!(postgres.sql("SELECT DISTINCT writer FROM sources"), "0");
}

#[test]
fn old_rows_are_summed_up_and_dropped_there_too() {
    let Some(postgres) = Postgres::start(None) else {
        return;
    };
    let (proxy, url) = (Proxy::start(), postgres.url());
    let folder = folder(&proxy);
    let daemon = Daemon::serve(&folder, &["--store", &url]);
    await_seconds(&daemon, "app0", "up", 1.0);
    stop(daemon);
    postgres.sql(
        "INSERT INTO hourly_latency SELECT source, started_at - 72 * 3600000::bigint, target, 1, 1, 1 FROM hourly_latency;
        INSERT INTO targets SELECT id, n, 'get', 'http', 'gone', '{}' FROM canaries, generate_series(1, 5000) n;
        INSERT INTO spans SELECT c.id, n, created_at - 9000 + n, created_at - 8999 + n, 'up', '', '', 0
            FROM canaries c, sources, generate_series(1, 5000) n",
    );
    let daemon = Daemon::serve(&folder, &["--store", &url, "--store-max-size", "1Mi"]);
    let metrics = daemon.await_metrics("the size", |it| {
        it.value("canaryd_store_size_bytes", "").is_some()
    });
    assert!(metrics.value("canaryd_store_size_bytes", "") <= Some(1_048_576.0));
    assert_eq!(
        postgres.sql("SELECT min(id) > 2500, max(id) FROM targets WHERE name = 'gone'"),
        "t|5000"
    );
    assert_eq!(
        postgres.sql("SELECT count(DISTINCT target) FROM daily_latency"),
        "3"
    );
}

#[test]
fn sslmode_means_what_it_does_to_psql_and_no_error_shows_the_password() {
    let root = Issued::root("Root");
    let Some(postgres) = Postgres::start(Some(&root.issue(&["127.0.0.1"]))) else {
        return;
    };
    let (proxy, url) = (Proxy::start(), postgres.url());
    let folder = folder(&proxy);
    folder.write("root.pem", &root.pem);
    stop(Daemon::serve(&folder, &["--store", &url]));
    for (url, refusal) in [
        (format!("{url}?sslmode=require"), ""),
        (
            format!("{url}?sslmode=verify-full&sslrootcert=root.pem"),
            "",
        ),
        (format!("{url}?sslmode=verify-full"), "certificate"),
        (format!("{url}?sslmode=disable"), "no encryption"),
        (
            url.replace("store@", "store-too@"),
            "password authentication failed",
        ),
    ] {
        let output = folder.canaryd(&["availability", "--store", &url]);
        assert!(
            (output.code == 0) == refusal.is_empty() && output.stderr.contains(refusal),
            "{url}: {output:?}"
        );
        assert!(!output.stderr.contains(&PASSWORD[5..]));
    }
}
