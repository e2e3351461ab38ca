//! What a probe found, under blackbox_exporter's names. No I/O.

use std::net::IpAddr;
use std::time::Duration;

use super::attempt::ProbeResult;
use super::certificate;
use super::exposition::Gauges;
use crate::load::{Module, ProberKind, RuleKind};
use crate::resolve::pattern;
use crate::results::{Phase, Reason};
use crate::value::Value;

const GRPC_UNAVAILABLE: f64 = 14.0;
const GRPC_DEADLINE_EXCEEDED: f64 = 4.0;
const PATTERN_HELP: &str = "Whether a regular expression failed the probe.";

struct SeriesWriter<'a> {
    module: &'a Module,
    probed: &'a ProbeResult,
    gauges: Gauges,
}

pub(super) fn write(module: &Module, probed: &ProbeResult) -> String {
    let mut series = SeriesWriter {
        module,
        probed,
        gauges: Gauges::new(),
    };
    series.common();
    let shows_handshake = match module.prober {
        ProberKind::Http => series.http(),
        ProberKind::Tcp => series.tcp(),
        ProberKind::Grpc => series.grpc(),
        ProberKind::Icmp => series.icmp(),
        ProberKind::Dns => series.dns(),
        ProberKind::Websocket => series.websocket(),
    };
    if let Some(handshake) = probed
        .attempted
        .found
        .handshake
        .as_ref()
        .filter(|_| shows_handshake)
    {
        certificate::add(handshake, module.prober, &mut series.gauges);
    }
    series.gauges.into_text()
}

/// Each prober's method returns whether the series of the TLS handshake should be added.
impl<'a> SeriesWriter<'a> {
    fn field(&self, name: &str) -> &'a Value {
        let mut fields = self.probed.attempted.found.fields.iter();
        fields
            .find(|(field, _)| field.name == name)
            .map_or(&Value::Null, |(_, value)| value.exposed())
    }

    fn number(&self, name: &str) -> Option<f64> {
        self.field(name).as_i64().map(|it| it as f64)
    }

    fn reason(&self) -> Option<Reason> {
        self.probed.attempted.failure.as_ref().map(|it| it.reason)
    }

    fn has_failed_by(&self, rule: RuleKind) -> bool {
        self.probed
            .attempted
            .failed_assert
            .and_then(|index| self.module.rules.get(index))
            == Some(&rule)
    }

    fn flag(&mut self, name: &'static str, help: &str, holds: bool) {
        self.gauges.add(name, help, u8::from(holds));
    }

    /// Writes the `resolve` phase, and then each label with the sum of the engine's phases that it
    /// covers.
    fn phases(&mut self, name: &'static str, phases: &[(&str, &[Phase])]) {
        let spent = |phase: &Phase| self.probed.attempted.found.phases.spent[*phase as usize];
        let resolving = self
            .probed
            .resolved
            .as_ref()
            .map_or(Duration::ZERO, |it| it.took)
            + spent(&Phase::Resolve);
        let others = phases
            .iter()
            .map(|(label, phases)| (*label, phases.iter().map(spent).sum()));
        // These two probers have a series only for the phases that have begun.
        let is_lazy = matches!(self.module.prober, ProberKind::Http | ProberKind::Grpc);
        let has_dialled = self.probed.attempted.found.dialled.is_some();
        let resolve =
            (!is_lazy || self.probed.resolved.is_some()).then_some(("resolve", resolving));
        for (label, took) in resolve
            .into_iter()
            .chain(others.filter(|_| !is_lazy || has_dialled))
        {
            self.gauges.labelled(
                name,
                "The time that each phase took.",
                &[("phase", label)],
                took.as_secs_f64(),
            );
        }
    }

    fn common(&mut self) {
        let ProbeResult {
            resolved,
            duration,
            timeout,
            ..
        } = self.probed;
        self.flag(
            "probe_success",
            "Whether the probe passed.",
            self.reason().is_none(),
        );
        self.gauges.add(
            "probe_duration_seconds",
            "The time that the probe took.",
            duration.as_secs_f64(),
        );
        self.gauges.add(
            "probe_timeout_seconds",
            "The time that the probe was allowed.",
            timeout.as_secs_f64(),
        );
        if let Some(reason) = self.reason() {
            self.gauges.labelled(
                "canaryd_probe_failure",
                "Why the probe failed.",
                &[("reason", reason.name())],
                1,
            );
        }
        if let Some(resolved) = resolved {
            let (family, hash) = match resolved.ip {
                Some(IpAddr::V4(ip)) => (4, fnv(&ip.octets())),
                Some(IpAddr::V6(ip)) => (6, fnv(&ip.octets())),
                None => (0, 0),
            };
            self.gauges.add(
                "probe_dns_lookup_time_seconds",
                "The time that resolving took.",
                resolved.took.as_secs_f64(),
            );
            self.gauges
                .add("probe_ip_protocol", "4 or 6, or 0 with no address.", family);
            self.gauges.add(
                "probe_ip_addr_hash",
                "A hash of the address, which tells when that changes.",
                hash,
            );
        }
    }

    fn http(&mut self) -> bool {
        use Phase::*;
        let phases: [(_, &[_]); 4] = [
            ("connect", &[Connect]),
            ("tls", &[Tls]),
            ("processing", &[Wait]),
            ("transfer", &[Transfer]),
        ];
        self.phases("probe_http_duration_seconds", &phases);
        let (status, headers) = (
            self.field("status").as_i64().unwrap_or(0),
            self.field("headerValues"),
        );
        let header = |name: &str| {
            headers[name]
                .exposed()
                .items()
                .first()
                .and_then(Value::as_str)
        };
        let version = self
            .field("httpVersion")
            .as_str()
            .and_then(|it| it.parse().ok())
            .unwrap_or(0.0);
        // A redirect that is not followed is counted, and its body is not read.
        let is_unfollowed = matches!(status, 301..=303 | 307 | 308) && header("location").is_some();
        let size = self.number("size").filter(|_| !is_unfollowed);
        let has_no_body =
            matches!(status, 0 | 100..=199 | 204 | 304) || (version == 2.0 && size == Some(0.0));
        let length = header("content-length").and_then(|it| it.trim().parse().ok());
        let redirects =
            self.number("redirects").unwrap_or(0.0) + f64::from(u8::from(is_unfollowed));
        for (name, help, value) in [
            (
                "probe_http_status_code",
                "The last answer's status, or 0 with none.",
                status as f64,
            ),
            (
                "probe_http_content_length",
                "The length that the answer declared, or -1.",
                length.unwrap_or(if has_no_body { 0.0 } else { -1.0 }),
            ),
            (
                "probe_http_uncompressed_body_length",
                "The bytes of the body, once decoded.",
                size.unwrap_or(0.0),
            ),
            (
                "probe_http_redirects",
                "How many redirects there were.",
                redirects,
            ),
            (
                "probe_http_version",
                "The version of HTTP in the last answer.",
                version,
            ),
        ] {
            self.gauges.add(name, help, value);
        }
        let is_secured = status != 0 && self.probed.attempted.found.handshake.is_some();
        self.flag(
            "probe_http_ssl",
            "Whether the last answer came over TLS.",
            is_secured,
        );
        self.flag(
            "probe_failed_due_to_regex",
            PATTERN_HELP,
            self.has_failed_by(RuleKind::Pattern),
        );
        if self.module.rules.contains(&RuleKind::Cel) {
            self.flag(
                "probe_failed_due_to_cel",
                "Whether a CEL expression failed the probe.",
                self.has_failed_by(RuleKind::Cel),
            );
        }
        let modified = header("last-modified").and_then(|it| jiff::fmt::rfc2822::parse(it).ok());
        if let Some(time) = modified {
            let help = "The answer's Last-Modified, in Unix time.";
            self.gauges.add(
                "probe_http_last_modified_timestamp_seconds",
                help,
                time.timestamp().as_second() as f64,
            );
        }
        is_secured
    }

    fn tcp(&mut self) -> bool {
        let (rounds, groups) = (&self.module.rounds, self.field("groups").items());
        let finished = self.field("rounds").as_i64().unwrap_or(0) as usize;
        let failed = rounds
            .get(finished)
            .filter(|_| matches!(self.reason(), Some(Reason::Body | Reason::Protocol)));
        let failed = failed.map(|round| round.expects);
        // A line that has not arrived by the timeout does not count as a pattern failure.
        let is_closed = self.field("closed").as_bool() == Some(true);
        self.flag(
            "probe_failed_due_to_regex",
            PATTERN_HELP,
            failed == Some(RuleKind::Pattern) && is_closed,
        );
        if !self.field("address").is_null() {
            let has_differed =
                failed == Some(RuleKind::Bytes) && self.reason() == Some(Reason::Body);
            self.flag(
                "probe_failed_due_to_bytes",
                "Whether other bytes than expected failed the probe.",
                has_differed,
            );
        }
        let mut seen = Vec::new();
        for (round, groups) in rounds
            .iter()
            .zip(groups)
            .filter(|(it, _)| it.expects == RuleKind::Pattern && !it.labels.is_empty())
        {
            let groups = groups.as_map().cloned().unwrap_or_default();
            let values = Vec::from_iter(
                round
                    .labels
                    .iter()
                    .map(|(name, value)| (name.as_str(), pattern::expand(value, &groups))),
            );
            if !seen.contains(&values) {
                let labels =
                    Vec::from_iter(values.iter().map(|(name, value)| (*name, value.as_str())));
                self.gauges.labelled(
                    "probe_expect_info",
                    "What a round's pattern took of the reply.",
                    &labels,
                    1,
                );
                seen.push(values);
            }
        }
        true
    }

    fn icmp(&mut self) -> bool {
        self.phases(
            "probe_icmp_duration_seconds",
            &[("setup", &[]), ("rtt", &[Phase::Wait])],
        );
        if let Some(ttl) = self.number("ttl") {
            self.gauges
                .add("probe_icmp_reply_hop_limit", "The TTL of the reply.", ttl);
        }
        false
    }

    fn dns(&mut self) -> bool {
        let phases: [(_, &[_]); 2] = [
            ("connect", &[Phase::Connect, Phase::Tls]),
            ("request", &[Phase::Wait]),
        ];
        self.phases("probe_dns_duration_seconds", &phases);
        for (name, section) in [
            ("probe_dns_answer_rrs", "answer"),
            ("probe_dns_authority_rrs", "authority"),
            ("probe_dns_additional_rrs", "additional"),
        ] {
            self.gauges.add(
                name,
                "The records in this section of the reply.",
                self.field(section).items().len() as f64,
            );
        }
        let has_reply = !self.field("rcode").is_null();
        self.flag(
            "probe_dns_query_succeeded",
            "Whether the server replied at all.",
            has_reply,
        );
        if self.module.asks_for_soa && has_reply {
            let mut zones = self
                .field("answer")
                .items()
                .iter()
                .filter(|it| it["type"].as_str() == Some("SOA"));
            let serial = zones
                .next_back()
                .and_then(|it| it["value"].as_str()?.split(' ').nth(2)?.parse::<u32>().ok());
            self.gauges.add(
                "probe_dns_serial",
                "The serial number of the zone.",
                serial.unwrap_or(0),
            );
        }
        false
    }

    fn grpc(&mut self) -> bool {
        use Phase::*;
        self.phases(
            "probe_grpc_duration_seconds",
            &[("check", &[Connect, Tls, Wait, Transfer])],
        );
        let status = self.field("status").as_str();
        let has_address = self
            .probed
            .resolved
            .as_ref()
            .is_some_and(|it| it.ip.is_some());
        let code = self.number("code").unwrap_or(match self.reason() {
            _ if !has_address => 0.0,
            Some(Reason::Timeout) => GRPC_DEADLINE_EXCEEDED,
            _ => GRPC_UNAVAILABLE,
        });
        self.gauges
            .add("probe_grpc_status_code", "The call's gRPC status.", code);
        self.flag(
            "probe_grpc_ssl",
            "Whether the answer came over TLS.",
            status.is_some() && self.module.uses_tls,
        );
        for name in ["UNKNOWN", "SERVING", "NOT_SERVING", "SERVICE_UNKNOWN"]
            .into_iter()
            .filter(|_| has_address)
        {
            let (help, labels) = (
                "1 for the status that the server gave.",
                [("serving_status", name)],
            );
            self.gauges.labelled(
                "probe_grpc_healthcheck_response",
                help,
                &labels,
                u8::from(status == Some(name)),
            );
        }
        status.is_some()
    }

    fn websocket(&mut self) -> bool {
        use Phase::*;
        let phases: [(_, &[_]); 3] = [
            ("connect", &[Connect, Tls]),
            ("processing", &[Wait]),
            ("transfer", &[Transfer]),
        ];
        self.phases("probe_websocket_duration_seconds", &phases);
        let status = self.number("status").unwrap_or(0.0);
        self.gauges.add(
            "probe_websocket_status_code",
            "The status of the answer to the upgrade.",
            status,
        );
        self.flag(
            "probe_websocket_connection_upgraded",
            "Whether the server upgraded the connection.",
            status == 101.0,
        );
        self.flag(
            "probe_websocket_failed_due_to_regex",
            PATTERN_HELP,
            self.reason() == Some(Reason::Body),
        );
        false
    }
}

/// FNV-1a, of 32 bits.
fn fnv(bytes: &[u8]) -> u32 {
    (bytes.iter()).fold(0x811c_9dc5, |hash, byte| {
        (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193)
    })
}
