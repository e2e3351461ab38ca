//! How the time of `canaryd render` grows with the clusters.

use std::fmt::Write;
use std::time::Instant;

use serde_json::Value;

use crate::report::{Report, percentile};
use crate::support::binary::{Folder, list};

const SIZES: [usize; 2] = [1_000, 10_000];
const ROUNDS: usize = 5;

/// Each cluster has a store, and a query that reads it. The first one's reads every store.
const PRESETS: &str = r#"
kind: PluginPreset
metadata: {name: store}
spec:
  plugin:
    optionValues:
      - name: grpc.hosts
        expression: |
          - host: "${cluster.name}.${global.greenhouse.metadata.region}.example.test"
---
kind: PluginPreset
metadata: {name: query}
spec:
  plugin:
    optionValues:
      - name: stores
        valueFrom:
          ref:
            name: store
            sameCluster: true
            expression: &hosts spec.optionValues.filter(o, o.name == "grpc.hosts")[0].value.map(h, h.host + ":443")
  clusterOptionOverrides:
    - clusterName: c0
      overrides: [{name: stores, valueFrom: {ref: {name: store, expression: *hosts}}}]
"#;

pub fn run(report: &mut Report) {
    measure(
        report,
        "two linked presets",
        PRESETS,
        &[],
        |output, clusters| {
            assert_eq!(list(output).len(), 2 * clusters);
            &output[0]["spec"]["optionValues"][0]["value"]
        },
    );
    // Printing them all would be the square of the clusters, so one is printed.
    let shared = PRESETS.replace("sameCluster: true", "sameCluster: false");
    let last = ["--values", "query-c999"];
    measure(
        report,
        "each reads every store",
        &shared,
        &last,
        |output, _| &output["stores"],
    );
}

/// `stores` finds the list of every store in the output.
fn measure(
    report: &mut Report,
    what: &str,
    presets: &str,
    arguments: &[&str],
    stores: fn(&Value, usize) -> &Value,
) {
    let arguments = [&["render", "spec.yaml", "-o", "json"], arguments].concat();
    let folders = SIZES.map(|clusters| Folder::with_spec(&fleet(presets, clusters)));
    let mut seconds = SIZES.map(|_| Vec::new());
    // The sizes take turns, so that other load on the machine falls on both.
    for _ in 0..ROUNDS {
        for ((folder, clusters), seconds) in folders.iter().zip(SIZES).zip(&mut seconds) {
            let started = Instant::now();
            let output = folder.canaryd(&arguments);
            seconds.push(started.elapsed().as_secs_f64());
            assert_eq!(output.code, 0, "{}", output.stderr);
            let output: Value = serde_json::from_str(&output.stdout).unwrap();
            assert_eq!(list(stores(&output, clusters)).len(), clusters);
        }
    }
    let medians = seconds.map(|mut seconds| percentile(&mut seconds, 0.5));
    for (clusters, median) in SIZES.into_iter().zip(medians) {
        report.note(
            &format!("{what}, {clusters} clusters, median"),
            median * 1e3,
            "ms",
        );
    }
    report.at_most(
        &format!("{what}, ratio"),
        medians[1] / medians[0],
        "times",
        12.0,
    );
}

fn fleet(presets: &str, clusters: usize) -> String {
    (0..clusters).fold(presets.to_owned(), |mut text, number| {
        let labels = format!("{{metadata.greenhouse.sap/region: r{}}}", number % 20);
        writeln!(
            text,
            "---\nkind: TargetCluster\nmetadata: {{name: c{number}, labels: {labels}}}"
        )
        .unwrap();
        text
    })
}
