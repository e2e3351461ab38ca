//! Refs between presets and Plugins.

use fastrand::Rng;
use serde_json::json;

use super::{cluster, plugin, preset, reading, render, two_clusters};
use crate::support::pool::busy_core;

const HOSTS: &str = "name: hosts, expression: '[${cluster.name}-1, ${cluster.name}-2]'";

#[test]
fn each_kind_of_target_gives_its_shape_of_answer() {
    let options = [
        reading("fleet", "name: store", "hosts"),
        reading("own", "name: store, sameCluster: true", "zone"),
        reading("named", "kind: Plugin, name: store-us", "zone"),
        reading("templated", "kind: Plugin, name: store-$(cluster.name)", "zone"),
        reading("selected", "kind: Plugin, selector: {matchLabels: {canaryd.dev/preset: store}}", "zone"),
        reading("absent", "name: nowhere", "zone") + ", default: fallback",
        "name: bare, valueFrom: {ref: {name: store, expression: 'object.metadata.name + \"@\" + spec.clusterName'}}".into(),
    ];
    let rendered = render(
        &[
            two_clusters(),
            preset(
                "store",
                "",
                &[HOSTS, "name: zone, expression: '${cluster.labels.zone}'"],
            ),
            preset("query", "", &options.each_ref().map(String::as_str)),
        ],
        &["--values", "query-eu"],
    );
    let expected = json!({
        "fleet": ["eu-1", "eu-2", "us-1", "us-2"], "own": "a", "named": "b", "templated": "a",
        "selected": ["a", "b"], "absent": "fallback", "bare": ["store-eu@eu", "store-us@us"],
    });
    assert_eq!(
        (&rendered.plugins, &*rendered.output.stderr),
        (&expected, "")
    );
}

#[test]
fn a_ref_sees_resolved_values_to_any_depth() {
    let rendered = render(
        &[
            plugin("top", "", &[&reading("v", "name: middle", "v")]),
            plugin(
                "middle",
                "",
                &[&reading("v", "kind: PluginPreset, name: store", "hosts")],
            ),
            preset("store", "", &[HOSTS]),
            cluster("eu", ""),
        ],
        &[],
    );
    assert_eq!(*rendered.option("top", "v"), json!(["eu-1", "eu-2"]));
}

#[test]
fn two_presets_may_read_each_other_however_the_option_is_picked() {
    for pick in [
        r#"spec.optionValues.filter(o, "own" == o.name && has(o.value))[0].value"#,
        r#"object.spec.optionValues.map(o, o.name in ["own", "other"], o.value)[0]"#,
        r#"spec.optionValues.filter(o, o.name == "own" || o.name == "other")[0].value"#,
        r#"$((spec.optionValues | selectattr("name", "eq", "own") | first).value)"#,
        "spec.optionValues[0].value",
    ] {
        let side = |name: &str, other: &str| {
            let peer = format!(
                "name: peer, valueFrom: {{ref: {{name: {other}, sameCluster: true, expression: '{pick}'}}}}"
            );
            preset(name, "", &[&format!("name: own, value: {name}"), &peer])
        };
        let rendered = render(&[cluster("eu", ""), side("a", "b"), side("b", "a")], &[]);
        assert_eq!(rendered.option("a-eu", "peer"), "b", "{pick}");
        assert_eq!(rendered.option("b-eu", "peer"), "a", "{pick}");
    }
}

#[test]
fn an_expression_that_does_not_pick_by_name_sees_every_option() {
    let options = [
        "name: a, expression: '${1}'",
        "name: b, expression: '${[{\"name\": \"x\"}]}'",
    ];
    for (expression, expected) in [
        (
            r#"spec.optionValues.filter(o, o.name != "b")[0].value"#,
            json!(1),
        ),
        (
            r#"spec.optionValues.filter(o, o.name == "b" || has(o.value)).size()"#,
            json!(2),
        ),
        (r#"[spec].map(s, s.optionValues[0].value)"#, json!([1])),
        (
            r#"spec.optionValues[2 - 1].value.filter(o, o.name == "x").size()"#,
            json!(1),
        ),
        (
            r#"spec.optionValues.map(o, o.name == "b" ? 0 : o.value)"#,
            json!([1, 0]),
        ),
        (
            r#"spec.optionValues.filter(o, [{"name": "b"}].exists(p, p.name == "b"))[0].value"#,
            json!(1),
        ),
    ] {
        let asking =
            format!("name: v, valueFrom: {{ref: {{name: read, expression: '{expression}'}}}}");
        let rendered = render(
            &[
                plugin("read", "", &options),
                plugin("reader", "", &[&asking]),
            ],
            &[],
        );
        assert_eq!(*rendered.option("reader", "v"), expected, "{expression}");
    }
}

#[test]
fn a_cycle_prints_its_path_once_whatever_the_clusters() {
    let side = |name, other: &str| {
        preset(
            name,
            "",
            &[&reading(
                "x",
                &format!("name: {other}, sameCluster: true"),
                "x",
            )],
        )
    };
    let rendered = render(&[two_clusters(), side("a", "b"), side("b", "a")], &[]);
    let path = "PluginPreset default/a, cluster eu, option x -> PluginPreset default/b, cluster eu, option x \
        -> PluginPreset default/a, cluster eu, option x";
    rendered.assert_ends(2, &[path]);
    assert_eq!(rendered.output.stderr.matches("in a cycle").count(), 2);
    render(&[side("a", "b"), side("b", "a")], &[]).assert_ends(2, &["in a cycle"]);
}

#[test]
fn a_list_never_goes_on_without_a_member_that_failed() {
    let documents = [
        two_clusters() + &cluster("lab", ""),
        preset(
            "store",
            "",
            &["name: zone, expression: '${cluster.labels.zone}'", HOSTS],
        ),
        plugin(
            "zones",
            "",
            &[&(reading("v", "kind: PluginPreset, name: store", "zone") + ", default: []")],
        ),
        plugin(
            "hosts",
            "",
            &[&reading("v", "kind: PluginPreset, name: store", "hosts")],
        ),
    ];
    let cause = "Plugin default/zones, option v: it reads PluginPreset default/store, cluster lab, option zone";
    assert_eq!(
        render(&documents, &[]).assert_ends(1, &[cause]).names(),
        ["hosts", "store-eu", "store-us"]
    );
}

#[test]
fn a_ref_stays_in_its_namespace() {
    let far = "---\nkind: Plugin\nmetadata: {name: far, namespace: other}\nspec: {optionValues: [{name: v, value: 1}]}\n";
    for target in [
        "name: far",
        "name: other/far",
        "selector: {matchExpressions: [{key: a, operator: Exists}]}",
    ] {
        let documents = [
            far.replace("other}", "other, labels: {a: b}}"),
            plugin("near", "", &[&reading("v", target, "v")]),
        ];
        render(&documents, &[]).assert_ends(1, &["option v: there is no Plugin"]);
    }
}

/// Option `n` reads only option `n - 1`, of any preset, so presets read each other with no cycle.
fn random_documents(random: &mut Rng) -> Vec<String> {
    let mut documents: Vec<String> = (0..4)
        .map(|number| {
            cluster(
                &format!("c{number}"),
                ["zone: a", "zone: b", "zone: a", ""][random.usize(..4)],
            )
        })
        .collect();
    for number in 0..4 {
        let first = [
            "name: o0, expression: '${cluster.name}'",
            "name: o0, expression: '${cluster.labels.zone}'",
        ];
        let mut options = vec![first[usize::from(random.u8(..5) == 0)].to_owned()];
        for depth in 1..4 {
            let target = match (random.u8(..4), random.u8(..4)) {
                (0, read) => format!("name: p{read}"),
                (1, read) => format!("name: p{read}, sameCluster: true"),
                (2, read) => format!("kind: Plugin, name: p{read}-c0"),
                (_, read) => format!("kind: Plugin, selector: {{canaryd.dev/cluster: c{read}}}"),
            };
            options.push(
                reading(&format!("o{depth}"), &target, &format!("o{}", depth - 1))
                    + ", default: none",
            );
        }
        let selector = ["", "clusterSelector: 'zone!=b'"][random.usize(..2)];
        let options: Vec<&str> = options.iter().map(String::as_str).collect();
        documents.push(preset(&format!("p{number}"), selector, &options));
    }
    documents
}

#[test]
fn the_order_of_documents_never_changes_the_result() {
    let _core = busy_core();
    let mut resolved = 0;
    for seed in 0..8 {
        let mut random = Rng::with_seed(seed);
        let mut documents = random_documents(&mut random);
        let first = render(&documents, &[]);
        resolved += first.names().len();
        for _ in 0..3 {
            random.shuffle(&mut documents);
            let [first, again] =
                [&first, &render(&documents, &[])].map(|rendered| format!("{:?}", rendered.output));
            assert_eq!(first, again, "seed {seed}");
        }
    }
    assert!(resolved > 50, "{resolved}");
}
