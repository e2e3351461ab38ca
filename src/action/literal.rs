//! Validates at load the fields of an action that hold no template.

use crate::diagnostic::{Anchor, Diagnostics, Path};
use crate::net::{self, trust::Roots};
use crate::resolve::is_template;
use crate::value::Value;

/// A map of an action as it was written, before any template is rendered.
pub(crate) struct Literal<'a> {
    pub(crate) value: &'a Value,
    at: Path,
    diagnostics: &'a mut Diagnostics,
}

impl<'a> Literal<'a> {
    pub(crate) fn new(value: &'a Value, at: &Path, diagnostics: &'a mut Diagnostics) -> Self {
        Literal {
            value,
            at: at.clone(),
            diagnostics,
        }
    }

    pub(crate) fn within(&mut self, field: &str) -> Literal<'_> {
        Literal::new(&self.value[field], &self.at.key(field), self.diagnostics)
    }

    /// Visits each member of a list, or the one map that stands for a list.
    pub(crate) fn each(&mut self, field: &str, visit: impl Fn(&mut Literal<'_>)) {
        let (value, at) = (&self.value[field], self.at.key(field));
        for (index, member) in value.items().iter().enumerate() {
            visit(&mut Literal::new(
                member,
                &at.index(index),
                self.diagnostics,
            ));
        }
        visit(&mut self.within(field));
    }

    /// Reads the field, or each of its members, unless it is absent or holds a template.
    pub(crate) fn parse<T>(&mut self, field: &str, read: impl Fn(&str) -> Result<T, String>) {
        let (value, at) = (&self.value[field], self.at.key(field));
        let members = value.items().iter().enumerate();
        let members = members.map(|(index, member)| (member, at.index(index)));
        for (value, at) in members.chain([(value, at.clone())]) {
            let text = value.scalar_text().filter(|text| !is_template(text));
            if let Some(Err(why)) = text.map(|text| read(&text)) {
                self.diagnostics.error(&at, why);
            }
        }
    }

    pub(crate) fn refuse(&mut self, field: &str, why: impl Into<String>) {
        (self.diagnostics).error_at(&self.at.key(field), Anchor::Key, why);
    }

    pub(crate) fn refuse_value(&mut self, field: &str, why: impl Into<String>) {
        self.diagnostics.error(&self.at.key(field), why);
    }

    /// Reports a missing field, unless an error such as a misspelt field has already been reported
    /// here.
    pub(crate) fn refuse_whole(&mut self, why: impl Into<String>) {
        if !self.diagnostics.has_errors_under(&self.at) {
            self.diagnostics.error_at(&self.at, Anchor::Key, why);
        }
    }

    pub(crate) fn at_most_one(&mut self, fields: &[&str]) {
        let value = self.value;
        let mut given = fields.iter().filter(|field| value.get(field).is_some());
        if let Some((first, second)) = given.next().zip(given.next()) {
            self.refuse(
                second,
                format!("give either {first:?} or {second:?}, not both"),
            );
        }
    }

    /// Validates `ca`, `cert`, `key` and `serverName`.
    pub(crate) fn tls_options(&mut self) {
        self.roots();
        self.parse("serverName", |name| net::Host::parse(name.trim()));
        let value = self.value;
        for (one, other) in [("cert", "key"), ("key", "cert")] {
            if value.get(one).is_some() && value.get(other).is_none() {
                self.refuse(one, format!("{one:?} needs {other:?} beside it"));
            }
        }
        // The fault is shown at `cert` even when it is the key's, so that no line of a key is printed.
        match value["key"].as_str().filter(|key| !is_template(key)) {
            Some(key) => self.parse("cert", |cert| net::tls::identity(cert, key)),
            None => self.parse("cert", |cert| net::certificate::read_pem(cert.as_bytes())),
        }
    }

    /// Validates `tls` for an action whose connection is plaintext without it.
    pub(crate) fn optional_tls(&mut self) {
        self.within("tls").tls_options();
        if self.value.get("tls").is_none() && self.value["expect"].get("validFor").is_some() {
            let why = "a plaintext connection has no certificate: add `tls: {}`";
            self.within("expect").refuse("validFor", why);
        }
    }

    pub(crate) fn roots(&mut self) {
        self.parse("ca", |pem| {
            Roots::from_pem(pem).map_err(|why| {
                format!("cannot use `ca`: {why}; for a file, use a param with `valueFrom.file`")
            })
        });
    }
}
