//! What every cluster has: its groups, and the kinds that manifests know without holding one.

use super::Kind;

const GROUPS: &str = "admissionregistration.k8s.io apiextensions.k8s.io apiregistration.k8s.io \
    apps authentication.k8s.io authorization.k8s.io autoscaling batch certificates.k8s.io \
    coordination.k8s.io discovery.k8s.io events.k8s.io flowcontrol.apiserver.k8s.io \
    networking.k8s.io node.k8s.io policy rbac.authorization.k8s.io resource.k8s.io \
    scheduling.k8s.io storage.k8s.io";

/// By `apiVersion`: each kind, with its short names after colons.
const NAMESPACED: &[(&str, &str)] = &[
    (
        "v1",
        "ConfigMap:cm Endpoints:ep Event:ev LimitRange:limits PersistentVolumeClaim:pvc Pod:po \
         ReplicationController:rc ResourceQuota:quota Secret Service:svc ServiceAccount:sa",
    ),
    (
        "apps/v1",
        "DaemonSet:ds Deployment:deploy ReplicaSet:rs StatefulSet:sts",
    ),
    ("autoscaling/v2", "HorizontalPodAutoscaler:hpa"),
    ("batch/v1", "CronJob:cj Job"),
    ("coordination.k8s.io/v1", "Lease"),
    ("discovery.k8s.io/v1", "EndpointSlice"),
    ("networking.k8s.io/v1", "Ingress:ing NetworkPolicy:netpol"),
    ("policy/v1", "PodDisruptionBudget:pdb"),
    ("rbac.authorization.k8s.io/v1", "Role RoleBinding"),
];

const CLUSTER_SCOPED: &[(&str, &str)] = &[
    ("v1", "Namespace:ns Node:no PersistentVolume:pv"),
    (
        "admissionregistration.k8s.io/v1",
        "MutatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding \
         ValidatingWebhookConfiguration",
    ),
    (
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition:crd:crds",
    ),
    ("apiregistration.k8s.io/v1", "APIService"),
    ("certificates.k8s.io/v1", "CertificateSigningRequest:csr"),
    ("networking.k8s.io/v1", "IngressClass"),
    ("node.k8s.io/v1", "RuntimeClass"),
    (
        "rbac.authorization.k8s.io/v1",
        "ClusterRole ClusterRoleBinding",
    ),
    ("scheduling.k8s.io/v1", "PriorityClass:pc"),
    ("storage.k8s.io/v1", "CSIDriver StorageClass:sc"),
];

/// A `k8s.io` suffix does not tell: Gateway API has one, and is a set of CRDs.
pub(crate) fn has_group(group: &str) -> bool {
    GROUPS.split_whitespace().any(|known| known == group)
}

pub(super) fn kinds() -> Vec<Kind> {
    let mut kinds = Vec::new();
    for (table, is_namespaced) in [(NAMESPACED, true), (CLUSTER_SCOPED, false)] {
        for (api_version, entries) in table {
            for entry in entries.split_whitespace() {
                let mut names = entry.split(':');
                let name = names.next().unwrap_or(entry);
                kinds.push(Kind {
                    short_names: names.map(str::to_owned).collect(),
                    ..Kind::assumed(api_version, name, is_namespaced)
                });
            }
        }
    }
    kinds
}
