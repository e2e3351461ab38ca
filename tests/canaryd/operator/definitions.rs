//! The CRDs, and the operator's command line.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use super::step;
use crate::support::binary::{Folder, Output, list};
use crate::support::daemon::Daemon;
use crate::support::demo::Demo;
use crate::support::operator::{Release, canary_in, path};
use crate::support::project::project_files;
use crate::support::web::{Web, answering};

/// The YAML files of a folder, by name. A relative path starts at the project's root.
fn files_in(folder: &str) -> BTreeMap<String, String> {
    let files = project_files(folder)
        .into_iter()
        .filter(|file| file.extension().is_some_and(|end| end == "yaml"));
    let name = |file: &Path| file.file_name().unwrap().to_str().unwrap().to_owned();
    files
        .map(|file| (name(&file), fs::read_to_string(file).unwrap()))
        .collect()
}

#[test]
fn the_committed_crds_are_the_generated_ones() {
    let folder = Folder::new();
    assert_eq!(folder.canaryd(&["crds", "--output-dir", "new"]).code, 0);
    let generated = files_in(folder.path("new").to_str().unwrap());
    assert!(
        generated == files_in("crds"),
        "crds/ is out of date: run `make generate`"
    );
    assert_eq!(
        folder.canaryd(&["crds", "cny"]).stdout,
        generated["canaries.canaryd.dev.yaml"]
    );
}

#[test]
fn bad_arguments_are_explained() {
    let operator = ["operator", "--listen", "127.0.0.1:0"];
    for (arguments, words) in [
        (&["--deny-network", "10.0.0.0/33"][..], "10.0.0.0/8"),
        (&["--namespace", "Shop"], "lower-case"),
        (&["--selector", "a in b"], "--selector"),
        (&["--kubeconfig", "absent"], "absent"),
    ] {
        let output = Folder::new().canaryd(&[&operator, arguments].concat());
        assert!(
            output.code == 2 && output.stderr.contains(words),
            "{output:?}"
        );
    }
    let output = Folder::new().canaryd(&["crds", "Parrot"]);
    assert!(
        output.code == 2 && output.stderr.contains("canaries.canaryd.dev"),
        "{output:?}"
    );
}

#[test]
fn the_crd_takes_whatever_a_file_may_say_and_explains_it() {
    let Some(release) = Release::shared("lenient", &[]) else {
        return;
    };
    let (_operator, web) = (release.operator(&[]), Web::http(answering(200, "ok")));
    let spec = format!(
        "params: [{{name: nothing, value: null, default: 1}}, {{name: expected, value: {{status: 200}}}}]
suspend: 'no'
steps:
- {{name: a, when: true, retries: '1', http: {{url: '{url}', version: 1.1, expect: {{status: 200}}}}}}
- {{name: b, needs: a, assert: params.nothing != 0, http: {{url: '{url}', expect: $(params.expected)}}}}",
        url = web.url("/")
    );
    for (name, side) in [
        ("client", "--server-side=false"),
        ("server", "--server-side=true"),
    ] {
        let manifest = canary_in("lenient", name, &spec);
        let applied = release
            .cluster
            .try_kubectl(&["apply", side, "--validate=strict", "-f-"], &manifest);
        assert_eq!((applied.code, &*applied.stderr), (0, ""));
        assert_eq!(release.await_state("lenient", name, "passing")["passed"], 2);
    }
    // Client-side, kubectl itself drops a null.
    let stored = release.get(&path("canaries", "lenient", "server"));
    assert_eq!(
        stored["spec"]["params"][0].get("value"),
        Some(&serde_json::Value::Null)
    );
    let explained = release
        .cluster
        .kubectl_line("explain cny.spec.steps.http.expect.validFor");
    assert!(explained.contains("certificate"), "{explained}");
}

#[test]
fn every_ready_made_check_runs_as_it_does_from_a_file() {
    let Some(release) = Release::alone("ready", &["Canary"], &["rbac.readSecrets=true"]) else {
        return;
    };
    let demo = Demo::start();
    let objects = fs::read_to_string(demo.printed("objects")).unwrap();
    for namespace in ["shop", "blog", "pay"] {
        release.cluster.kubectl(&["create", "namespace", namespace]);
    }
    release.cluster.apply(&objects);
    let (names, ca, gateway) = (
        demo.printed("name server"),
        demo.printed("CA"),
        demo.printed("gateway"),
    );
    let password = ("LOGIN_PASSWORD", "sesame-in-the-demo");
    let network = ["--resolver", &names, "--ca-file", &ca];
    // The demo is on loopback, which is otherwise denied to the routes of untrusted namespaces.
    let mut command = release.command(&[&network[..], &["--deny-network", "none"]].concat());
    command.envs([password, ("HEARTBEAT_TOKEN", "sesame")]);
    let _operator = Daemon::start(command);

    for (file, written) in files_in("checks") {
        let apply = |mode, text: &str| {
            let output = release.cluster.try_kubectl(
                &["apply", "-n", "ready", "--validate=strict", mode, "-f-"],
                text,
            );
            assert_eq!((output.code, &*output.stderr), (0, ""), "{file}");
        };
        apply("--dry-run=server", &written);
        let spec = written
            .replace(
                "shop.example.com",
                &gateway.replace("127.0.0.1", "shop.demo.test"),
            )
            .replace("example.com", "demo.test")
            .replace(
                "url: $(item.url)\n",
                &format!("url: $(item.url)\n        address: {gateway}\n"),
            );
        apply("--dry-run=none", &spec);
        // `run` skips a heartbeat, for which the operator waits.
        if spec.contains("heartbeat:") {
            let cron_job = crate::support::operator::path("canaries", "ready", "cron-job");
            release.await_object(&cron_job, "a run", |it| {
                it["status"]["conditions"][0]["reason"] == "FirstReport"
            });
            continue;
        }
        release.folder.write(
            "spec.yaml",
            spec.replace("\nmetadata:\n", "\nmetadata:\n  namespace: ready\n"),
        );
        let mut from_file = release.folder.command(&[
            "run",
            "spec.yaml",
            "-o",
            "json",
            "--kubeconfig",
            &release.cluster.kubeconfig(),
        ]);
        from_file.args(network);
        for canary in list(&Output::of(from_file.envs([password])).report().0["canaries"]) {
            let status = release.await_state(
                "ready",
                canary["name"].as_str().unwrap(),
                canary["state"].as_str().unwrap(),
            );
            for expected in list(&canary["steps"]) {
                let found = step(&status, expected["name"].as_str().unwrap());
                let failed = list(&expected["results"])
                    .iter()
                    .filter(|result| result["ok"] == false);
                let gist = |result: &serde_json::Value| {
                    (result["target"].clone(), result["reason"].clone())
                };
                assert_eq!(
                    Vec::from_iter(list(&found["failures"]).iter().map(gist)),
                    Vec::from_iter(failed.map(gist)),
                    "{file}"
                );
                assert_eq!(found["status"], expected["status"], "{file}: {found:#}");
            }
        }
    }
}
