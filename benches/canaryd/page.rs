//! How long the status page takes to arrive, with very many targets and with very many Canaries.

use std::time::{Duration, Instant};

use crate::report::{Report, percentile};
use crate::support::binary::Folder;
use crate::support::daemon::Daemon;

const TRIES: usize = 5;
const LONGEST_WAIT: Duration = Duration::from_secs(900);

/// The targets dial nothing, since only their number matters here.
const SPEC: &str = "---
kind: Canary
metadata: {name: NAME}
spec:
  schedule: '@yearly'
  steps:
    - name: get
      forEach: $(range(TARGETS))
      target: https://shop-$(item).test/
      config: {value: $(item)}
      assert: [PASSES]
";

pub fn run(report: &mut Report) {
    // While only half of a step's targets fail, each has an incident of its own.
    let (half, none) = ("item is even", "item < 0");
    for (size, canaries, targets, passes, done) in [
        (
            "100,000 targets in one incident",
            1,
            "100000",
            none,
            "100,000 targets of the step",
        ),
        (
            "100,000 incidents",
            2,
            "100000",
            half,
            "100,000 open incidents",
        ),
        (
            "10,000 Canaries",
            10_000,
            "2",
            half,
            "10,000 open incidents",
        ),
    ] {
        let one = SPEC.replace("TARGETS", targets).replace("PASSES", passes);
        let named = (0..canaries).map(|number| one.replace("NAME", &format!("site-{number}")));
        let folder = Folder::with_spec(&named.collect::<String>());
        let daemon = Daemon::serve(&folder, &[]);
        let started = Instant::now();
        while !daemon.get("/").1.contains(done) {
            assert!(started.elapsed() < LONGEST_WAIT, "never saw {done}");
            std::thread::sleep(Duration::from_secs(2));
        }
        let newest = daemon.get("/api/v1/incidents?limit=1").1;
        let newest: serde_json::Value = serde_json::from_str(&newest).unwrap();
        let incident = format!(
            "/?incident={}",
            newest["incidents"][0]["id"].as_str().unwrap()
        );
        for (view, route) in [
            ("overview", "/"),
            ("search", "/?q=assert+shop-1"),
            ("one Canary", "/?canary=site-0&sort=slowest&failures=999"),
            ("one incident", &format!("{incident}&targets=999")),
            (
                "search in an incident",
                &format!("{incident}&q=assert+shop-1"),
            ),
        ] {
            let mut times = [(); TRIES].map(|()| {
                let started = Instant::now();
                assert_eq!(daemon.get(route).0, 200);
                started.elapsed().as_secs_f64() * 1e3
            });
            let median = percentile(&mut times, 0.5);
            report.at_most(&format!("{size}: {view}"), median, "ms", 100.0);
        }
    }
}
