//! The limits on input files. Unchecked, the larger inputs here would exhaust memory or the stack.

use std::fs::File;
use std::io::Write;
use std::process::Stdio;

use crate::support::binary::{Folder, Output, canary};

const STEPS: &str = "steps: [{name: port, tcp: {address: '127.0.0.1:1'}}]";

/// A Canary with `data` as a param's value, within four levels of nesting.
fn validate_data(data: &str) -> Output {
    let spec = canary(&format!("{STEPS}\nparams: [{{name: data, value: {data}}}]"));
    Folder::with_spec(&spec).canaryd(&["validate", "spec.yaml"])
}

fn nested(depth: usize, inner: &str) -> String {
    format!("{}{inner}{}", "[".repeat(depth), "]".repeat(depth))
}

#[track_caller]
fn assert_refused(output: &Output, words: &str) {
    assert!(
        output.code == 2 && output.stderr.contains(words),
        "{output:?}"
    );
    assert!(output.stderr.len() < 1000, "{output:?}");
}

#[test]
fn nesting_stops_at_128_levels() {
    assert_eq!(validate_data(&nested(124, "1")).code, 0);
    let through_alias = format!("[&a {}, {}]", nested(100, "1"), nested(100, "*a"));
    for data in [nested(125, "1"), nested(200_000, "1"), through_alias] {
        assert_refused(&validate_data(&data), "limit of 128 levels");
    }
    let blocks = Folder::with_spec(&"- ".repeat(200_000));
    assert_refused(&blocks.canaryd(&["validate", "spec.yaml"]), "limit of 128");
}

#[test]
fn aliases_add_at_most_a_million_nodes() {
    let copies = |anchor: &str, count| format!("[&a {anchor}{}]", ", *a".repeat(count));
    let thousand = format!("[{}]", "1,".repeat(999));
    assert_eq!(validate_data(&copies(&thousand, 1000)).code, 0);

    let doubling: String = (0..60)
        .map(|level| format!(", &a{} [*a{level}, *a{level}]", level + 1))
        .collect();
    let keys: String = (0..5000).map(|key| format!("k{key}: 1,")).collect();
    for data in [
        copies(&thousand, 1001),
        copies(&"x".repeat(100_000), 20_000),
        format!("[&a0 x{doubling}]"),
        format!("[&a {{{keys}}}{}]", ", {<<: *a}".repeat(5000)),
    ] {
        assert_refused(&validate_data(&data), "limit of 1000000 nodes");
    }
}

#[test]
fn oversized_files_are_refused_by_their_size() {
    let folder = Folder::with_spec(&canary(STEPS));
    let sparse = |name, size| File::create(folder.path(name)).unwrap().set_len(size);
    sparse("big.yaml", (32 << 20) + 1).unwrap();
    sparse("objects.yaml", (1 << 30) + 1).unwrap();
    let output = folder.canaryd(&["validate", "big.yaml"]);
    assert_refused(&output, "big.yaml: larger than the limit of 32 MiB");
    let output = folder.canaryd(&["run", "spec.yaml", "--objects", "objects.yaml"]);
    assert_refused(&output, "objects.yaml: larger than the limit of 1 GiB");
}

#[test]
fn standard_input_is_not_read_past_the_limit() {
    let folder = Folder::new();
    let mut command = folder.command(&["validate", "-"]);
    command.stdin(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let (mut pipe, mebibyte) = (child.stdin.take().unwrap(), vec![b'#'; 1 << 20]);
    let taken = (0..64).take_while(|_| pipe.write_all(&mebibyte).is_ok());
    assert!(taken.count() <= 33);
    drop(pipe);
    let stderr = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
    assert!(stderr.contains("<stdin>: larger than the limit of 32 MiB"));
}

#[test]
fn many_errors_on_one_long_line_give_short_excerpts() {
    let fields: String = (0..2000).map(|key| format!(", field{key}: 1")).collect();
    let spec = format!("{{kind: Canary, metadata: {{name: a}}, spec: {{{STEPS}}}{fields}}}");
    let output = Folder::with_spec(&spec).canaryd(&["validate", "spec.yaml"]);
    assert_eq!(output.stderr.matches("unknown field").count(), 2000);
    assert!(output.stderr.lines().all(|line| line.len() < 250));
}
