//! One Canary reading another.

use crate::support::operator::Release;

#[test]
fn reading_a_canary_that_does_not_load_says_so() {
    let Some(release) = Release::shared("unloaded", &[]) else {
        return;
    };
    let _operator = release.operator(&[]);
    let source = "- {name: plain, health: {of: {apiVersion: v1, kind: ConfigMap}}}
- {name: kept, config: {value: 1, configMap: {name: out, key: kept}}}";
    release.apply_canary("unloaded", "source", source);
    release.await_state("unloaded", "source", "passing");
    release.apply_canary("unloaded", "source", &source.replace("health", "helth"));
    release.await_state("unloaded", "source", "invalid");

    let by_ref = "params: [{name: up, valueFrom: {ref: {name: source, expression: plain.ok}}}]
steps: [{name: read, config: {value: $(params.up)}}]";
    let by_lookup = r#"- {name: read, config: {value: '$(lookupCanary("source").plain.ok)'}}"#;
    for (name, spec) in [("by-ref", by_ref), ("by-lookup", by_lookup)] {
        release.apply_canary("unloaded", name, spec);
        let status = release.await_state("unloaded", name, "failing");
        assert!(status.to_string().contains("does not load"), "{status:#}");
    }
}
