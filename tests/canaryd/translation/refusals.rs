//! What has no translation is named at its line, and so is what is dropped.

use super::{assert_one_problem, assert_warns, checker, import, problems};
use crate::support::pool::busy_core;

const URL: &str = "url: http://a.test/";

#[test]
fn a_field_without_a_translation_is_an_error_at_its_line() {
    for (field, words) in [
        ("ntlm: true", "\"ntlm\" has no translation"),
        ("crawl: {}", "\"crawl\" has no translation"),
        ("responseCode: [200]", "did you mean \"responseCodes\"?"),
        (
            "connection: connection://shop",
            "\"connection\" has no translation",
        ),
        (
            "transform: {expr: '[]'}",
            "\"transform\" has no translation",
        ),
        ("metrics: [{name: a}]", "\"metrics\" has no translation"),
        (
            "test: {template: 'true'}",
            "\"template\" has no translation",
        ),
        (
            "test: {javascript: 'true'}",
            "\"javascript\" has no translation",
        ),
        (
            "test: {expr: 'last_result().ok'}",
            "\"last_result\" has no translation",
        ),
        (
            "test: {expr: 'errorType == 1'}",
            "\"errorType\" has no translation",
        ),
        (
            "test: {expr: 'headers.all(h, true)'}",
            "\"headers\" has no translation",
        ),
        (
            "test: {expr: 'outputs.later.code == 1'}",
            "name it in dependsOn",
        ),
        (
            "tlsConfig: {handshakeTimeout: 1s}",
            "\"handshakeTimeout\" has no translation",
        ),
        ("retries: {delay: 1s}", "\"delay\" has no translation"),
        (
            "password: {valueFrom: {helmRef: {name: a}}}",
            "\"helmRef\" has no translation",
        ),
        ("username: {value: '{{ .a | upper }}'}", "only a plain path"),
        ("username: {value: '$(.item.name)'}", "an item comes from"),
        ("endpoint: http://b.test/", "not both"),
        ("dependsOn: [absent]", "no check is called \"absent\""),
        ("headers: {Accept: text/html}", "headers must be a list"),
        (
            "thresholdMillis: 5s",
            "thresholdMillis must be a whole number",
        ),
    ] {
        assert_one_problem(&format!("http:\n- {URL}\n  {field}"), 2, 8, words);
    }
    for (spec, words) in [
        ("postgres: [{url: a}]", "\"postgres\" has no translation"),
        (
            "kubernetesResource: [{name: a}]",
            "\"kubernetesResource\" has no translation",
        ),
        (
            "dns: [{query: a.test, test: {expr: 'true'}}]",
            "\"test\" has no translation",
        ),
        (
            "dns: [{query: a.test, querytype: AAAA}]",
            "unknown querytype",
        ),
        (
            "kubernetes: [{kind: Pod, kubeconfig: {value: a}}]",
            "\"kubeconfig\" has no",
        ),
        (
            "kubernetes: [{kind: Pod, resource: {search: a}}]",
            "\"search\" has no",
        ),
        ("kubernetes: [{kind: Pod, ignore: ['[a']}]", "never closed"),
        ("tcp: [{name: a}]", "missing field \"endpoint\""),
        (
            "tcp: [{name: a, endpoint: 'a:1', dependsOn: [a]}]",
            "in a cycle",
        ),
    ] {
        assert_one_problem(&format!("http: [{{{URL}}}]\n{spec}"), 2, 7, words);
    }
    assert_one_problem(
        "http: [{url: a.test, tlsConfig: {}}]",
        2,
        6,
        "must begin with http://",
    );
    assert_one_problem(
        "http: []",
        2,
        4,
        "has no http, dns, tcp, icmp or kubernetes check",
    );
}

#[test]
fn a_fault_that_is_found_after_translation_is_shown_at_the_written_field() {
    for (field, words) in [
        ("responseCodes:\n  - 200\n  - 20", "neither a status code"),
        ("method: GET\n  body: a\n  maxRedirects: 300", "at most 255"),
        (
            "name: a\n  test:\n    expr: code.shout()",
            "unknown function",
        ),
        (
            "headers:\n  - {name: A, value: a}\n  - {name: 'B b', value: b}",
            "header's name",
        ),
        (
            "kubernetesResources:\n  - kind: Ingress\n    lableSelector: a",
            "\"labelSelector\"?",
        ),
    ] {
        let spec = format!("http:\n- {URL}\n  {field}");
        let output = import(&checker(&spec));
        let problems = problems(&output);
        let is_it = |it: &&str| it.starts_with("10:") && it.contains(words);
        assert!(output.code == 2 && problems.iter().all(is_it), "{output:?}");
    }
    let spec = format!("http: [{{{URL}}}, {{{URL}}}]\nforEach: lookupCanary('absent').a");
    assert_one_problem(&spec, 2, 7, "there is no Canary default/absent");
}

#[test]
fn an_error_in_one_check_hides_none_in_the_others() {
    let spec = format!("http:\n- {{{URL}, ntlm: true}}\n- {{{URL}, method: 'A B'}}\nexec: [a]");
    let output = import(&checker(&spec));
    let lines = Vec::from_iter(problems(&output).iter().map(|it| &it[..2]));
    assert_eq!(lines, ["7:", "8:", "9:"], "{}", output.stderr);
}

#[test]
fn what_decides_nothing_is_dropped_with_a_warning() {
    for field in [
        "icon: web",
        "description: The shop",
        "display: {template: '{{.code}}'}",
        "relationships: {components: [{name: a}]}",
        "namespace: shop",
        "markFailOnEmpty: true",
        "responseJSONContent: {path: a, value: b}",
    ] {
        let name = field.split(':').next().unwrap();
        assert_warns(
            &format!("http:\n- {URL}\n  {field}"),
            8,
            &format!("{name:?} is dropped"),
        );
    }
}

#[test]
fn another_kind_of_that_group_is_not_passed_over() {
    let output = import(&checker("components: []").replace("Canary", "Topology"));
    assert_eq!(output.code, 2);
    assert!(problems(&output)[0].starts_with("2:7: this kind has no translation"));
}

/// Values of every shape in every field: each file is translated or refused, and what is printed loads.
#[test]
fn any_value_in_any_field_is_translated_or_refused() {
    let _core = busy_core();
    let fields = "name url endpoint query server kind method body headers env username labels test \
        ignore resource namespaceSelector responseCodes responseContent exactreply dependsOn \
        retries tlsConfig oauth2 kubernetesResources thresholdMillis minrecords templateBody";
    let fields = Vec::from_iter(fields.split_whitespace());
    let values = [
        "null",
        "true",
        "-1",
        "4294967295",
        "'é$'",
        "'$('",
        "'{{- .a'",
        "'}} $$(.canary.name)$'",
        "'a: #b'",
        "\"a\\n b \"",
        "'no'",
        "[]",
        "[null]",
        "['{a,[', '\\']",
        "[{name: é, value: '$('}]",
        "{}",
        "{value: 1.10}",
        "{name: '!,*'}",
        "{'': ''}",
        "{expr: ')json['}",
        "{expr: 'a.all(b,'}",
        "{expr: 'json - json[1'}",
        "{expr: '1} ${2'}",
        "{timeout: 1d, interval: 0}",
    ];
    let mut random = fastrand::Rng::with_seed(5);
    let mut accepted = 0;
    for _ in 0..300 {
        let (kind, needed) = random
            .choice([
                ("http", URL),
                ("dns", "query: a"),
                ("kubernetes", "kind: Pod"),
            ])
            .unwrap();
        let (field, value) = (
            random.choice(&fields).unwrap(),
            random.choice(values).unwrap(),
        );
        let spec = format!("{kind}:\n- <<: {{{needed}}}\n  {field}: {value}");
        let output = import(&checker(&spec));
        if output.code == 0 {
            accepted += 1;
            let again = import(&output.stdout);
            assert_eq!(
                (again.stdout, again.stderr),
                (output.stdout, String::new()),
                "{spec}"
            );
        } else {
            assert!(
                output.code == 2 && !problems(&output).is_empty(),
                "{spec}\n{output:?}"
            );
        }
    }
    assert!(accepted > 30, "{accepted}");
}
