//! The `health` check, on objects that are written out in the spec.

use crate::support::binary::{Folder, Report, canary, run};
use crate::support::cluster::definition;

#[track_caller]
fn run_on(objects: &str, steps: &str) -> Report {
    let folder = Folder::with_spec(&canary(steps));
    let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: default}}";
    folder.write("objects.yaml", format!("{namespace}\n{objects}"));
    folder.run(&["--objects", "objects.yaml"])
}

/// Each line is `APIVERSION KIND | FIELDS | MESSAGE`, where the message need only begin so. A line
/// with no kind has that of the one above. Unless FIELDS has `metadata`, the generation is 2.
#[track_caller]
fn check_with(options: &str, table: &str) {
    let (mut steps, mut expected, mut kind) = (String::new(), Vec::new(), "");
    for (index, line) in table.trim().lines().enumerate() {
        let [named, fields, message] = line.split('|').map(str::trim).collect::<Vec<_>>()[..]
        else {
            panic!("{line}");
        };
        kind = if named.is_empty() { kind } else { named };
        let identity = format!("apiVersion: {}", kind.replace(' ', ", kind: "));
        let defaults = "<<: {metadata: {name: it, namespace: shop, generation: 2}}";
        steps += &format!(
            "- {{name: s{index}, health: {{of: {{{identity}, {defaults}, {fields}}}, {options}}}}}\n"
        );
        expected.push((line, message));
    }
    let report = run_on("", &steps);
    for (index, (line, message)) in expected.into_iter().enumerate() {
        let result = report.result(&format!("s{index}"));
        let state = message.split(':').next().unwrap();
        let is_said = result["message"].as_str().unwrap().starts_with(message);
        assert!(
            is_said && result["details"]["state"] == state,
            "{line}\n{result:#}"
        );
        assert_eq!(
            result["ok"],
            matches!(state, "Healthy" | "Suspended"),
            "{line}"
        );
    }
}

#[track_caller]
fn check(table: &str) {
    check_with("", table);
}

#[test]
fn workloads_are_healthy_once_rolled_out() {
    check("
apps/v1 Deployment | | Progressing: its controller has written no status yet
| status: {observedGeneration: 1, replicas: 1, updatedReplicas: 1, availableReplicas: 1} | Progressing: its controller has seen generation 1, not yet 2
| status: {observedGeneration: 2, replicas: 1, availableReplicas: 1} | Progressing: 0 of 1 replicas are updated
| status: {observedGeneration: 2, replicas: 2, updatedReplicas: 1, availableReplicas: 1} | Progressing: 2 replicas run, 1 should
| status: {observedGeneration: 2, replicas: 1, updatedReplicas: 1} | Progressing: 0 of 1 replicas are available
| status: {observedGeneration: 2, replicas: 1, updatedReplicas: 1, availableReplicas: 1} | Healthy
| spec: {replicas: 0}, status: {observedGeneration: 2} | Healthy
| status: {observedGeneration: 2, conditions: [{type: Progressing, status: 'False', reason: ProgressDeadlineExceeded, message: late}]} | Degraded: Progressing is False (ProgressDeadlineExceeded): late
| spec: {paused: true}, status: {observedGeneration: 2} | Suspended
| spec: {paused: true}, status: {observedGeneration: 2, conditions: [{type: Available, status: 'False'}]} | Degraded
apps/v1 StatefulSet | spec: {replicas: 3}, status: {observedGeneration: 2, readyReplicas: 3, updatedReplicas: 1} | Progressing
| spec: {replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}}, status: {observedGeneration: 2, readyReplicas: 3, updatedReplicas: 1} | Healthy
| spec: {replicas: 3, updateStrategy: {type: OnDelete}}, status: {observedGeneration: 2, readyReplicas: 2} | Progressing: 2 of 3 replicas are ready
apps/v1 DaemonSet | status: {observedGeneration: 2, desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 1} | Progressing
| status: {observedGeneration: 2, desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 2} | Healthy
| status: {desiredNumberScheduled: 0} | Progressing
apps/v1 ReplicaSet | status: {observedGeneration: 2, conditions: [{type: ReplicaFailure, status: 'True'}]} | Degraded
v1 Pod | status: {phase: Running, conditions: [{type: Ready, status: 'True'}]} | Healthy
| status: {phase: Running, containerStatuses: [{name: web, state: {waiting: {reason: CrashLoopBackOff}}}]} | Degraded: container web: CrashLoopBackOff
| status: {phase: Pending, conditions: [{type: PodScheduled, status: 'False', message: no room}]} | Progressing: PodScheduled is False: no room
| status: {phase: Failed, message: evicted} | Degraded: it failed: evicted
| status: {phase: Succeeded} | Healthy
batch/v1 Job | status: {active: 1} | Progressing
| status: {conditions: [{type: Complete, status: 'True'}]} | Healthy
| spec: {suspend: true}, status: {conditions: [{type: Failed, status: 'True'}]} | Degraded
batch/v1 CronJob | | Healthy
| spec: {suspend: true} | Suspended
| spec: {suspend: true}, status: {lastScheduleTime: '2026-01-02T00:00:00Z'} | Degraded
| status: {lastScheduleTime: '2026-01-02T00:00:00Z', lastSuccessfulTime: '2026-01-01T00:00:09Z'} | Degraded
| status: {lastScheduleTime: '2026-01-02T00:00:00Z', active: [{name: run}]} | Healthy");
}

#[test]
fn a_cron_job_that_has_not_run_or_not_succeeded_for_a_month_is_degraded() {
    let ago = |minutes| jiff::Timestamp::now() - jiff::SignedDuration::from_mins(minutes);
    let (month, lately) = (ago(30 * 24 * 60), ago(2));
    let often = "spec: {schedule: '*/5 * * * *'}";
    let status = |started, succeeded| {
        format!("lastScheduleTime: '{started}', lastSuccessfulTime: '{succeeded}'")
    };
    let (idle, failing, well) = (
        status(month, month),
        status(lately, month),
        status(lately, lately),
    );
    check(&format!("
batch/v1 CronJob | {often}, status: {{{well}}} | Healthy
| {often}, status: {{{idle}}} | Degraded: no run has started since
| {often}, status: {{{failing}, active: [{{name: run}}]}} | Degraded: no run has succeeded since
| {often}, status: {{{idle}, active: [{{name: run}}]}} | Degraded: no run has succeeded since
| {often}, metadata: {{name: it, creationTimestamp: '{month}'}} | Degraded: no run has started since it was made
| {often}, metadata: {{name: it, creationTimestamp: '{lately}'}} | Healthy
| spec: {{schedule: '@yearly'}}, status: {{{idle}}} | Healthy
| spec: {{schedule: '@hourly', suspend: true}}, status: {{{idle}}} | Suspended"));
}

#[test]
fn other_built_in_kinds_are_read_as_their_apis_say() {
    check("
v1 ConfigMap | data: {state: failed} | Healthy: its kind has no status
| metadata: {name: it, deletionTimestamp: '2026-01-01T00:00:00Z'} | Terminating
rbac.authorization.k8s.io/v1 Role | | Healthy
v1 Service | status: {loadBalancer: {}} | Healthy
| spec: {type: LoadBalancer} | Progressing: it has no load balancer address yet
networking.k8s.io/v1 Ingress | status: {loadBalancer: {ingress: [{hostname: lb.test}]}} | Healthy
certificates.k8s.io/v1 CertificateSigningRequest | status: {} | Progressing
v1 PersistentVolumeClaim | | Progressing
| status: {phase: Bound} | Healthy
| status: {phase: Lost} | Degraded
v1 Node | status: {conditions: [{type: Ready, status: 'True'}, {type: DiskPressure, status: 'True'}]} | Degraded: DiskPressure
autoscaling/v2 HorizontalPodAutoscaler | status: {conditions: [{type: AbleToScale, status: 'True'}, {type: ScalingActive, status: 'False', reason: FailedGetResourceMetric}]} | Degraded
| status: {conditions: [{type: AbleToScale, status: 'True'}, {type: ScalingActive, status: 'False', reason: ScalingDisabled}]} | Healthy
policy/v1 PodDisruptionBudget | status: {observedGeneration: 2, currentHealthy: 1, desiredHealthy: 2} | Degraded
| status: {observedGeneration: 2, currentHealthy: 1, desiredHealthy: 1, conditions: [{type: DisruptionAllowed, status: 'False', reason: InsufficientPods}]} | Healthy
apiextensions.k8s.io/v1 CustomResourceDefinition | status: {conditions: [{type: Established, status: 'True'}]} | Healthy");
}

#[test]
fn flux_cert_manager_and_gateway_api_are_known() {
    check("
helm.toolkit.fluxcd.io/v2 HelmRelease | status: {observedGeneration: 2, history: [{status: failed}], conditions: [{type: Ready, status: 'True'}]} | Healthy
| status: {observedGeneration: 1, conditions: [{type: Ready, status: 'False', reason: UpgradeFailed, observedGeneration: 2}]} | Degraded
| status: {conditions: [{type: Ready, status: 'False', reason: DependencyNotReady}]} | Progressing
| spec: {suspend: true}, status: {observedGeneration: 1, conditions: [{type: Ready, status: 'True'}]} | Suspended
source.toolkit.fluxcd.io/v1 HelmRepository | spec: {type: oci} | Healthy
cert-manager.io/v1 Certificate | status: {conditions: [{type: Ready, status: 'True'}, {type: Issuing, status: 'True'}]} | Healthy
| status: {conditions: [{type: Ready, status: 'True'}, {type: Issuing, status: 'False', reason: Failed}]} | Degraded: Issuing
| status: {conditions: [{type: Ready, status: 'False'}, {type: Issuing, status: 'True'}]} | Progressing
gateway.networking.k8s.io/v1 Gateway | status: {conditions: [{type: Programmed, status: 'True'}], listeners: [{name: tls, conditions: [{type: ResolvedRefs, status: 'False'}]}]} | Degraded: listener tls: ResolvedRefs
| status: {conditions: [{type: Accepted, status: 'True', observedGeneration: 2}, {type: Programmed, status: 'True', observedGeneration: 1}]} | Progressing: its controller has seen generation 1
gateway.networking.k8s.io/v1 HTTPRoute | spec: {parentRefs: [{name: a}]}, status: {parents: [{parentRef: {name: a}, conditions: [{type: Accepted, status: 'True'}]}, {parentRef: {name: old}, conditions: [{type: Accepted, status: 'False', observedGeneration: 1}]}]} | Healthy
| spec: {parentRefs: [{name: a}, {name: gone}]}, status: {parents: [{parentRef: {name: a}, conditions: [{type: Accepted, status: 'True'}]}]} | Progressing: Gateway shop/gone has not
| spec: {parentRefs: [{name: a, sectionName: web}, {name: a, sectionName: tls}]}, status: {parents: [{parentRef: {name: a, sectionName: web}, conditions: [{type: Accepted, status: 'True'}]}]} | Progressing: Gateway shop/a has not accepted it on listener tls
| spec: {parentRefs: [{name: a, sectionName: web}]}, status: {parents: [{parentRef: {name: a}, conditions: [{type: Accepted, status: 'True'}]}]} | Healthy
| spec: {parentRefs: [{name: a}]}, status: {parents: [{parentRef: {name: a, sectionName: web}, conditions: [{type: Accepted, status: 'True'}]}]} | Healthy
networking.istio.io/v1 VirtualService | | Healthy");
}

#[test]
fn an_unknown_kind_is_healthy_only_on_evidence_and_with_no_sign_against_it() {
    check("
farm.test/v1 Barn | | Progressing
| status: {doors: 4} | Unknown
| status: {phase: Mooing} | Unknown: status.phase is Mooing
| status: {phase: Running} | Healthy
| status: {phase: Running, observedGeneration: '1'} | Progressing
| status: {state: NOT_READY, message: cold} | Progressing: status.state is NOT_READY: cold
| status: {ready: true} | Healthy
| status: {ready: true, failureMessage: roof} | Degraded: status.failureMessage is roof
| status: {phase: Running, stalls: [{health: green}, {health: red}]} | Degraded: status.stalls[1].health is red
| status: {phase: Running, history: [{phase: Failed}]} | Healthy
| spec: {replicas: 3}, status: {phase: Running, readyReplicas: 2} | Progressing: 2 of 3 replicas are ready
| status: {phase: Mooing, conditions: [{type: Ready, status: 'True'}, {type: Stalled, status: 'False', reason: NoErrors}]} | Healthy
| status: {conditions: [{type: Ready, status: 'True', observedGeneration: 1}]} | Progressing
| status: {conditions: [{type: Available, status: 'True'}, {type: Progressing, status: Unknown}]} | Progressing
| status: {conditions: [{type: Complete, status: 'True', reason: HarvestFailed}]} | Degraded
| status: {conditions: [{type: Ready, status: 'True'}, {type: Synced, status: 'False', reason: MilkingError}]} | Degraded
| status: {conditions: [{type: Ready, status: 'True'}, {type: Synced, status: 'False', reason: NoSuchCowError}]} | Degraded
| status: {conditions: [{type: Ready, status: 'True'}, {type: RoofUpdating, status: 'True'}]} | Progressing
| status: {conditions: [{type: Ready, status: 'True'}, {type: HayReady, status: 'False', severity: Info}]} | Healthy
| status: {conditions: [{type: Available, status: 'True'}, {type: Progressing, status: 'True', reason: NewHerdAvailable}]} | Healthy
| status: {conditions: [{type: Created, status: 'True'}], stalls: [{health: green}]} | Unknown
| spec: {paused: true}, status: {phase: Running, observedGeneration: 1} | Suspended: spec.paused is set
| spec: {paused: true}, status: {phase: Failed} | Degraded
| status: {conditions: 7, phase: [], observedGeneration: {}} | Unknown");
}

#[test]
fn a_rule_is_tried_in_order_for_its_group_and_kind() {
    check_with(
        "rules: [{apiVersion: farm.test/v2, kind: Barn, inProgress: status.cows < 0, failed: status.cows <= 0, current: 'status.cows > 9 ? status.note : status.cows <= spec.room'}]",
        "
farm.test/v1 Barn | spec: {room: 2}, status: {cows: 1, phase: Failed} | Healthy
| spec: {room: 2}, status: {cows: 1, observedGeneration: 1} | Progressing: its controller
| status: {cows: -1} | Progressing: the rule's inProgress is true: status.cows
| status: {cows: 0} | Degraded
| spec: {room: 2}, status: {cows: 3} | Progressing: status.cows > 9
| status: {cows: 10, note: full} | Unknown: the rule's current gave text, not a boolean
| status: {goats: 1} | Unknown: the rule's inProgress:
| | Progressing: its controller has written no status yet
city.test/v1 Barn | spec: {room: 2}, status: {cows: 1, phase: Failed} | Degraded: status.phase is Failed; the rule for farm.test/v2 was not used",
    );
}

#[test]
fn a_kind_whose_definition_has_no_status_is_healthy() {
    let with_status =
        definition("farm.test", "Barn", "barns") + "      subresources: {status: {}}\n";
    let objects = with_status + &definition("farm.test", "Fence", "fences");
    let steps = "
- {name: barn, health: {of: {apiVersion: farm.test/v1, kind: Barn, metadata: {name: red}}}}
- {name: fence, health: {of: {apiVersion: farm.test/v1, kind: Fence, metadata: {name: long}}}}";
    run_on(&objects, steps)
        .assert_passed(&["fence"])
        .assert_failed("barn", "unhealthy", "no status yet");
}

#[test]
fn accept_replaces_the_states_that_pass() {
    let job = "{apiVersion: batch/v1, kind: Job, metadata: {name: a, namespace: b}";
    let report = run(&canary(&format!(
        "
- {{name: strict, health: {{accept: [Healthy], of: {job}, spec: {{suspend: true}}}}}}}}
- {{name: lenient, health: {{accept: progressing, of: {job}}}}}, assert: ['\"Pods\" in result.message']}}
- {{name: list, health: {{of: '$([1])'}}}}"
    )));
    report
        .assert_passed(&["lenient"])
        .assert_failed("strict", "unhealthy", "Suspended")
        .assert_failed("list", "template", "must be a Kubernetes object");
    assert_eq!(report.targets("strict"), ["Job/b/a"]);
}

#[test]
fn a_sensitive_object_gives_only_its_state() {
    let folder = Folder::with_spec(&canary(
        "
params: [{name: pod, valueFrom: {file: pod.json}}]
steps: [{name: pod, health: {of: $(params.pod | fromjson)}}]",
    ));
    let pod = r#"{"apiVersion": "v1", "kind": "Pod", "status": {"phase": "Failed", "message": "hunter2"}}"#;
    folder.write("pod.json", pod);
    let report = folder.run(&[]);
    assert_eq!(report.result("pod")["message"], "Degraded");
    assert!(!report.0.to_string().contains("hunter2"));
}

#[test]
fn mistakes_are_told_at_load() {
    let spec = canary(
        "- {name: text, health: {of: item}}
- {name: none, health: {of: {}, accept: []}}
- {name: cel, health: {of: {}, rules: [{apiVersion: a/v1, kind: B, current: 'status.a =='}]}}",
    );
    let faults = Folder::with_spec(&spec).canaryd(&["validate", "spec.yaml"]);
    for words in [
        "must be a Kubernetes object",
        "could never pass",
        "spec.yaml:6:79:",
    ] {
        assert!(faults.stderr.contains(words), "{}", faults.stderr);
    }
}
