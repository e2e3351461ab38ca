//! Health rules that are pasted from Flux mean what they mean there.

use crate::support::binary::{canary, run};

#[test]
fn a_rule_has_the_sets_and_encoders_extensions() {
    run(&canary(
        r#"
- name: barn
  health:
    of: {apiVersion: farm.test/v1, kind: Barn, spec: {cows: [a]}, status: {cows: [b, a], note: b2s=}}
    rules:
      - apiVersion: farm.test/v1
        kind: Barn
        inProgress: ""
        failed: string(base64.decode(status.note)) != "ok"
        current: sets.contains(status.cows, spec.cows)"#,
    ))
    .assert_ok();
}

#[test]
fn a_rule_with_no_kind_is_for_the_rest_of_its_group() {
    let step = |(name, api_version, kind)| {
        format!(
            "
- name: {name}
  health:
    of: {{apiVersion: {api_version}, kind: {kind}, status: {{phase: Failed}}}}
    rules:
      - {{apiVersion: farm.test, current: 'true'}}
      - {{apiVersion: farm.test/v1, kind: Barn, failed: 'true', current: 'false'}}"
        )
    };
    let steps = [
        ("silo", "farm.test/v2", "Silo"),
        ("barn", "farm.test/v1", "Barn"),
        ("tower", "city.test/v1", "Tower"),
        ("pod", "v1", "Pod"),
    ];
    run(&canary(&steps.map(step).concat()))
        .assert_passed(&["silo"])
        .assert_failed("barn", "unhealthy", "the rule's failed is true")
        .assert_failed("tower", "unhealthy", "Degraded")
        .assert_failed("pod", "unhealthy", "Degraded");
}
