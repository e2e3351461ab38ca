//! A target whose name and answer are full of markup arrives as plain text, and pings nobody.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;

use super::assert_hides;
use crate::support::binary::{Folder, canary};
use crate::support::daemon::Daemon;
use crate::support::mail::MailServer;
use crate::support::services::{Kind, SECRET, Service, notifier};
use crate::support::web::Web;

const NAME: &str =
    "😀 @everyone <!channel> <@123456> *a* _b_ <b>c</b> ||d|| &lt; http://evil.test/name";
const ANSWER: &str = "@here <at>x</at> [a](http://evil.test) <http://evil.test|b> /stop@bot **c";
const PAGE: &str = "https://status.example.com";

fn serve(target: &Web, notifiers: &str, arguments: &[&str]) -> (Folder, Daemon) {
    let step = format!(
        "{{name: home, target: '{NAME}', http: {{url: '{}', expect: {{headers: {{X-State: fine}}}}}}}}",
        target.url("/")
    );
    let spec = canary(&format!("schedule: '@every 1s'\nsteps: [{step}]")) + notifiers;
    let folder = Folder::with_spec(&spec);
    let daemon = Daemon::serve(&folder, &[&["--external-url", PAGE], arguments].concat());
    (folder, daemon)
}

/// It is down until the flag is set.
fn hostile_target() -> (Web, Arc<AtomicBool>) {
    let is_up = Arc::new(AtomicBool::new(false));
    let flag = is_up.clone();
    let answer = move || async move {
        [(
            "x-state",
            if flag.load(Ordering::Relaxed) {
                "fine"
            } else {
                ANSWER
            },
        )]
    };
    (Web::http(Router::new().fallback(answer)), is_up)
}

#[test]
fn at_every_service() {
    let (services, (target, is_up)) = (Kind::ALL.map(Service::start), hostile_target());
    let spec = |it: &Service| notifier(&it.kind.name(), &format!("wait: 0s\n{}", it.yaml()));
    let (_folder, daemon) = serve(&target, &String::from_iter(services.iter().map(spec)), &[]);
    for service in &services {
        let message = &service.await_accepted(1)[0];
        assert!(
            message.text.contains(NAME) && message.text.contains(ANSWER),
            "{message:#?}"
        );
        assert!(message.pings.is_empty(), "{message:#?}");
        assert!(
            message.links.iter().all(|link| link.starts_with(PAGE)),
            "{message:#?}"
        );
        assert!(service.refusals().is_empty());
    }

    is_up.store(true, Ordering::Relaxed);
    let [webhook, slack, .., pagerduty] = &services;
    let (hooks, events) = (webhook.await_accepted(2), pagerduty.await_accepted(2));
    for (index, (event, action)) in [("opened", "trigger"), ("resolved", "resolve")]
        .iter()
        .enumerate()
    {
        assert_eq!(hooks[index].payload["event"], *event);
        assert_eq!(events[index].payload["event_action"], *action);
        assert_eq!(
            events[index].payload["dedup_key"],
            hooks[0].payload["incident"]["key"]
        );
    }
    let recovery = &slack.await_accepted(2)[1].text;
    assert!(
        recovery.starts_with(&format!("✅ Recovered: {NAME}\n")),
        "{recovery}"
    );
    assert_hides(&daemon.log(), SECRET);
}

#[test]
fn in_a_mail() {
    let Some(server) = MailServer::start("starttls") else {
        return;
    };
    let spec = notifier("mail", &format!("wait: 0s\n{}", server.yaml()));
    let (target, _) = hostile_target();
    let _running = serve(&target, &spec, &["--ca-file", &server.ca_file]);
    let mail = &server.await_mails(1)[0];
    assert_eq!(mail.header("Subject"), format!("🔴 Down: {NAME}"));
    assert!(
        mail.header("Content-Type").starts_with("text/plain"),
        "{mail:?}"
    );
    assert!(mail.body.contains(ANSWER), "{mail:?}");
}
