//! `canaryd notify`, and the commands that must send nothing.

use super::{Receiver, SECRET, folder};
use crate::incidents::Proxy;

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
fn run_never_notifies() {
    let (proxy, receiver) = (Proxy::start(), Receiver::answering(200));
    proxy.answer("*", 404);
    let folder = folder(&proxy, 1, &[("hook", &receiver.spec())]);
    assert_eq!(folder.canaryd(&["run", "spec.yaml"]).code, 1);
    assert_eq!(receiver.web.requests().len(), 0);
}
