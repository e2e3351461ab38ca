//! `canaryd notify`, and the commands that must send nothing.

use super::{Receiver, SECRET, folder, notifier};
use crate::incidents::Proxy;
use crate::support::binary::Folder;

#[test]
fn notify_tries_each_notifier_whatever_its_when_and_fails_if_one_does() {
    let (proxy, good, bad) = (
        Proxy::start(),
        Receiver::answering(200),
        Receiver::answering(404),
    );
    let unset = "params: [{name: url, valueFrom: {env: NO_SUCH_URL}}], slack: {url: $(params.url)}";
    let picky = format!("when: 'false', {}", good.spec());
    let folder = folder(
        &proxy,
        1,
        &[("good", &picky), ("bad", &bad.spec()), ("unset", unset)],
    );
    let output = folder.canaryd(&["notify", "spec.yaml"]);
    let lines = Vec::from_iter(output.stdout.lines());
    assert_eq!((output.code, lines.len()), (1, 3), "{}", output.stderr);
    assert!(lines[0].starts_with("default/bad: not sent to webhook: ") && lines[0].contains("404"));
    assert!(lines[1].starts_with("default/good: sent to webhook: "));
    assert_eq!(
        lines[2],
        "default/unset: not sent to slack: params.url: environment variable NO_SUCH_URL is not set"
    );
    assert!(!output.stdout.contains(SECRET));
    assert_eq!(good.await_events(&["opened test.example"])[0]["test"], true);

    assert_eq!(
        folder
            .canaryd(&["notify", "spec.yaml", "--notifier", "good"])
            .code,
        0
    );
    let typo = folder.canaryd(&["notify", "spec.yaml", "--notifier", "god"]);
    assert!(typo.code == 2 && typo.stderr.contains("did you mean \"good\""));
    assert_eq!((good.events().len(), bad.web.requests().len()), (2, 1));
}

#[test]
fn a_notifier_from_a_cluster_gets_none_of_the_users_files_unless_it_is_trusted() {
    let receiver = Receiver::answering(200);
    let reads_a_file = format!(
        "params: [{{name: own, valueFrom: {{file: own.txt}}}}], webhook: {{url: '{}', json: [$(params.own)]}}",
        receiver.url()
    );
    let specs =
        notifier("shop", "file", &reads_a_file) + &notifier("shop", "loopback", &receiver.spec());
    let folder = Folder::with_spec(&specs.replace("namespace: shop", "namespace: shop, uid: a1"));
    folder.write("own.txt", "private");
    let output = folder.canaryd(&["notify", "spec.yaml"]);
    assert_eq!(output.code, 1, "{}", output.stderr);
    assert!(
        output
            .stdout
            .contains("shop is not trusted, so it may not read")
    );
    assert_eq!(output.stdout.matches("see --trusted-namespace").count(), 2);
    assert_eq!(receiver.web.requests().len(), 0);

    let output = folder.canaryd(&["notify", "spec.yaml", "--trusted-namespace", "shop"]);
    assert_eq!((output.code, receiver.web.requests().len()), (0, 2));
}

#[test]
fn a_label_that_the_incident_lacks_is_empty_in_a_webhooks_template() {
    let receiver = Receiver::answering(200);
    let json = r#"[$(incident.labels.team), '$(incident.labels.tier | default("none"))']"#;
    let spec = format!("webhook: {{url: '{}', json: {json}}}", receiver.url());
    let output =
        Folder::with_spec(&notifier("default", "hook", &spec)).canaryd(&["notify", "spec.yaml"]);
    assert_eq!(output.code, 0, "{}{}", output.stdout, output.stderr);
    assert_eq!(*receiver.accepted.lock(), [serde_json::json!(["", "none"])]);
}

#[test]
fn a_url_in_the_place_of_a_variables_name_is_not_repeated() {
    let spec = format!(
        "params: [{{name: url, valueFrom: {{env: 'https://chat.test/{SECRET}'}}}}], slack: {{url: $(params.url)}}"
    );
    let output =
        Folder::with_spec(&notifier("default", "chat", &spec)).canaryd(&["notify", "spec.yaml"]);
    assert!(output.stdout.contains("env takes its name") && !output.stdout.contains(SECRET));
}

#[test]
fn run_never_notifies() {
    let (proxy, receiver) = (Proxy::start(), Receiver::answering(200));
    proxy.answer("*", 404);
    let folder = folder(&proxy, 1, &[("hook", &receiver.spec())]);
    assert_eq!(folder.canaryd(&["run", "spec.yaml"]).code, 1);
    assert_eq!(receiver.web.requests().len(), 0);
}
