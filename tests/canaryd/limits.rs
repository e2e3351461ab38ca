//! The stated limits, each met under a cap on memory. Unchecked, the larger inputs here would
//! exhaust that or the stack.

use std::fs::File;
use std::io::Write;
use std::process::Stdio;

use flate2::{Compression, write::GzEncoder};

use crate::support::binary::{Folder, Output, canary};
use crate::support::pool::busy_core;
use crate::support::web::Raw;

const STEPS: &str = "steps: [{name: port, tcp: {address: '127.0.0.1:1'}}]";

/// The binary, with 384 MiB to allocate.
fn capped(folder: &Folder, arguments: &[&str]) -> Output {
    let script = r#"ulimit -d 393216; TOKIO_WORKER_THREADS=2 exec "$@""#;
    Output::of(&mut folder.command_in_shell(script, arguments))
}

/// A Canary with `data` as a param's value, within four levels of nesting.
fn validate_data(data: &str) -> Output {
    let spec = canary(&format!("{STEPS}\nparams: [{{name: data, value: {data}}}]"));
    capped(&Folder::with_spec(&spec), &["validate", "spec.yaml"])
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
    assert_refused(&capped(&blocks, &["validate", "spec.yaml"]), "limit of 128");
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
    let output = capped(&folder, &["validate", "big.yaml"]);
    assert_refused(&output, "big.yaml: larger than the limit of 32 MiB");
    let output = capped(&folder, &["run", "spec.yaml", "--objects", "objects.yaml"]);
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
    let output = capped(&Folder::with_spec(&spec), &["validate", "spec.yaml"]);
    assert_eq!(output.stderr.matches("unknown field").count(), 2000);
    assert!(output.stderr.lines().all(|line| line.len() < 250));
}

#[test]
fn too_many_steps_and_overlong_expressions_are_refused_at_load() {
    let _core = busy_core();
    let step = |number| format!("- {{name: s{number}, config: {{value: 1}}}}\n");
    let value = |text: String| format!("- {{name: it, config: {{value: '{text}'}}}}");
    for (steps, words) in [
        ((0..20_000).map(step).collect(), "limit of 1,000"),
        (value(format!("$(\"{}\")", "x".repeat(1 << 20))), "16 KiB"),
        (value(format!("$(1{})", "+1".repeat(5_000))), "256"),
    ] {
        let folder = Folder::with_spec(&canary(&steps));
        assert_refused(&capped(&folder, &["validate", "spec.yaml"]), words);
    }
}

#[test]
fn a_limit_that_is_met_in_a_run_fails_that_step_alone() {
    let _core = busy_core();
    let mut member = GzEncoder::new(Vec::new(), Compression::fast());
    member.write_all(&[0; 1 << 20]).unwrap();
    let gibibyte = member.finish().unwrap().repeat(1024);
    let head = b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n";
    let server = Raw::replying([&head[..], &gibibyte].concat());
    let folder = Folder::with_spec(&canary(&format!(
        r#"
params:
  - {{name: few, value: [{}]}}
  - {{name: spin, expression: '${{params.few.all(a, params.few.all(b, params.few.all(c, params.few.all(d, true))))}}'}}
steps:
  - {{name: items, forEach: 'range(1000) | list * 201', config: {{value: 1}}}}
  - {{name: size, config: {{value: $('x' * 2000000000)}}}}
  - {{name: time, config: {{value: $(params.spin)}}}}
  - {{name: body, http: {{url: 'http://{}/', expect: {{bodyContains: x}}}}}}
  - {{name: long, target: $('x' * 9000), labels: {{a: $('x' * 9000)}}, config: {{value: 1}}}}"#,
        "1,".repeat(1000),
        server.address
    )));
    let report = capped(&folder, &["run", "spec.yaml", "-o", "json"]).report();
    report
        .assert_failed("items", "limit", "200,000")
        .assert_failed("size", "limit", "64 MiB")
        .assert_failed("time", "limit", "1s")
        .assert_failed("body", "limit", "maxBody")
        .assert_passed(&["long"]);
    let long = report.result("long");
    for text in [&long["target"], &long["labels"]["a"]] {
        assert!((500..=512).contains(&text.as_str().unwrap().len()));
    }
}
