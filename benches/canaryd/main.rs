//! Benchmarks of the built binary against real servers on loopback. Each prints its figures beside
//! their targets. `cargo bench -- NAME…` runs some; with no name, all but `soak` run.

mod bare;
mod blackbox;
mod capacity;
mod certificates;
mod cost;
mod fill;
mod flags;
mod history;
mod ingress;
mod nginx;
mod observe;
mod outage;
mod page;
mod presets;
mod releases;
mod report;
mod schedule;
mod soak;
mod steady;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/canaryd/support/mod.rs"]
mod support;
mod sweep;

use std::process::ExitCode;

use report::Report;

type Benchmark = (&'static str, fn(&mut Report));

const BENCHMARKS: &[Benchmark] = &[
    ("steady", steady::run),
    ("cpu", cost::cpu),
    ("memory", cost::memory),
    ("probe", cost::probe),
    ("schedule", schedule::run),
    ("sweep", sweep::run),
    ("capacity", capacity::run),
    ("releases", releases::run),
    ("certificates", certificates::run),
    ("page", page::run),
    ("incidents", outage::incidents),
    ("store", outage::store),
    ("history", history::run),
    ("presets", presets::run),
    ("flags", flags::run),
    ("soak", soak::run),
];

fn main() -> ExitCode {
    let names: Vec<String> = (std::env::args().skip(1))
        .filter(|argument| !argument.starts_with('-'))
        .collect();
    let known: Vec<&str> = BENCHMARKS.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = names.iter().find(|name| !known.contains(&name.as_str())) {
        eprintln!("there is no benchmark {unknown}: choose from {known:?}");
        return ExitCode::from(2);
    }
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let mut report = Report::default();
    for (name, run) in BENCHMARKS {
        if names.iter().any(|wanted| wanted == name) || names.is_empty() && *name != "soak" {
            println!("{name}");
            run(&mut report);
        }
    }
    report.exit_code()
}
