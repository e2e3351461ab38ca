//! What the webhook does to Pods, and what it makes of bad requests.

use serde_json::{Value, json};

use super::installed::{Installed, NAMESPACE, configuration, pod, variables};
use crate::support::binary::Folder;
use crate::support::lab::free_port;
use crate::support::pki::Issued;
use crate::support::runtime;

const EVERY_FIELD: &str = "{host: flags.example, port: 1, tls: true, selector: 'a,b/c', cache: lru, \
    cacheMaxSize: 5, socketPath: /s, offlineFlagSourcePath: /f, envVarPrefix: FF, envVars: [\
    {name: A, value: early}, {name: B, valueFrom: {secretKeyRef: {name: s, key: k}}}]}";

fn usual(port: &str) -> Value {
    json!({
        "FLAGD_RESOLVER": "in-process",
        "FLAGD_SOURCE_RESOLVER": "in-process",
        "FLAGD_HOST": "127.0.0.1",
        "FLAGD_PORT": port,
        "FLAGD_SYNC_PORT": port,
        "FLAGD_TLS": "false",
        "FLAGD_SOURCE_SELECTOR": NAMESPACE,
    })
}

fn variables_at(pod: &Value, container: &str) -> Value {
    variables(pod["spec"].pointer(container).unwrap()).into()
}

#[test]
fn a_stored_pod_has_the_variables_and_nothing_else_changes() {
    let Some(installed) = Installed::new() else {
        return;
    };
    let _operator = installed.replica_with_webhook(free_port());
    let cluster = &installed.release.cluster;
    cluster.kubectl_line(&format!("create serviceaccount app -n {NAMESPACE}"));
    let accounts = || {
        cluster.kubectl_line(&format!(
            "get serviceaccounts,rolebindings,clusterrolebindings -n {NAMESPACE} -o json"
        ))
    };
    let before = accounts();
    let with_containers = |name, annotation| {
        let mut pod = pod(name, annotation);
        let own = json!([{"name": "FLAGD_PORT", "value": "9"}, {"name": "OTHER", "value": "x"}]);
        pod["spec"]["containers"] =
            json!([{"name": "a", "image": "a"}, {"name": "b", "image": "b", "env": own}]);
        pod["spec"]["initContainers"] = json!([{"name": "c", "image": "c"}]);
        pod
    };
    let (mut stored, warnings) = installed.create(&with_containers("app", Some("plain")));
    assert_eq!(warnings, "");
    assert_eq!(variables_at(&stored, "/containers/0"), usual("8015"));
    assert_eq!(variables_at(&stored, "/initContainers/0"), usual("8015"));
    let mut with_own = usual("9");
    with_own["OTHER"] = "x".into();
    assert_eq!(variables_at(&stored, "/containers/1"), with_own);

    let mut again = pod("again", Some("plain"));
    again["spec"] = stored["spec"].clone();
    assert_eq!(installed.create(&again).0["spec"], stored["spec"]);

    let (mut untouched, _) = installed.create(&with_containers("untouched", None));
    assert_eq!(variables_at(&untouched, "/containers/0"), json!({}));
    for container in [
        "/spec/containers/0",
        "/spec/containers/1",
        "/spec/initContainers/0",
    ] {
        for pod in [&mut stored, &mut untouched] {
            pod.pointer_mut(container).unwrap()["env"] = Value::Null;
        }
    }
    assert_eq!(stored["spec"], untouched["spec"]);
    assert_eq!(accounts(), before);
}

#[test]
fn later_configurations_win_and_mistakes_are_warnings() {
    let Some(installed) = Installed::new() else {
        return;
    };
    let operator = installed.replica_with_webhook(free_port());
    installed.configure("early", EVERY_FIELD);
    installed.configure("late", "{port: 2, socketPath: '', envVars: [{name: A, value: late}, {name: CACHE, value: disabled}]}");
    let (stored, warnings) = installed.create(&pod("merged", Some("early, late,plain,")));
    let merged = json!({
        "FF_RESOLVER": "in-process",
        "FF_SOURCE_RESOLVER": "in-process",
        "FF_HOST": "flags.example",
        "FF_PORT": "2",
        "FF_SYNC_PORT": "2",
        "FF_TLS": "true",
        "FF_SOURCE_SELECTOR": "a,b/c",
        "FF_CACHE": "disabled",
        "FF_MAX_CACHE_SIZE": "5",
        "FF_OFFLINE_FLAG_SOURCE_PATH": "/f",
        "FF_A": "late",
        "FF_B": {"secretKeyRef": {"name": "s", "key": "k"}},
    });
    assert_eq!(
        (variables_at(&stored, "/containers/0"), &*warnings),
        (merged, "")
    );

    installed.configure(
        "odd",
        "{selector: Shop, envVars: [{name: FLAGD_X, value: a}]}",
    );
    let cases = [
        (
            "missing",
            false,
            "\"missing\" is not applied: there is none in the namespace",
        ),
        ("missing,plain", true, "\"missing\" is not applied"),
        ("../../flags/x", false, "the Pod's own namespace"),
        ("", false, "1 to 16"),
        (&"plain,".repeat(17), false, "1 to 16"),
        ("odd", true, "\"Shop\" in the selector"),
        ("odd", true, "leave the prefix out"),
    ];
    for (index, (annotation, is_changed, words)) in cases.into_iter().enumerate() {
        let (stored, warnings) = installed.create(&pod(&format!("pod-{index}"), Some(annotation)));
        assert!(warnings.contains(words), "{annotation}: {warnings}");
        assert_eq!(
            stored["spec"]["containers"][0]["env"].is_array(),
            is_changed
        );
    }
    assert!(operator.log().contains("pod-0"), "{}", operator.log());

    let long = "x".repeat(100 << 10);
    installed.configure(
        "large",
        &format!("{{envVars: [{{name: A, value: {long}}}]}}"),
    );
    let mut crowded = pod("crowded", Some("large"));
    crowded["spec"]["containers"] = (0..20)
        .map(|index| json!({"name": format!("app-{index}"), "image": "app"}))
        .collect();
    let (stored, warnings) = installed.create(&crowded);
    assert!(warnings.contains("over the limit of 1 MiB"), "{warnings}");
    assert_eq!(variables_at(&stored, "/containers/0"), json!({}));

    for (spec, words) in [
        ("{port: 0}", "spec.port"),
        ("{cache: big}", "spec.cache"),
        ("{hots: a}", "unknown field"),
        ("{envVarPrefix: 'A='}", "spec.envVarPrefix"),
        ("{envVars: [{value: a}]}", "name: Required"),
        ("{envVars: [{name: A, valueFrom: {}}]}", "valueFrom"),
        (
            "{envVars: [{name: A, valueFrom: {fieldRef: {fieldPath: spec}}}]}",
            "fieldPath",
        ),
    ] {
        let manifest = configuration("bad", spec);
        let output = installed
            .release
            .cluster
            .try_kubectl(&["create", "--filename=-"], &manifest);
        assert!(
            output.code != 0 && output.stderr.contains(words),
            "{spec}: {output:?}"
        );
    }
}

fn post(installed: &Installed, root: &Issued, body: String) -> reqwest::Result<(u16, String)> {
    let roots = [reqwest::Certificate::from_der(&root.der())?];
    let client = reqwest::Client::builder().no_proxy().tls_certs_only(roots);
    let request = client.build()?.post(installed.webhook_url("/mutate-pods"));
    runtime().block_on(async {
        let response = request
            .header("content-type", "application/json")
            .body(body)
            .send()
            .await?;
        Ok((response.status().as_u16(), response.text().await?))
    })
}

/// The review of an annotated Pod's creation, with one field of its request replaced.
fn review(field: &str, value: Value) -> String {
    let mut request = json!({
        "uid": "1",
        "kind": {"group": "", "version": "v1", "kind": "Pod"},
        "operation": "CREATE",
        "namespace": NAMESPACE,
        "object": pod("app", Some("plain")),
    });
    request[field] = value;
    json!({"request": request}).to_string()
}

#[test]
fn the_webhook_outlasts_bad_requests_a_new_certificate_and_a_lost_api_server() {
    let Some(mut installed) = Installed::new() else {
        return;
    };
    let operator = installed.replica_with_webhook(free_port());
    for (body, status, words) in [
        (String::new(), 400, "JSON"),
        ("{\"request\": {".into(), 400, "EOF"),
        ("{}".into(), 422, "request"),
        (
            format!("{{\"request\": {{\"object\": {}", "[".repeat(10_000)),
            400,
            "recursion",
        ),
        (review("uid", json!(1)), 422, "uid"),
        (review("namespace", json!("../a")), 422, "request.namespace"),
        (review("object", json!(null)), 422, "not a Pod"),
        (
            review("object", json!({"spec": {"containers": [{"env": 1}]}})),
            422,
            "not a Pod",
        ),
    ] {
        let answer = post(&installed, &installed.root, body).unwrap();
        assert!(
            answer.0 == status && answer.1.contains(words),
            "{words}: {answer:?}"
        );
    }
    assert!(!operator.log().contains("panic"));

    let renewed = Issued::root("renewed");
    installed.present(&renewed.issue(&["127.0.0.1"]));
    assert!(post(&installed, &installed.root, String::new()).is_err());
    let response = |installed: &Installed, field, value| {
        let (_, text) = post(installed, &renewed, review(field, value)).unwrap();
        text.parse::<Value>().unwrap()["response"].take()
    };
    assert_eq!(
        response(&installed, "uid", json!("2"))["patchType"],
        "JSONPatch"
    );
    let unchanged = json!({"uid": "1", "allowed": true, "warnings": []});
    assert_eq!(
        response(&installed, "operation", json!("UPDATE")),
        unchanged
    );
    assert_eq!(
        response(&installed, "kind", json!({"group": "", "kind": "Secret"})),
        unchanged
    );

    installed.release.cluster_mut().stop_api_server();
    let alone = response(&installed, "uid", json!("3"));
    assert!(
        alone["allowed"] == true
            && alone["warnings"][0]
                .as_str()
                .unwrap()
                .contains("not applied"),
        "{alone}"
    );
}

#[test]
fn validate_reads_a_configuration() {
    let validate =
        |spec| Folder::with_spec(&configuration("flags", spec)).canaryd(&["validate", "spec.yaml"]);
    let good = validate(EVERY_FIELD);
    assert_eq!(good.code, 0, "{good:?}");
    let typo = validate("{hots: a}");
    assert!(
        typo.code == 2 && typo.stderr.contains("did you mean \"host\""),
        "{typo:?}"
    );
}

#[test]
fn bad_arguments_name_their_cause() {
    for (argument, words) in [
        ("--webhook-listen=127.0.0.1:1", "--webhook-cert"),
        ("--webhook-key=key", "--webhook-listen"),
        ("--flags-host=flags:8015", "no scheme or port"),
    ] {
        let output = Folder::new().canaryd(&["operator", "--listen=127.0.0.1:0", argument]);
        assert!(
            output.code == 2 && output.stderr.contains(words),
            "{output:?}"
        );
    }
}
