//! The budget of an untrusted namespace, in the operator.

use crate::support::binary::list;
use crate::support::eventually;
use crate::support::operator::Release;
use crate::support::pool::busy_core;
use crate::support::web::{Web, answering};

#[test]
fn hostile_canaries_end_with_limit_and_their_neighbours_go_on() {
    let _core = busy_core();
    let Some(release) = Release::shared("greed", &[]) else {
        return;
    };
    let (tenant, web) = (&release.tenant, Web::http(answering(200, "")));
    // An unoptimised build on a busy machine takes minutes to use up the default for work.
    let operator = release.operator(&["--deny-network", "none", "--max-namespace-work", "3s"]);
    for namespace in [&release.name, tenant] {
        let url = web.url(&format!("/{namespace}"));
        let spec = format!("schedule: '@every 1s'\nsteps: [{{name: web, http: {{url: '{url}'}}}}]");
        release.apply_canary(namespace, "neighbour", &spec);
        release.await_state(namespace, "neighbour", "passing");
    }

    let param = |index| format!("- {{name: p{index}, expression: '$(\"x\" * 30000000)'}}\n");
    let params: String = (0..200).map(param).collect();
    let hostile = [
        format!("params:\n{params}steps: [{{name: it, config: {{value: $(params.p199 | length)}}}}]"),
        r#"steps: [{name: it, forEach: range(2000), http: {url: '127.0.0.1:1/$(item)', body: '$("x" * 10000000)'}}]"#.into(),
        r#"steps: [{name: it, forEach: range(2000), config: {value: '$("x" * 30000000)'}}]"#.into(),
    ];
    for (index, spec) in hostile.iter().cycle().take(6).enumerate() {
        release.apply_canary(tenant, &format!("hostile-{index}"), spec);
    }
    for index in 0..6 {
        let status = release.await_state(tenant, &format!("hostile-{index}"), "failing");
        let failures = list(&status["steps"][0]["failures"]);
        let names_the_limit = |failure: &serde_json::Value| {
            failure["reason"] == "limit"
                && failure["message"].to_string().contains("--max-namespace-")
        };
        assert!(failures.iter().any(names_the_limit), "{status:#}");
    }

    let seen = web.requests().len();
    eventually("more checks", || {
        (web.requests().len() > seen + 4)
            .then_some(())
            .ok_or_else(String::new)
    });
    let metrics = operator.metrics();
    assert_eq!(
        metrics.values("canaryd_check_failures_total", "neighbour"),
        [0.0; 2]
    );
    let peak = operator.process.peak_mebibytes();
    assert!(peak < 384, "{peak} MiB");
}

#[test]
fn the_specs_of_a_tenant_add_up() {
    let Some(release) = Release::shared("hoard", &[]) else {
        return;
    };
    let _operator = release.operator(&["--max-namespace-memory", "2Mi"]);
    let spec = format!(
        "- {{name: it, when: 'false', config: {{value: '{}'}}}}",
        "$(now)".repeat(500)
    );
    for (namespace, second) in [(&release.name, "passing"), (&release.tenant, "invalid")] {
        release.apply_canary(namespace, "first", &spec);
        release.await_state(namespace, "first", "passing");
        release.apply_canary(namespace, "second", &spec);
        let status = release.await_state(namespace, "second", second).to_string();
        assert_eq!(
            status.contains("--max-namespace-memory"),
            second == "invalid",
            "{status}"
        );
    }
}
