use serde_json::json;

use super::{message, notice, now};
use crate::destination::Event::{Escalated, Opened, Reminder, Resolved};
use crate::destination::wording::compose;
use crate::destination::{Message, Notice};

fn words(message: &Message, max_listed: usize) -> String {
    let text = compose(message, now(), max_listed, |_| true);
    format!("{}\n{}", text.title, text.plain_body_and_link())
}

#[test]
fn one_incident_says_what_why_since_when_and_where() {
    let target = |name| json!({"namespace": "a", "canary": "b", "step": "c", "target": name});
    let shared = json!({
        "cause": "address",
        "subject": "192.0.2.7:443",
        "targets": (["a", "b", "c", "d"].map(target)),
        "targetCount": 300,
    });
    let notice = Notice {
        note: Some("`when` failed".into()),
        ..notice(1, Opened, shared)
    };
    let message = Message {
        location: "eu-west".into(),
        undelivered: 2,
        ..message([notice])
    };
    assert_eq!(
        words(&message, 20),
        "🔴 Down: 300 targets at 192.0.2.7:443
status 503
Since 1 Mar 09:00 UTC (12m)
Targets: a, b, c and 297 more
Canary shop/web, step home
Note: `when` failed
Seen from eu-west
2 earlier notifications could not be delivered.
https://status.test/?incident=1"
    );
}

#[test]
fn a_recovery_that_leaves_targets_failing_begins_with_those() {
    let shared = json!({"cause": "step", "subject": "get", "targetCount": 20});
    let partial = Notice {
        note: Some("Still failing: a, b".into()),
        still_failing: Some(2),
        ..notice(1, Resolved, shared)
    };
    let alone = words(&message([partial.clone()]), 20);
    let start = "🟠 Partly recovered: 20 targets of the step get\nNote: Still failing: a, b\nEnded";
    assert!(alone.starts_with(start), "{alone}");
    let batch = words(&message([partial, notice(2, Resolved, json!({}))]), 20);
    let start = "⚪ 2 incidents: 1 partly recovered, 1 recovered\n";
    assert!(batch.starts_with(start), "{batch}");
}

#[test]
fn each_event_outcome_and_cause_has_its_own_words() {
    let shared = |cause, subject| json!({"cause": cause, "subject": subject, "targetCount": 20});
    for (event, changes, start) in [
        (
            Opened,
            json!({"severity": "warning", "state": "degraded"}),
            "🟠 Degraded: shop1\n",
        ),
        (
            Opened,
            json!({"severity": "warning"}),
            "🟠 Down (warning): shop1\n",
        ),
        (Opened, json!({"message": ""}), "🔴 Down: shop1\nstatus\n"),
        (Escalated, json!({}), "🔴 Now critical: shop1\n"),
        (Reminder, json!({}), "🔴 Still down: shop1\n"),
        (
            Resolved,
            json!({}),
            "✅ Recovered: shop1\nEnded 1 Mar 09:05 UTC after 5m\nWas: status 503\n",
        ),
        (
            Resolved,
            json!({"outcome": "gone"}),
            "⚪ No longer checked: shop1\nIt was removed, and was not",
        ),
        (
            Resolved,
            json!({"outcome": "paused"}),
            "⏸️ Paused: shop1\nIt was suspended or silenced",
        ),
        (
            Resolved,
            json!({"outcome": "merged"}),
            "🔀 Merged, still failing: shop1\n",
        ),
        (
            Opened,
            shared("step", "get"),
            "🔴 Down: 20 targets of the step get\n",
        ),
        (
            Opened,
            shared("network", "eu"),
            "🔴 Down: 20 targets beyond the network of eu\n",
        ),
        (
            Opened,
            shared("certificate", "CN=a sha256:12"),
            "🔴 Down: 20 targets with the certificate CN=a\n",
        ),
        (
            Opened,
            json!({"subject": "a\r\n✅\u{2028}b\u{202e}"}),
            "🔴 Down: a  ✅ b\n",
        ),
    ] {
        let words = words(&message([notice(1, event, changes)]), 20);
        assert!(words.starts_with(start), "{words}");
    }
}

#[test]
fn a_batch_lists_the_most_important_and_counts_all_the_rest() {
    let of = |numbers: std::ops::Range<usize>, event, changes: serde_json::Value| {
        numbers.map(move |number| notice(number, event, changes.clone()))
    };
    let notices = of(0..40, Resolved, json!({}))
        .chain(of(40..45, Resolved, json!({"outcome": "gone"})))
        .chain(of(45..9997, Opened, json!({"severity": "warning"})))
        .chain(of(9997..9999, Reminder, json!({})))
        .chain(of(
            9999..10_000,
            Opened,
            json!({"cause": "step", "targetCount": 30, "labels": {}}),
        ));
    assert_eq!(
        words(&message(notices), 2),
        "🔴 10000 incidents: 9953 opened, 2 still open, 40 recovered, 5 no longer checked
🔴 Down: 30 targets of the step shop9999
status 503 · Since 1 Mar 09:00 UTC (12m)
🔴 Still down: shop9997 in shop/web
status 503 · Since 1 Mar 09:00 UTC (12m)
and 9952 more opened, 1 more still open, 40 more recovered, 5 more no longer checked
https://status.test/"
    );
}

#[test]
fn an_incident_with_several_notices_in_a_batch_is_told_as_it_is_now() {
    for (events, start) in [
        ([Opened, Resolved], "✅ Recovered: shop1\n"),
        ([Opened, Escalated], "🔴 Down: shop1\n"),
        ([Escalated, Reminder], "🔴 Now critical: shop1\n"),
    ] {
        let words = words(
            &message(events.map(|event| notice(1, event, json!({})))),
            20,
        );
        assert!(words.starts_with(start), "{words}");
    }
}

#[test]
fn a_recovery_is_no_good_news_when_the_same_fault_is_back() {
    let again = notice(2, Opened, json!({"key": "key1", "subject": "shop1"}));
    let words = words(&message([notice(1, Resolved, json!({})), again]), 20);
    assert!(
        words.contains("\n🔁 Failing again, had recovered: shop1"),
        "{words}"
    );
    assert!(!words.contains('✅'), "{words}");
}
