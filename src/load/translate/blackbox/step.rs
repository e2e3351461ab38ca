//! Builds a module's step, from the fields that all modules have: the prober, the timeout and the
//! address family.

use std::time::Duration;

use super::{Module, ProberKind, RuleKind, dialogue, http, probers};
use crate::diagnostic::{Anchor, suggestion};
use crate::load::translate::draft::Draft;
use crate::load::translate::names::Params;
use crate::load::translate::reader::{Field, Fields};
use crate::resolve::escape_text;

/// Each prober's name, its action, and the action's field for the target.
const PROBERS: [(&str, ProberKind, &str, &str); 6] = [
    ("http", ProberKind::Http, "http", "url"),
    ("tcp", ProberKind::Tcp, "tcp", "address"),
    ("icmp", ProberKind::Icmp, "icmp", "address"),
    ("dns", ProberKind::Dns, "nameServer", "address"),
    ("grpc", ProberKind::Grpc, "grpc", "address"),
    ("websocket", ProberKind::Websocket, "websocket", "url"),
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    /// The step sends and reads exactly what blackbox_exporter does, so that the series agree.
    Probe,
    /// The step keeps only what decides the verdict.
    Import,
}

/// A module as a step that still lacks its name and its `forEach`.
pub(super) struct StepBuilder {
    pub(super) draft: Draft,
    pub(super) params: Params,
    pub(super) module: Module,
    pub(super) mode: Mode,
    action: &'static str,
}

impl StepBuilder {
    pub(super) fn read(written: &Field<'_>, mode: Mode) -> StepBuilder {
        let (fields, errors) = (written.fields(), written.error_count());
        let mut step = StepBuilder {
            draft: Draft::from(written),
            params: Params::default(),
            module: Module::default(),
            mode,
            action: "",
        };
        step.module.timeout = fields.get("timeout").millis().map(Duration::from_millis);
        // A module may also hold unused blocks of other probers.
        fields.ignore_keys(&PROBERS.map(|(name, ..)| name));
        fields.ignore_keys(&["unix"]);
        let prober = fields.get("prober");
        let name = prober.text().unwrap_or_default().to_ascii_lowercase();
        match PROBERS.iter().find(|(known, ..)| *known == name) {
            Some((block, kind, action, target)) => {
                (step.module.prober, step.action) = (*kind, action);
                *step.draft.at(action) = Draft::from(&prober);
                step.set(target, "$(item)", &prober);
                step.read_block(&fields.get(block).fields());
            }
            None if name == "unix" => step.refuse(&prober, "canaryd does not probe unix sockets"),
            None if name.is_empty() => step.refuse(written, "it names no prober"),
            None => {
                let hint = suggestion(&name, PROBERS.map(|(name, ..)| name));
                prober.error(format!("there is no prober {name:?}{hint}"));
            }
        }
        drop(fields);
        if written.error_count() > errors {
            step.module.refusal.get_or_insert("it has an error".into());
        }
        step
    }

    fn read_block(&mut self, block: &Fields<'_>) {
        let preferred = block.get("preferred_ip_protocol");
        self.module.prefers_ipv4 = preferred.text().is_some_and(|it| it != "ip6");
        // For gRPC, blackbox_exporter applies the default only if the module has a `grpc` block.
        let is_default = self.module.prober != ProberKind::Grpc || !block.whole.value.is_null();
        let fallback = block.get("ip_protocol_fallback");
        self.module.has_fallback = fallback.flag_or(is_default);
        if !is_default {
            (block.whole).warn("with no grpc block, this module reaches only IPv6 addresses, as in blackbox_exporter");
        }
        if !self.module.has_fallback && self.mode == Mode::Import {
            let family = if self.module.prefers_ipv4 {
                "ipv4"
            } else {
                "ipv6"
            };
            self.set("ipFamily", family, &fallback);
        }
        match self.module.prober {
            ProberKind::Http => http::translate(block, self),
            ProberKind::Tcp => dialogue::tcp(block, self),
            ProberKind::Websocket => dialogue::websocket(block, self),
            ProberKind::Icmp => probers::icmp(block, self),
            ProberKind::Dns => probers::dns(block, self),
            ProberKind::Grpc => probers::grpc(block, self),
        }
    }

    pub(super) fn action(&mut self) -> &mut Draft {
        self.draft.at(self.action)
    }

    /// Sets a field of the action.
    pub(super) fn set(
        &mut self,
        path: &str,
        value: impl Into<crate::value::Value>,
        from: &Field<'_>,
    ) {
        self.action().set(path, value, from);
    }

    /// Sets a field of the action to the text of `from`, with templates escaped.
    pub(super) fn copy(&mut self, from: &Field<'_>, path: &str) {
        self.set(path, from.text().as_deref().map(escape_text), from);
    }

    /// `that` is CEL, whose patterns are RE2's. `message` is a template.
    pub(super) fn assert(
        &mut self,
        rule: RuleKind,
        that: &str,
        message: Option<&str>,
        from: &Field<'_>,
    ) {
        self.draft.assert(&format!("${{{that}}}"), message, from);
        self.module.rules.push(rule);
    }

    /// Returns a template for a credential that is given inline or in a `NAME_file` field.
    pub(super) fn credential(&mut self, written: &Field<'_>, file: &Field<'_>) -> Option<String> {
        match (written.text(), file.text()) {
            (Some(_), Some(_)) => {
                let message = format!(
                    "give either {:?} or {:?}, not both",
                    written.name(),
                    file.name()
                );
                file.error_at(Anchor::Key, message);
                None
            }
            (Some(text), None) => Some(self.secret(&text, written)),
            (None, path) => Some(format!("$({} | trim)", self.params.file(&path?, file))),
        }
    }

    pub(super) fn secret(&mut self, text: &str, from: &Field<'_>) -> String {
        let fields = [("value", text.into()), ("sensitive", true.into())];
        format!("$({})", self.params.read(from.name(), &fields, from))
    }

    /// Reports a setting that canaryd does not support. Under `/probe` this is only a warning, so
    /// that the file's other modules still work.
    pub(super) fn refuse(&mut self, field: &Field<'_>, why: &str) {
        let cause = format!("{:?} has no translation: {why}", field.name());
        match self.mode {
            Mode::Probe => field.warn(format!("{cause}; this module's probes get status 400")),
            Mode::Import => field.error_at(Anchor::Key, &cause),
        }
        self.module.refusal.get_or_insert(cause);
    }

    /// Refuses each of these fields that is set.
    pub(super) fn refuse_any(&mut self, fields: &Fields<'_>, names: &[&'static str], why: &str) {
        for field in names.iter().map(|name| fields.get(name)) {
            if field.is_set() {
                self.refuse(&field, why);
            }
        }
    }
}
