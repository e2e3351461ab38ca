//! The annotations by which each widely used controller sets TLS and the public port. They come
//! from each controller's own documentation. No other file names a controller's annotation or
//! label.

use super::text;
use crate::value::Value;

pub(super) struct Controller {
    pub(super) name: &'static str,
    /// What its IngressClass has as `spec.controller`.
    identifiers: &'static [&'static str],
    /// The usual names of its classes, for when the class itself cannot be read.
    classes: &'static [&'static str],
    known_annotations: &'static [(&'static str, AnnotationKind)],
    /// It takes paths literally, unless an annotation says otherwise.
    has_literal_paths: bool,
    /// It serves an Ingress over TLS at the name in its status, whatever the rules' hosts are.
    pub(super) serves_at_status_host: bool,
    /// It drops a route whose Service is missing, so that a wider route answers in its place.
    pub(super) drops_routes_without_service: bool,
    /// It chooses a route by its priority, and not by the length of its path.
    pub(super) has_priorities: bool,
    /// The label of the Service in front of it, whose ports are named after its entry points.
    pub(super) service_label: Option<(&'static str, &'static str)>,
}

/// The meaning of an Ingress annotation.
#[derive(Clone, Copy)]
enum AnnotationKind {
    /// It is served over TLS, if the value is anything but `false`.
    Tls,
    /// It is served only over TLS, if the value is `false`.
    AllowsHttp,
    /// A list of ports, of which the first is called.
    HttpPorts,
    HttpsPorts,
    /// The port of either scheme.
    Port,
    /// `[{"HTTP": 80}, {"HTTPS": 443}]`
    Listeners,
    EntryPoints,
    Priority,
    /// Its paths are regular expressions, if the value is anything but `false`.
    Patterns,
    /// Its paths are regular expressions, if the annotation has this value.
    PatternsWhen(&'static str),
    /// It gets only a share of the requests of another Ingress.
    Canary,
    /// The key ends in a backend's name. That backend has further conditions, such as a header.
    Conditions,
    /// The key ends in a backend's name. An action replaces that backend, and may be a fixed
    /// response.
    Actions,
    /// It shares a load balancer with others, whose rules are tried in the order of their `Order`.
    Group,
    Order,
}

const PLAIN: Controller = Controller {
    name: "",
    identifiers: &[],
    classes: &[],
    known_annotations: &[],
    has_literal_paths: false,
    serves_at_status_host: false,
    drops_routes_without_service: false,
    has_priorities: false,
    service_label: None,
};

#[rustfmt::skip]
pub(super) const TRAEFIK: Controller = Controller {
    name: "Traefik",
    identifiers: &["traefik.io/ingress-controller"],
    classes: &["traefik"],
    known_annotations: &[
        ("traefik.ingress.kubernetes.io/router.tls", AnnotationKind::Tls),
        ("traefik.ingress.kubernetes.io/router.tls.certresolver", AnnotationKind::Tls),
        ("traefik.ingress.kubernetes.io/router.entrypoints", AnnotationKind::EntryPoints),
        ("traefik.ingress.kubernetes.io/router.priority", AnnotationKind::Priority),
        ("traefik.ingress.kubernetes.io/router.pathmatcher", AnnotationKind::PatternsWhen("PathRegexp")),
    ],
    has_literal_paths: true,
    drops_routes_without_service: true,
    has_priorities: true,
    service_label: Some(("app.kubernetes.io/name", "traefik")),
    ..PLAIN
};

/// The entry points of Traefik's chart, without TLS and with it.
pub(super) const ENTRY_POINTS: [&str; 2] = ["web", "websecure"];

#[rustfmt::skip]
pub(super) const CONTOUR: Controller = Controller {
    name: "Contour",
    identifiers: &["projectcontour.io/ingress-controller", "projectcontour.io/contour"],
    classes: &["contour"],
    known_annotations: &[
        ("ingress.kubernetes.io/force-ssl-redirect", AnnotationKind::Tls),
        ("kubernetes.io/ingress.allow-http", AnnotationKind::AllowsHttp),
    ],
    ..PLAIN
};

#[rustfmt::skip]
const CONTROLLERS: &[Controller] = &[
    Controller {
        name: "ingress-nginx",
        identifiers: &["k8s.io/ingress-nginx"],
        classes: &["nginx"],
        known_annotations: &[
            ("nginx.ingress.kubernetes.io/force-ssl-redirect", AnnotationKind::Tls),
            ("nginx.ingress.kubernetes.io/ssl-passthrough", AnnotationKind::Tls),
            ("nginx.ingress.kubernetes.io/use-regex", AnnotationKind::Patterns),
            ("nginx.ingress.kubernetes.io/rewrite-target", AnnotationKind::Patterns),
            ("nginx.ingress.kubernetes.io/canary", AnnotationKind::Canary),
        ],
        has_literal_paths: true,
        ..PLAIN
    },
    Controller {
        name: "NGINX Ingress Controller",
        identifiers: &["nginx.org/ingress-controller"],
        classes: &["nginx"],
        known_annotations: &[
            ("nginx.org/redirect-to-https", AnnotationKind::Tls),
            ("nginx.org/listen-ports", AnnotationKind::HttpPorts),
            ("nginx.org/listen-ports-ssl", AnnotationKind::HttpsPorts),
            ("nginx.org/path-regex", AnnotationKind::Patterns),
        ],
        has_literal_paths: true,
        ..PLAIN
    },
    TRAEFIK,
    Controller {
        name: "AWS Load Balancer Controller",
        identifiers: &["ingress.k8s.aws/alb", "eks.amazonaws.com/alb"],
        classes: &["alb"],
        known_annotations: &[
            // A later entry overrides an earlier one.
            ("alb.ingress.kubernetes.io/certificate-arn", AnnotationKind::Tls),
            ("alb.ingress.kubernetes.io/listen-ports", AnnotationKind::Listeners),
            ("alb.ingress.kubernetes.io/ssl-redirect", AnnotationKind::Tls),
            ("alb.ingress.kubernetes.io/ssl-redirect", AnnotationKind::HttpsPorts),
            ("alb.ingress.kubernetes.io/conditions.", AnnotationKind::Conditions),
            ("alb.ingress.kubernetes.io/actions.", AnnotationKind::Actions),
            ("alb.ingress.kubernetes.io/group.name", AnnotationKind::Group),
            ("alb.ingress.kubernetes.io/group.order", AnnotationKind::Order),
        ],
        ..PLAIN
    },
    Controller {
        name: "GKE",
        classes: &["gce", "gce-internal"],
        known_annotations: &[
            ("networking.gke.io/managed-certificates", AnnotationKind::Tls),
            ("ingress.gcp.kubernetes.io/pre-shared-cert", AnnotationKind::Tls),
            ("kubernetes.io/ingress.allow-http", AnnotationKind::AllowsHttp),
        ],
        ..PLAIN
    },
    Controller {
        name: "Azure Application Gateway",
        identifiers: &["azure/application-gateway"],
        classes: &["azure-application-gateway", "azure/application-gateway"],
        known_annotations: &[
            ("appgw.ingress.kubernetes.io/appgw-ssl-certificate", AnnotationKind::Tls),
            ("appgw.ingress.kubernetes.io/override-frontend-port", AnnotationKind::Port),
        ],
        ..PLAIN
    },
    Controller {
        name: "Tailscale",
        identifiers: &["tailscale.com/ts-ingress"],
        classes: &["tailscale"],
        has_literal_paths: true,
        serves_at_status_host: true,
        ..PLAIN
    },
    Controller {
        name: "Istio",
        identifiers: &["istio.io/ingress-controller"],
        classes: &["istio"],
        ..PLAIN
    },
    CONTOUR,
    Controller {
        name: "OpenShift",
        identifiers: &["openshift.io/ingress-to-route"],
        classes: &["openshift-default"],
        known_annotations: &[("route.openshift.io/termination", AnnotationKind::Tls)],
        has_literal_paths: true,
        ..PLAIN
    },
];

/// The labels that name the Gateway which a Service was made for, and that Gateway's namespace where
/// it is not the Service's own.
#[rustfmt::skip]
pub(super) const GATEWAY_LABELS: &[(&str, Option<&str>)] = &[
    ("gateway.networking.k8s.io/gateway-name", None),
    ("istio.io/gateway-name", None),
    ("projectcontour.io/owning-gateway-name", None),
    ("gateway.envoyproxy.io/owning-gateway-name", Some("gateway.envoyproxy.io/owning-gateway-namespace")),
];

/// The annotations that named a class before there was a field for it.
pub(super) const CLASS_ANNOTATIONS: [&str; 2] = [
    "kubernetes.io/ingress.class",
    "projectcontour.io/ingress.class",
];

/// What an Ingress's annotations say of how it is served.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Exposure {
    /// None where `spec.tls` decides.
    pub(super) is_tls: Option<bool>,
    pub(super) http_port: Option<u16>,
    pub(super) https_port: Option<u16>,
    pub(super) entry_points: Vec<String>,
    pub(super) priority: Option<i64>,
    pub(super) has_literal_paths: bool,
    pub(super) is_canary: bool,
    /// The backends that a plain GET may not reach.
    pub(super) conditional: Vec<String>,
    /// The backend names that stand for a fixed response.
    pub(super) fixed: Vec<String>,
    pub(super) order: Option<i32>,
}

impl Controller {
    /// Identifies the controller by its class or, if the class is not known, by the object's
    /// annotations.
    pub(super) fn of(identifier: &str, class: &str, annotations: &Value) -> &'static Controller {
        let is_present = |(name, kind): &(&str, AnnotationKind)| match kind {
            AnnotationKind::Conditions | AnnotationKind::Actions => {
                annotations.entries().any(|(key, _)| key.starts_with(name))
            }
            _ => annotations.get(name).is_some(),
        };
        let has_annotation = |it: &&Controller| it.known_annotations.iter().any(is_present);
        let mut named = CONTROLLERS.iter().filter(|it| it.classes.contains(&class));
        (CONTROLLERS
            .iter()
            .find(|it| it.identifiers.contains(&identifier)))
        .or_else(|| named.clone().find(has_annotation))
        .or_else(|| named.next())
        .or_else(|| CONTROLLERS.iter().find(has_annotation))
        .unwrap_or(&PLAIN)
    }

    pub(super) fn is_identified_by(&self, class: &Value) -> bool {
        (self.identifiers).contains(&text(&class["spec"]["controller"]))
    }

    pub(super) fn exposure(&self, annotations: &Value) -> Exposure {
        let mut exposure = Exposure {
            is_tls: self.serves_at_status_host.then_some(true),
            has_literal_paths: self.has_literal_paths,
            ..Exposure::default()
        };
        for (name, kind) in self.known_annotations {
            let of_backends = annotations
                .entries()
                .filter_map(|(key, value)| Some((key.strip_prefix(name)?, text(value))));
            match (kind, annotations[name].scalar_text()) {
                (AnnotationKind::Conditions, _) => exposure
                    .conditional
                    .extend(of_backends.map(|it| it.0.to_owned())),
                (AnnotationKind::Actions, _) => {
                    let fixed =
                        of_backends.filter(|(_, action)| action.contains("\"fixed-response\""));
                    exposure.fixed.extend(fixed.map(|it| it.0.to_owned()));
                }
                (_, Some(value)) => exposure.apply(*kind, value.trim()),
                (_, None) => {}
            }
        }
        exposure
    }
}

impl Exposure {
    fn apply(&mut self, kind: AnnotationKind, value: &str) {
        let is_false = value.eq_ignore_ascii_case("false");
        let is_on = !is_false && !value.is_empty();
        let mut parts = value.split(',').map(str::trim).filter(|it| !it.is_empty());
        let first_port = parts.clone().next().and_then(|port| port.parse().ok());
        match kind {
            AnnotationKind::Tls if is_on => self.is_tls = Some(true),
            AnnotationKind::AllowsHttp if is_false => self.is_tls = Some(true),
            AnnotationKind::HttpPorts => self.http_port = first_port,
            AnnotationKind::HttpsPorts => self.https_port = first_port.or(self.https_port),
            AnnotationKind::Port => (self.http_port, self.https_port) = (first_port, first_port),
            AnnotationKind::Listeners => self.apply_listeners(value),
            AnnotationKind::EntryPoints => {
                self.entry_points = parts.by_ref().map(String::from).collect()
            }
            AnnotationKind::Group => self.order = Some(0),
            AnnotationKind::Order => {
                self.order = value.parse::<i16>().ok().map(i32::from).or(self.order)
            }
            AnnotationKind::Priority => self.priority = value.parse().ok(),
            AnnotationKind::Patterns if is_on => self.has_literal_paths = false,
            AnnotationKind::PatternsWhen(wanted) if value == wanted => {
                self.has_literal_paths = false
            }
            AnnotationKind::Canary => self.is_canary = is_on,
            _ => {}
        }
    }

    fn apply_listeners(&mut self, json: &str) {
        let listeners: Value = serde_json::from_str(json).unwrap_or_default();
        let first = |protocol| {
            let mut listeners = listeners.items().iter();
            listeners.find_map(|listener| super::port::number(&listener[protocol]))
        };
        (self.http_port, self.https_port) = (first("HTTP"), first("HTTPS"));
        if self.http_port.or(self.https_port).is_some() {
            self.is_tls = Some(self.https_port.is_some());
        }
    }
}
