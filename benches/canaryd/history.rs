//! A store with 90 days of 10,000 targets: its size, and how soon a daemon starts and answers on it.

use std::time::Instant;

use rusqlite::Connection;

use crate::observe::client;
use crate::report::{Report, percentile};
use crate::support::binary::Folder;
use crate::support::daemon::Daemon;
use crate::support::lab::free_port;
use crate::support::{eventually, runtime};

const TARGETS: usize = 10_000;
const STORE: &[&str] = &["--store", "history.db"];

/// The targets dial nothing, since only their history matters here.
const CANARY: &str = "---
kind: Canary
metadata: {name: site-NUMBER}
spec:
  schedule: '@yearly'
  steps:
    - name: get
      forEach: $(range(COUNT))
      target: https://shop-NUMBER-$(item).example.test/healthz
      labels: {team: team-$((NUMBER + item) % 40)}
      assert: [true]
";

const PAGE: &str = "---
kind: StatusPage
metadata: {name: main}
spec:
  title: Shops
  groups: [{name: Teams, componentsFrom: {canary: site-0, label: team}}]
";

/// Adds a past to a store that has each target's first span. Each day another hundredth of the targets
/// is down for ten minutes, and every third day the daemon restarts.
const PAST: &str = r#"
CREATE TEMP TABLE numbers AS WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 90) SELECT n FROM r;
CREATE TEMP TABLE numbered AS SELECT row_number() OVER () AS n, t.*, c.name AS canary_name, o.created_at AS now
    FROM targets t JOIN canaries c ON c.id = t.canary, sources o;
CREATE TEMP TABLE outages AS SELECT t.*, now - day.n * 86400000 + t.n * 1000 AS at
    FROM numbered t JOIN numbers day ON t.n % 100 = day.n;
INSERT INTO spans SELECT canary, id, at, at + 600000, 'down', 'status', 'status 503, expected 2xx', n FROM outages;
INSERT INTO spans SELECT canary, id, at + 600000, now, 'up', '', '', 0 FROM outages;
INSERT INTO spans SELECT t.canary, t.id, t.now - 90 * 86400000, COALESCE(at, t.now), 'up', '', '', 0
    FROM numbered t LEFT JOIN outages USING (n);
INSERT INTO incidents SELECT 1, n, canary, at * 1000000, at + 600000, json_object(
    'id', printf('8%015x', n), 'cause', 'target', 'subject', name, 'severity', 'critical', 'state', 'down',
    'openingReason', 'status', 'reason', 'status', 'message', 'status 503, expected 2xx',
    'startedAt', strftime('%Y-%m-%dT%H:%M:%fZ', at / 1000.0, 'unixepoch'), 'labels', json_array(json_array('team', labels ->> 'team')),
    'targets', json_array(json_array('default', canary_name, step, type, name)), 'targetCount', 1,
    'end', json_array(strftime('%Y-%m-%dT%H:%M:%fZ', at / 1000.0 + 600, 'unixepoch'), 'recovered', NULL)) FROM outages;
INSERT INTO gaps SELECT c.id, created_at - n * 86400000, created_at - n * 86400000 + 30000, 'unknown'
    FROM numbers, canaries c, sources WHERE n % 3 = 0 ORDER BY n DESC;
INSERT INTO daily_latency SELECT 1, (now / 86400000 - day.n) * 86400000, id, 1440, 1440 * (40000 + t.n), 900000
    FROM numbers day, numbered t WHERE day.n > 2 ORDER BY 2, 3;
INSERT INTO hourly_latency SELECT 1, (now / 3600000 - hour.n) * 3600000, id, 60, 60 * (40000 + t.n), 900000
    FROM numbers hour, numbered t WHERE hour.n < 48 ORDER BY 2, 3;
UPDATE sources SET created_at = created_at - 90 * 86400000;
"#;

pub fn run(report: &mut Report) {
    for (shape, canaries) in [("1 Canary", 1), ("10,000 Canaries", TARGETS)] {
        let one = CANARY.replace("COUNT", &(TARGETS / canaries).to_string());
        let specs = (0..canaries).map(|number| one.replace("NUMBER", &number.to_string()));
        let folder = Folder::with_spec(&(specs.collect::<String>() + PAGE));
        fill_store(&folder);
        let bytes = std::fs::metadata(folder.path("history.db")).unwrap().len();
        report.at_most(
            &format!("{shape}: the file"),
            bytes as f64 / 1_048_576.0,
            "MiB",
            200.0,
        );

        let started = Instant::now();
        let public = format!("127.0.0.1:{}", free_port());
        let daemon = Daemon::serve(&folder, &[STORE, &["--public-listen", &public]].concat());
        report.at_most(
            &format!("{shape}: ready after"),
            started.elapsed().as_secs_f64(),
            "s",
            5.0,
        );
        daemon.await_metrics("every run", |it| {
            it.values("canaryd_check_success", "").len() == TARGETS
        });
        let started = Instant::now();
        let page = client().get(format!("http://{public}/"));
        let page = runtime().block_on(async { page.send().await?.text().await });
        assert!(page.unwrap().contains("team-0"));
        report.at_most(
            &format!("{shape}: the public page"),
            started.elapsed().as_secs_f64() * 1e3,
            "ms",
            300.0,
        );
        for (view, route) in [
            ("a month's report", "/api/v1/availability"),
            ("the same by team", "/api/v1/availability?by=team"),
            ("a badge", "/badge/default/site-0.svg?show=availability"),
            ("ended incidents", "/api/v1/incidents?state=all"),
            ("an old incident", "/?incident=8000000000000001"),
            ("the overview", "/"),
            ("a Canary", "/?canary=site-0"),
            (
                "a target",
                "/?canary=site-0&step=get&target=https://shop-0-0.example.test/healthz",
            ),
        ] {
            let mut times = [(); 5].map(|()| {
                let started = Instant::now();
                // A page that is still reading the history says so, and is not yet the answer.
                while daemon.get(route).1.contains("data-pending>") {
                    assert!(started.elapsed().as_secs() < 60, "{route}");
                }
                started.elapsed().as_secs_f64() * 1e3
            });
            assert_eq!(daemon.get(route).0, 200, "{route}");
            // The slowest is the one that no cache has served.
            report.at_most(
                &format!("{shape}: {view}"),
                percentile(&mut times, 1.0),
                "ms",
                300.0,
            );
        }
    }
}

fn fill_store(folder: &Folder) {
    let mut daemon = Daemon::serve(folder, STORE);
    let store = Connection::open(folder.path("history.db")).unwrap();
    eventually("every target in the store", || {
        match store.query_row("SELECT COUNT(*) FROM spans", [], |row| row.get::<_, i64>(0)) {
            Ok(count) if count == TARGETS as i64 => Ok(()),
            other => Err(format!("{other:?}")),
        }
    });
    daemon.process.signal("TERM");
    daemon.process.0.wait().unwrap();
    store.execute_batch(PAST).unwrap();
}
