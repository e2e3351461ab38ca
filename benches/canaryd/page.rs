//! How long the status page takes to arrive, with very many targets and with very many Canaries.

use std::time::{Duration, Instant};

use crate::report::{Report, percentile};
use crate::support::binary::Folder;
use crate::support::daemon::Daemon;

const TRIES: usize = 5;
const LONGEST_WAIT: Duration = Duration::from_secs(900);

/// Half of the targets fail. They dial nothing, since only their number matters here.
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
      assert: [item is even]
";

pub fn run(report: &mut Report) {
    for (size, canaries, targets, done) in [
        ("100,000 targets", 1, "100000", "50,000 of 100,000 checks"),
        ("10,000 Canaries", 10_000, "2", "10,000 of 20,000 checks"),
    ] {
        let one = SPEC.replace("TARGETS", targets);
        let named = (0..canaries).map(|number| one.replace("NAME", &format!("site-{number}")));
        let folder = Folder::with_spec(&named.collect::<String>());
        let daemon = Daemon::serve(&folder, &[]);
        let started = Instant::now();
        while !daemon.get("/").1.contains(done) {
            assert!(started.elapsed() < LONGEST_WAIT, "never saw {done}");
            std::thread::sleep(Duration::from_secs(2));
        }
        for (view, route) in [
            ("overview", "/"),
            ("search", "/?q=assert+shop-1"),
            ("one Canary", "/?canary=site-0&sort=slowest&failures=999"),
        ] {
            let mut times = [(); TRIES].map(|()| {
                let started = Instant::now();
                assert_eq!(daemon.get(route).0, 200);
                started.elapsed().as_secs_f64() * 1e3
            });
            let median = percentile(&mut times, 0.5);
            report.at_most(&format!("{size}: {view}"), median, "ms", 1000.0);
        }
    }
}
