//! The declaration of one field of an action's result. The engine knows nothing of a field but this.

#[derive(Debug)]
pub(crate) struct Field {
    /// What templates call it.
    pub(crate) name: &'static str,
    pub(crate) r#type: Type,
    pub(crate) secrecy: Secrecy,
    /// It is small, and is shown in a result's `details`.
    pub(crate) is_reported: bool,
    /// It costs a read from the target or much memory, so it is fetched only if something reads it.
    pub(crate) is_on_demand: bool,
}

/// As much of a value's shape as is known before any run.
#[derive(Debug)]
pub(crate) enum Type {
    Any,
    Boolean,
    Number,
    Text,
    List(&'static Type),
    /// A map with any keys.
    Map(&'static Type),
    /// A map of texts whose keys are in lower case.
    Headers,
    /// A map with some or all of these keys.
    Record(&'static [(&'static str, Type)]),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Secrecy {
    /// What the target said. It is secret when the request held a secret.
    Answer,
    /// It identifies the target. It is secret when the target's host is.
    Peer,
    /// It reveals no secret. A status code is an example.
    Public,
}

impl Field {
    /// Unless it is declared otherwise, a field is a part of the answer and is not reported.
    pub(crate) const fn new(name: &'static str, r#type: Type) -> Field {
        Field {
            name,
            r#type,
            secrecy: Secrecy::Answer,
            is_reported: false,
            is_on_demand: false,
        }
    }

    pub(crate) const fn public(mut self) -> Field {
        self.secrecy = Secrecy::Public;
        self
    }

    const fn of_peer(mut self) -> Field {
        self.secrecy = Secrecy::Peer;
        self
    }

    pub(crate) const fn reported(mut self) -> Field {
        self.is_reported = true;
        self
    }

    pub(crate) const fn on_demand(mut self) -> Field {
        self.is_on_demand = true;
        self
    }
}

/// In seconds. The engine sets it for every action that declares it.
pub(crate) const DURATION: &Field = &Field::new("duration", Type::Number).public();

pub(crate) const ADDRESS: &Field = &Field::new("address", Type::Text).of_peer().reported();

pub(crate) const CERTIFICATE: &Field = &Field::new("certificate", CERTIFICATE_TYPE)
    .of_peer()
    .reported();

// These three also become series.
pub(crate) const HTTP_STATUS: &Field = &Field::new("status", Type::Number).public().reported();

pub(crate) const LOSS: &Field = &Field::new("loss", Type::Number).public().reported();

pub(crate) const EXPIRES_AT: &Field = &Field::new("expiresAt", Type::Text).public().reported();

const CERTIFICATE_TYPE: Type = Type::Record(&[
    ("subject", Type::Text),
    ("issuer", Type::Text),
    ("dnsNames", Type::List(&Type::Text)),
    ("serial", Type::Text),
    ("notBefore", Type::Text),
    ("notAfter", Type::Text),
    ("chainNotAfter", Type::Text),
]);
