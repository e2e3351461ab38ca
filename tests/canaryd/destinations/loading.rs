//! A destination that is known to be wrong is refused at its line, and no secret is shown.

use super::{assert_hides, assert_says, notify};
use crate::support::binary::Folder;
use crate::support::services::{SECRET, notifier};

/// The fault is on the line that ends in `#`. `KEY` stands for a secret.
const FAULTS: [(&str, &str); 31] = [
    (
        "slack:\n  url: hooks.test/KEY #",
        "must begin with https://",
    ),
    ("slack:\n  url: https:///KEY #", "empty host"),
    (
        "slack:\n  ulr: https://hooks.test/KEY #",
        "unknown field \"ulr\"",
    ),
    ("slack: https://hooks.test/KEY #", "must be a map"),
    (
        "slack: {url: 'http://a.test', https://hooks.test/KEY} #",
        "unknown field \"***\"",
    ),
    (
        "slak: {url: 'https://hooks.test/KEY'} #",
        "did you mean \"slack\"?",
    ),
    (
        "slack:\n  url: https://hooks.test/$(KEY) #",
        "cannot be read here",
    ),
    (
        "discord:\n  url: https://hooks.test:port/KEY #",
        "invalid port",
    ),
    (
        "teams:\n  url: http://a.test\n  proxy: socks4://me:KEY@a.test #",
        "or socks5:// URL",
    ),
    (
        "params: [{name: a, value: 'https://a.test/KEY', odd: 1}] #\nteams: {url: $(params.a)}",
        "unknown field",
    ),
    (
        "telegram:\n  chatId: 1\n  token: KEY #",
        "a number, a colon and a key",
    ),
    (
        "telegram:\n  token: 1:KEY\n  chatId: ops #",
        "a chat's id is a whole number",
    ),
    (
        "telegram:\n  token: 1:KEY\n  chatId: 1\n  topicId: 0 #",
        "above 0",
    ),
    (
        "pushover: {token: KEY, user: KEY, priority: 3} #",
        "from -2 to 2",
    ),
    ("pushover:\n  user: KEY\n  token: '' #", "cannot be empty"),
    ("pushover:\n  token: KEY\n  user: KEY KEY #", "one word"),
    ("ntfy:\n  url: https://ntfy.test/ #", "has no topic"),
    ("ntfy:\n  url: https://ntfy.test/KEY.x #", "letters, digits"),
    (
        "ntfy:\n  url: https://ntfy.test/KEY\n  priority: 6 #",
        "1 to 5",
    ),
    (
        "pagerduty:\n  routingKey: KEY\n  apiUrl: events.test #",
        "must begin with https://",
    ),
    (
        "webhook:\n  url: http://a.test\n  json: {}\n  body: a #",
        "not both",
    ),
    (
        "webhook:\n  url: http://a.test\n  method: GET IT #",
        "one word",
    ),
    (
        "webhook:\n  url: http://a.test\n  headers:\n    X Hook: KEY #",
        "a header's name",
    ),
    (
        "webhook:\n  url: http://a.test\n  headers:\n    X-Hook: \"KEY\\nA: b\" #",
        "line break",
    ),
    (
        "webhook:\n  url: http://a.test\n  headers:\n    Content-Length: 1 #",
        "sets the header",
    ),
    (
        "email:\n  from: a@a.test\n  to: a@a.test\n  server: smtp://me:KEY@a.test #",
        "host:port",
    ),
    (
        "email:\n  server: a.test\n  to: a@a.test\n  from: canaryd #",
        "a mail address is",
    ),
    (
        "email:\n  server: a.test\n  from: a@a.test\n  to:\n  - a@a.test\n  - \"b@a.test\\nBcc: c@a.test\" #",
        "a mail address is",
    ),
    (
        "email:\n  server: a.test\n  from: a@a.test\n  to: [] #",
        "at least one address",
    ),
    (
        "email:\n  server: a.test\n  from: a@a.test\n  to: a@a.test\n  password: KEY #",
        "needs \"username\"",
    ),
    (
        "email:\n  server: a.test\n  from: a@a.test\n  to: a@a.test\n  username: a\n  password: KEY\n  tls: none #",
        "in the clear",
    ),
];

#[test]
fn each_fault_is_reported_at_its_line() {
    let document = |(number, (spec, _)): (usize, &(&str, &str))| {
        notifier(&format!("n{number}"), &spec.replace("KEY", SECRET))
    };
    let spec: String = FAULTS.iter().enumerate().map(document).collect();
    let output = Folder::with_spec(&spec).canaryd(&["validate", "spec.yaml"]);
    assert_eq!(output.code, 2, "{output:?}");
    let marked = (1..).zip(spec.lines()).filter(|it| it.1.ends_with('#'));
    for ((number, _), (_, words)) in marked.zip(FAULTS) {
        let place = format!("spec.yaml:{number}:");
        let is_reported = |line: &str| line.starts_with(&place) && line.contains(words);
        assert!(
            output.stderr.lines().any(is_reported),
            "{place} {words}\n{}",
            output.stderr
        );
    }
    assert_hides(&output.stderr, SECRET);
    assert!(output.stderr.contains("priority: 6"), "{}", output.stderr);
}

#[test]
fn a_syntax_error_does_not_show_the_url_on_its_line() {
    let spec = notifier(
        "a",
        &format!("slack: {{url: \"https://hooks.test/{SECRET}}}"),
    );
    let output = Folder::with_spec(&spec).canaryd(&["validate", "spec.yaml"]);
    assert_eq!(output.code, 2, "{output:?}");
    assert_hides(&output.stderr, SECRET);
}

#[test]
fn a_bad_value_from_a_param_names_its_field() {
    let spec = format!("params: [{{name: url, value: {SECRET}}}]\nslack: {{url: $(params.url)}}");
    let output = notify(&notifier("a", &spec), &[]);
    assert_says(&output, "a", "url: the URL must begin with https://");
    assert_hides(&(output.stdout + &output.stderr), SECRET);
}
