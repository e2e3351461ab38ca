//! Translates a `tls_config`.

use super::step::StepBuilder;
use crate::load::translate::reader::Field;
use crate::value::Map;

pub(super) const NO_SECRET_MANAGER: &str =
    "canaryd has no secret manager: use the field's _file form";

/// Sets `tls`, if the connection `is_secured` or may become so.
pub(super) fn translate(config: &Field<'_>, is_secured: bool, step: &mut StepBuilder) {
    let fields = config.fields();
    if !is_secured {
        return fields.ignore_all_keys();
    }
    let skip = fields.get("insecure_skip_verify");
    step.set("tls.insecure", skip.flag().then_some(true), &skip);
    let name = fields.get("server_name");
    step.module.has_server_name = name.is_set();
    step.copy(&name, "tls.serverName");
    for (written, file, path) in [
        ("ca", "ca_file", "tls.ca"),
        ("cert", "cert_file", "tls.cert"),
        ("key", "key_file", "tls.key"),
    ] {
        let (written, file) = (fields.get(written), fields.get(file));
        let pem = step.credential(&written, &file);
        step.set(path, pem, if file.is_set() { &file } else { &written });
    }
    step.refuse_any(
        &fields,
        &["ca_ref", "cert_ref", "key_ref"],
        NO_SECRET_MANAGER,
    );
    let (min, max) = (fields.get("min_version"), fields.get("max_version"));
    match (minor_version(&min), minor_version(&max)) {
        (_, Some(..2)) => step.refuse(&max, "canaryd speaks no TLS below 1.2"),
        (Some(3), Some(2)) => max.error("max_version is below min_version"),
        (Some(3), _) => step.set("tls.version", "1.3", &min),
        (_, Some(2)) => step.set("tls.version", "1.2", &max),
        _ => {}
    }
    if matches!(minor_version(&min), Some(..2)) && step.module.refusal.is_none() {
        min.warn("canaryd speaks no TLS below 1.2, so a server that has only 1.0 or 1.1 fails");
    }
}

/// Like [`translate`], for an action in which the presence of `tls` turns TLS on.
pub(super) fn switch(
    config: &Field<'_>,
    switch: &Field<'_>,
    is_secured: bool,
    step: &mut StepBuilder,
) {
    if is_secured {
        step.set("tls", Map::default(), switch);
    }
    step.module.uses_tls = is_secured;
    translate(config, is_secured, step);
}

fn minor_version(field: &Field<'_>) -> Option<usize> {
    let text = field.text()?;
    let mut names = ["TLS10", "TLS11", "TLS12", "TLS13"].into_iter();
    let minor = names.position(|name| name.eq_ignore_ascii_case(&text));
    if minor.is_none() {
        field.error(format!("{text:?} is none of TLS10, TLS11, TLS12 and TLS13"));
    }
    minor
}
