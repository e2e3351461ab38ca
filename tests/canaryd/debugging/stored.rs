//! `canaryd run cny/NAME`.

use super::{command_on_the_page, paste};
use crate::support::binary::{Folder, Output};
use crate::support::operator::Release;
use crate::support::web::{Web, answering};

#[test]
fn a_canary_runs_from_the_cluster_with_those_that_it_reads() {
    let Some(release) = Release::shared("stored", &[]) else {
        return;
    };
    let (web, folder) = (Web::http(answering(503, "")), Folder::new());
    release.apply_canary("stored", "paths", "- {name: all, config: {value: [a, b]}}");
    let check = format!(
        "- {{name: get, forEach: 'lookupCanary(\"paths\").all.value', http: {{url: '{}$(item)'}}}}",
        web.url("/")
    );
    release.apply_canary("stored", "site", &check);
    let command = command_on_the_page(&release.operator(&[]), "/b");
    assert_eq!(
        command,
        format!(
            "canaryd run cny/site -n stored --trust --step get --target {} -v",
            web.url("/b")
        )
    );
    let (before, kubeconfig) = (web.requests().len(), release.cluster.kubeconfig());
    let output = Output::of(paste(&folder, &command).env("KUBECONFIG", &kubeconfig));
    assert!(
        output.code == 1 && output.stdout.contains("status 503"),
        "{output:#?}"
    );
    assert_eq!(web.requests().len(), before + 1);

    for (arguments, words) in [
        (&["cny/site"][..], "there is no Canary default/site"),
        (&["cny/site", "spec.yaml"], "not both"),
        (&["spec.yaml", "-n", "stored"], "named as cny/NAME"),
    ] {
        let output = folder.canaryd(&[&["run", "--kubeconfig", &kubeconfig], arguments].concat());
        assert!(
            output.code == 2 && output.stderr.contains(words),
            "{output:?}"
        );
    }
}

#[test]
fn whoever_wrote_it_does_not_get_this_machines_files_or_other_namespaces() {
    let Some(release) = Release::shared("borrowed", &[]) else {
        return;
    };
    let (web, folder) = (Web::http(answering(200, "")), Folder::new());
    let private = folder.write("private", "mine");
    release.apply_canary(
        &release.tenant,
        "curious",
        &format!(
            "
params: [{{name: it, valueFrom: {{file: {private:?}}}}}]
steps:
  - {{name: plain, http: {{url: '{0}'}}}}
  - {{name: file, http: {{url: '{0}', body: $(params.it)}}}}
  - {{name: objects, kubernetesResource: {{kind: ServiceAccount, namespace: borrowed}}}}",
            web.url("/")
        ),
    );
    let kubeconfig = release.cluster.kubeconfig();
    let arguments = [
        "run",
        "cny/curious",
        "-n",
        &release.tenant,
        "-o",
        "json",
        "--kubeconfig",
        &kubeconfig,
    ];
    let output = folder.canaryd(&arguments);
    (output.report().assert_passed(&["plain"]))
        .assert_failed("file", "forbidden", "not trusted")
        .assert_failed("objects", "forbidden", "not trusted");
    assert!(output.stderr.contains("add --trust"), "{output:?}");
    assert_eq!(web.requests().len(), 1);
    folder
        .canaryd(&[&arguments[..], &["--trust"]].concat())
        .report()
        .assert_ok();
}

#[test]
fn a_canary_from_the_cluster_gets_the_templates_that_it_stamps() {
    let Some(release) = Release::shared("stamping", &[]) else {
        return;
    };
    release.cluster.apply(
        "{apiVersion: canaryd.dev/v1, kind: ClusterConfigTemplate, metadata: {name: stamping},
          spec: {configPath: .data.key, template: {kind: ConfigMap, metadata: {name: made}, data: {key: stamped}}}}",
    );
    let step = "- {name: out, config: {templateRef: {name: stamping}}}";
    release.apply_canary("stamping", "site", step);
    let kubeconfig = release.cluster.kubeconfig();
    let arguments = ["run", "cny/site", "-n", "stamping", "-o", "json"];
    let output = Folder::new().canaryd(&[&arguments[..], &["--kubeconfig", &kubeconfig]].concat());
    output.report().assert_passed(&["out"]);
}
