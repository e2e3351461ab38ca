//! Greenhouse's own documents.

use serde_json::json;

use super::render;

fn document(kind: &str, name: &str, labels: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: greenhouse.sap/v1alpha1\nkind: {kind}\nmetadata: {{name: {name}, namespace: obs, labels: {{{labels}}}}}\nspec:{spec}\n"
    )
}

fn cluster(name: &str, labels: &str) -> String {
    document(
        "Cluster",
        name,
        labels,
        " {accessMode: direct, kubeConfig: {maxTokenValidity: 72}}",
    )
}

const REGIONAL: &str = r#"
  clusterSelector: {matchLabels: {thanos: store}}
  waitFor: [{pluginRef: {pluginPreset: ingress}}]
  plugin:
    pluginDefinitionRef: {kind: ClusterPluginDefinition, name: thanos}
    optionValues:
      - name: thanos.query.ingress.grpc.hosts
        expression: |
          - host: "grpc.${global.greenhouse.metadata.region}.example.test"
            paths: [{path: /, pathType: Prefix}]
          - host: "grpc-ha.${global.greenhouse.metadata.region}.example.test"
      - name: thanos.query.label
        expression: $(POD_NAME)@${global.greenhouse.clusterName}"#;

const GLOBAL: &str = r#"
  clusterSelector: {matchLabels: {thanos: query}}
  plugin:
    optionValues:
      - name: thanos.query.stores
        valueFrom:
          ref:
            kind: PluginPreset
            name: thanos
            expression: ${spec.optionValues.filter(v, v.name == "thanos.query.ingress.grpc.hosts")[0].value.map(v,v.host+":443")}"#;

#[test]
fn a_global_thanos_lists_the_stores_of_every_region() {
    let documents = [
        document("PluginPreset", "thanos-global", "", GLOBAL),
        document("PluginPreset", "thanos", "", REGIONAL),
        document("Team", "passed-over", "", " {}"),
        cluster(
            "west",
            "thanos: store, metadata.greenhouse.sap/region: us-1",
        ),
        cluster(
            "east",
            "thanos: store, metadata.greenhouse.sap/region: ap-2",
        ),
        cluster("hub", "thanos: query"),
    ];
    let rendered = render(&documents, &[]);
    rendered.assert_ends(0, &["warning", "add sameCluster: true"]);
    let stores = json!([
        "grpc.ap-2.example.test:443",
        "grpc-ha.ap-2.example.test:443",
        "grpc.us-1.example.test:443",
        "grpc-ha.us-1.example.test:443",
    ]);
    assert_eq!(
        *rendered.option("thanos-global-hub", "thanos.query.stores"),
        stores
    );
    assert_eq!(
        rendered.option("thanos-east", "thanos.query.label"),
        "$(POD_NAME)@east"
    );
    let east = rendered.plugin("thanos-east");
    assert_eq!(east["spec"]["pluginDefinitionRef"]["name"], "thanos");
    assert_eq!(
        east["metadata"]["labels"]["greenhouse.sap/pluginpreset"],
        "thanos"
    );

    let values = render(&documents, &["--values", "thanos-global-hub"]).plugins;
    assert_eq!(values, json!({"thanos": {"query": {"stores": stores}}}));
}
