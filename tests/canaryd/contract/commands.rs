//! Commands, their flags and their exit statuses.

use regex::Regex;

use super::facts::Facts;
use crate::support::binary::{Folder, canary};

#[test]
fn every_command_keeps_its_flags() {
    let (folder, mut facts) = (Folder::new(), Facts::default());
    let overview = folder.canaryd(&["-h"]).stdout;
    add_flags("canaryd", &overview, &mut facts);
    let listed = Regex::new(r"(?m)^  ([a-z][a-z-]*)  ").unwrap();
    for found in listed.captures_iter(&overview) {
        if &found[1] != "help" {
            let help = folder.canaryd(&[&found[1], "-h"]).stdout;
            add_flags(&found[1], &help, &mut facts);
        }
    }
    facts.assert_keeps("flags");
}

fn add_flags(command: &str, help: &str, facts: &mut Facts) {
    let start = Regex::new(r"(?m)^  (?:(-\w), |    )(--[\w-]+)( <)?").unwrap();
    // A default that comes before the variable is prose, such as "the system's".
    let notes =
        Regex::new(r"\[env: (\w+)\S*\](?: \[default: (\S+)\])?(?: \[possible values: ([^\]]+)\])?")
            .unwrap();
    for (found, text) in start.captures_iter(help).zip(start.split(help).skip(1)) {
        let flag = format!("{command} {}", &found[2]);
        facts.add(&flag, found.get(3).map_or("a switch", |_| "takes a value"));
        if let Some(short) = found.get(1) {
            facts.add(&flag, short.as_str());
        }
        let text = Vec::from_iter(text.split_whitespace()).join(" ");
        let Some(notes) = notes.captures(&text) else {
            continue;
        };
        facts.add(&flag, format!("${}", &notes[1]));
        let default = notes.get(2).map_or("unset", |default| default.as_str());
        facts.add(&flag, format!("default {default}"));
        for choice in notes.get(3).iter().flat_map(|all| all.as_str().split(", ")) {
            facts.add(&flag, format!("{choice:?}"));
        }
    }
}

const COMMAND_LINES: &str = "
    --version
    --no-such-flag
    no-such-command
    run
    run passing.yaml
    run passing.yaml -o JSON --log-level warning --log-format json
    run passing.yaml failing.yaml --canary test --canary default/test
    run passing.yaml --canary absent
    run passing.yaml --param size=2 --param size=3
    run passing.yaml --param absent=1
    run passing.yaml --wait 1s --dry-run
    run failing.yaml
    run failing.yaml -o junit
    run failing.yaml --wait 10ms
    run invalid.yaml
    run absent.yaml
    run plugin.yaml
    validate passing.yaml failing.yaml plugin.yaml
    validate invalid.yaml
    validate empty.yaml
    serve invalid.yaml
    serve passing.yaml --tls-cert absent.pem
    operator --namespace not.a.name
    render plugin.yaml
    render plugin.yaml --values app -o json
    render plugin.yaml --values absent
    render unresolved.yaml --objects objects.yaml --objects objects.yaml
    render passing.yaml
    import theirs.yaml
    import invalid.yaml
    crds
    crds Canary --output-dir out
    crds Absent
    schema
    completions bash
    completions elvish
    completions fish
    completions powershell
    completions zsh";

const FILES: [(&str, &str); 7] = [
    ("empty.yaml", ""),
    ("invalid.yaml", "{kind: Canary, metadata: {name: invalid}}"),
    (
        "failing.yaml",
        "{kind: Canary, metadata: {name: failing}, spec: [{name: a, config: {value: []}}]}",
    ),
    (
        "plugin.yaml",
        "{kind: Plugin, metadata: {name: app}, spec: {optionValues: [{name: a, value: 1}]}}",
    ),
    (
        "unresolved.yaml",
        "{kind: Plugin, metadata: {name: app}, spec: {optionValues: [
          {name: a, valueFrom: {configMapKeyRef: {name: absent, key: a}}}]}}",
    ),
    (
        "objects.yaml",
        "{apiVersion: v1, kind: Namespace, metadata: {name: default}}",
    ),
    (
        "theirs.yaml",
        "{apiVersion: canaries.flanksource.com/v1, kind: Canary, metadata: {name: theirs},
          spec: {schedule: '@every 1m', http: [{name: a, url: 'http://127.0.0.1:1'}]}}",
    ),
];

#[test]
fn every_command_keeps_its_exit_statuses() {
    let (folder, mut facts) = (Folder::new(), Facts::default());
    let passing = "params: [{name: size, value: 1}]\nsteps: [{name: a, config: {value: 1}}]";
    folder.write("passing.yaml", canary(passing));
    for (name, text) in FILES {
        folder.write(name, text);
    }
    for line in COMMAND_LINES.trim().lines().map(str::trim) {
        let arguments = Vec::from_iter(line.split(' '));
        facts.add(line, folder.canaryd(&arguments).code);
    }
    facts.assert_keeps("exit-statuses");
}
