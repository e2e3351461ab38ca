//! Whatever the real helm installs is read.

use super::states;
use crate::support::binary::{Folder, Output, Report, canary};
use crate::support::cluster::Cluster;

const STEPS: &str = "
- {name: deployed, release: {kind: Helm, name: odd}}
- {name: rollout, forEach: $(deployed.resources), health: {of: $(item)}}
- {name: problems, forEach: $(deployed.problems), warn: {assert: [{that: false, message: $(item.message)}]}}";

/// Installs each as a template of one chart.
fn install(templates: &[String]) -> Option<(Cluster, Folder)> {
    let (cluster, folder) = (Cluster::start()?, Folder::with_spec(&canary(STEPS)));
    folder.write(
        "chart/Chart.yaml",
        "{apiVersion: v2, name: odd, version: 1.0.0}",
    );
    for (number, template) in templates.iter().enumerate() {
        folder.write(&format!("chart/templates/{number}.yaml"), template);
    }
    let mut helm = cluster.tool("helm")?;
    // Server-side apply refuses a `generateName`.
    helm.args([
        "install",
        "odd",
        "--server-side=false",
        "--disable-openapi-validation",
    ]);
    let output = Output::of(helm.arg(folder.path("chart")));
    assert_eq!(output.code, 0, "{}", output.stderr);
    Some((cluster, folder))
}

#[track_caller]
fn run((cluster, folder): &(Cluster, Folder)) -> Report {
    folder.run(&["--kubeconfig", &cluster.kubeconfig()])
}

/// Each follows the kind of a ConfigMap, and names it `NAME`.
const ODD_YAML: &[&str] = &[
    "metadata:\n  name: NAME\ndata:\n  a: \"b\"# c\n",
    "metadata:\n  name: 'NAME'# c\n",
    "metadata: {name: NAME}# c\n",
    "metadata:\n  name: other\n  name: NAME\n",
    "metadata:\n  name: other\nmetadata:\n  name: NAME\n",
    "metadata:\n  labels:\n    app: &app NAME\n  name: *app\ndata:\n  a: \"b\"# c\n",
    "metadata:\n  <<: {name: NAME}\ndata:\n  a: \"b\"# c\n",
    "data:\n  a: \"one\nname: two\nkind: three\"\nmetadata:\n  name: NAME\n",
    "metadata:\n  name: NAME\n  annotations:\n    a: 'one\n  name: two'\n",
    "metadata:\n  name: NAME\n  finalizers: [\na.test/b\n]\n",
    "data:\n  a: |\n    b: \"open\n  c: 'it''s\nkind: Secret'\nmetadata:\n  name:\n    NAME\n  finalizers: [\na.test/b]\n",
    "metadata: {\nname: NAME\n}\n",
    "metadata:\n  name:\tNAME\ndata:\n  a:\t\"b\"\t# c\n",
    "metadata:\n  name:\n    NAME\ndata:\n  a: \"b\"# c\n",
    "metadata:\n  name: >-\n    NAME\ndata:\n  a: |# c\n    kind: Secret\n",
    "metadata:\n  name: NAME\ndata:\n  a: !custom b\n  c: !!binary aGk=\n  1: x\n  true: z\n",
    "metadata:\r\n  name: NAME\r\ndata:\r\n  a: \"b\"# c\r\n",
    "metadata:\n  name: NAME\n  namespace:\n...\n",
    "metadata:\n  name: NAME\ndata:\n  a: \"\\'\"\n",
];

#[test]
fn yaml_that_only_helm_takes_is_read() {
    let names = Vec::from_iter((0..ODD_YAML.len()).map(|number| format!("c{number:02}")));
    let templates = (ODD_YAML.iter().zip(&names)).map(|(rest, name)| {
        format!(
            "apiVersion: v1\nkind: ConfigMap\n{}",
            rest.replace("NAME", name)
        )
    });
    let Some(installed) = install(&Vec::from_iter(templates)) else {
        return;
    };
    let expected = names
        .iter()
        .map(|name| format!("ConfigMap/default/{name} Healthy"));
    assert_eq!(
        states(run(&installed).assert_ok()),
        Vec::from_iter(expected)
    );
}

#[test]
fn lists_are_opened_and_an_object_with_a_generated_name_is_a_problem() {
    let templates = [
        "apiVersion: v1\nkind: ConfigMapList\nitems:\n- metadata: {name: a}\n- metadata: {name: b}",
        "apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: Secret, metadata: {name: c}}",
        "apiVersion: v1\nkind: List\nitems: []",
        "# Nothing but a comment",
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {generateName: run-}",
    ];
    let Some(installed) = install(&templates.map(String::from)) else {
        return;
    };
    let report = run(&installed);
    assert_eq!(
        states(report.assert_ok()),
        [
            "ConfigMap/default/a Healthy",
            "ConfigMap/default/b Healthy",
            "Secret/default/c Healthy"
        ]
    );
    let problem = report.result("problems").to_string();
    assert!(
        problem.contains("ConfigMap default/run- has only a generateName"),
        "{problem}"
    );
}

#[test]
fn a_job_that_its_time_to_live_has_removed_is_done() {
    let job = |name, fields| {
        format!(
            "apiVersion: batch/v1\nkind: Job\nmetadata: {{name: {name}}}\nspec: {{{fields} template: \
             {{spec: {{restartPolicy: Never, containers: [{{name: a, image: a}}]}}}}}}"
        )
    };
    let jobs = [job("brief", "ttlSecondsAfterFinished: 0,"), job("kept", "")];
    let Some(installed) = install(&jobs) else {
        return;
    };
    let states_now = || states(&run(&installed));
    assert_eq!(
        states_now(),
        [
            "Job/default/brief Progressing",
            "Job/default/kept Progressing"
        ]
    );
    installed.0.kubectl_line("delete jobs --all");
    assert_eq!(
        states_now(),
        ["Job/default/brief Healthy", "Job/default/kept Missing"]
    );
}
