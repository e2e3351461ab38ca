//! How each widely used controller says "TLS" and "public port", as data. All of it is from that
//! controller's own documentation, and no other file names a controller's annotation or label.

use super::text;
use crate::value::Value;

pub(super) struct Controller {
    pub(super) name: &'static str,
    /// What its IngressClass has as `spec.controller`.
    identifiers: &'static [&'static str],
    /// The usual names of its classes, for when the class itself cannot be read.
    classes: &'static [&'static str],
    clues: &'static [(&'static str, Clue)],
    /// It takes a path as it is written, unless a clue says otherwise.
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

/// What an annotation of an Ingress says.
#[derive(Clone, Copy)]
enum Clue {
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
    /// The same, if it has this value.
    PatternsWhen(&'static str),
    /// It gets only a share of the requests of another Ingress.
    Canary,
    /// With a backend's name after it: that backend has further conditions, such as a header.
    Conditions,
    /// With a backend's name after it: what is done in its place, which may be a fixed answer.
    Actions,
    /// It shares a load balancer with others, whose rules are tried in the order of their `Order`.
    Group,
    Order,
}

const PLAIN: Controller = Controller {
    name: "",
    identifiers: &[],
    classes: &[],
    clues: &[],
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
    clues: &[
        ("traefik.ingress.kubernetes.io/router.tls", Clue::Tls),
        ("traefik.ingress.kubernetes.io/router.tls.certresolver", Clue::Tls),
        ("traefik.ingress.kubernetes.io/router.entrypoints", Clue::EntryPoints),
        ("traefik.ingress.kubernetes.io/router.priority", Clue::Priority),
        ("traefik.ingress.kubernetes.io/router.pathmatcher", Clue::PatternsWhen("PathRegexp")),
    ],
    has_literal_paths: true,
    drops_routes_without_service: true,
    has_priorities: true,
    service_label: Some(("app.kubernetes.io/name", "traefik")),
    ..PLAIN
};

/// The entry points of Traefik's chart: that without TLS, and that with it.
pub(super) const ENTRY_POINTS: [&str; 2] = ["web", "websecure"];

#[rustfmt::skip]
pub(super) const CONTOUR: Controller = Controller {
    name: "Contour",
    identifiers: &["projectcontour.io/ingress-controller", "projectcontour.io/contour"],
    classes: &["contour"],
    clues: &[
        ("ingress.kubernetes.io/force-ssl-redirect", Clue::Tls),
        ("kubernetes.io/ingress.allow-http", Clue::AllowsHttp),
    ],
    ..PLAIN
};

#[rustfmt::skip]
const CONTROLLERS: &[Controller] = &[
    Controller {
        name: "ingress-nginx",
        identifiers: &["k8s.io/ingress-nginx"],
        classes: &["nginx"],
        clues: &[
            ("nginx.ingress.kubernetes.io/force-ssl-redirect", Clue::Tls),
            ("nginx.ingress.kubernetes.io/ssl-passthrough", Clue::Tls),
            ("nginx.ingress.kubernetes.io/use-regex", Clue::Patterns),
            ("nginx.ingress.kubernetes.io/rewrite-target", Clue::Patterns),
            ("nginx.ingress.kubernetes.io/canary", Clue::Canary),
        ],
        has_literal_paths: true,
        ..PLAIN
    },
    Controller {
        name: "NGINX Ingress Controller",
        identifiers: &["nginx.org/ingress-controller"],
        classes: &["nginx"],
        clues: &[
            ("nginx.org/redirect-to-https", Clue::Tls),
            ("nginx.org/listen-ports", Clue::HttpPorts),
            ("nginx.org/listen-ports-ssl", Clue::HttpsPorts),
            ("nginx.org/path-regex", Clue::Patterns),
        ],
        has_literal_paths: true,
        ..PLAIN
    },
    TRAEFIK,
    Controller {
        name: "AWS Load Balancer Controller",
        identifiers: &["ingress.k8s.aws/alb", "eks.amazonaws.com/alb"],
        classes: &["alb"],
        clues: &[
            // A later clue overrules an earlier one.
            ("alb.ingress.kubernetes.io/certificate-arn", Clue::Tls),
            ("alb.ingress.kubernetes.io/listen-ports", Clue::Listeners),
            ("alb.ingress.kubernetes.io/ssl-redirect", Clue::Tls),
            ("alb.ingress.kubernetes.io/ssl-redirect", Clue::HttpsPorts),
            ("alb.ingress.kubernetes.io/conditions.", Clue::Conditions),
            ("alb.ingress.kubernetes.io/actions.", Clue::Actions),
            ("alb.ingress.kubernetes.io/group.name", Clue::Group),
            ("alb.ingress.kubernetes.io/group.order", Clue::Order),
        ],
        ..PLAIN
    },
    Controller {
        name: "GKE",
        classes: &["gce", "gce-internal"],
        clues: &[
            ("networking.gke.io/managed-certificates", Clue::Tls),
            ("ingress.gcp.kubernetes.io/pre-shared-cert", Clue::Tls),
            ("kubernetes.io/ingress.allow-http", Clue::AllowsHttp),
        ],
        ..PLAIN
    },
    Controller {
        name: "Azure Application Gateway",
        identifiers: &["azure/application-gateway"],
        classes: &["azure-application-gateway", "azure/application-gateway"],
        clues: &[
            ("appgw.ingress.kubernetes.io/appgw-ssl-certificate", Clue::Tls),
            ("appgw.ingress.kubernetes.io/override-frontend-port", Clue::Port),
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
        clues: &[("route.openshift.io/termination", Clue::Tls)],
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
    /// Those that are no backend, but a fixed answer.
    pub(super) fixed: Vec<String>,
    pub(super) order: Option<i32>,
}

impl Controller {
    /// The class tells best. Without a known one, the object's annotations do.
    pub(super) fn of(identifier: &str, class: &str, annotations: &Value) -> &'static Controller {
        let is_there = |(name, clue): &(&str, Clue)| match clue {
            Clue::Conditions | Clue::Actions => {
                annotations.entries().any(|(key, _)| key.starts_with(name))
            }
            _ => annotations.get(name).is_some(),
        };
        let has_clue = |it: &&Controller| it.clues.iter().any(is_there);
        let mut named = CONTROLLERS.iter().filter(|it| it.classes.contains(&class));
        (CONTROLLERS
            .iter()
            .find(|it| it.identifiers.contains(&identifier)))
        .or_else(|| named.clone().find(has_clue))
        .or_else(|| named.next())
        .or_else(|| CONTROLLERS.iter().find(has_clue))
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
        for (name, clue) in self.clues {
            let of_backends = annotations
                .entries()
                .filter_map(|(key, value)| Some((key.strip_prefix(name)?, text(value))));
            match (clue, annotations[name].scalar_text()) {
                (Clue::Conditions, _) => exposure
                    .conditional
                    .extend(of_backends.map(|it| it.0.to_owned())),
                (Clue::Actions, _) => {
                    let fixed =
                        of_backends.filter(|(_, action)| action.contains("\"fixed-response\""));
                    exposure.fixed.extend(fixed.map(|it| it.0.to_owned()));
                }
                (_, Some(value)) => exposure.heed(*clue, value.trim()),
                (_, None) => {}
            }
        }
        exposure
    }
}

impl Exposure {
    fn heed(&mut self, clue: Clue, value: &str) {
        let is_false = value.eq_ignore_ascii_case("false");
        let is_on = !is_false && !value.is_empty();
        let mut parts = value.split(',').map(str::trim).filter(|it| !it.is_empty());
        let first_port = parts.clone().next().and_then(|port| port.parse().ok());
        match clue {
            Clue::Tls if is_on => self.is_tls = Some(true),
            Clue::AllowsHttp if is_false => self.is_tls = Some(true),
            Clue::HttpPorts => self.http_port = first_port,
            Clue::HttpsPorts => self.https_port = first_port.or(self.https_port),
            Clue::Port => (self.http_port, self.https_port) = (first_port, first_port),
            Clue::Listeners => self.heed_listeners(value),
            Clue::EntryPoints => self.entry_points = parts.by_ref().map(String::from).collect(),
            Clue::Group => self.order = Some(0),
            Clue::Order => self.order = value.parse::<i16>().ok().map(i32::from).or(self.order),
            Clue::Priority => self.priority = value.parse().ok(),
            Clue::Patterns if is_on => self.has_literal_paths = false,
            Clue::PatternsWhen(wanted) if value == wanted => self.has_literal_paths = false,
            Clue::Canary => self.is_canary = is_on,
            _ => {}
        }
    }

    fn heed_listeners(&mut self, json: &str) {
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
