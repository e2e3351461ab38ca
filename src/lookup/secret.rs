//! The `secret` lookup: the certificates in Secrets and, for one named Secret, its data.

use std::hash::{DefaultHasher, Hash, Hasher};

use schemars::JsonSchema;
use serde::Deserialize;

use super::problems::{PROBLEMS, Problems};
use super::query;
use super::subject::{Claim, Subject};
use super::survey::{Deriver, Survey};
use crate::action::{Action, Context, Family, Literal, Policy, Role, result_fields};
use crate::net::certificate::describe;
use crate::net::keystore::{Fault, Work};
use crate::objects::{FieldSelector, Found, Object, Query, run_blocking_if_many};
use crate::results::{Failure, Field, Findings, Reason, Type};
use crate::spec::Duration;
use crate::value::{Map, Value};

/// Finds Secrets and the certificates in them.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Secret {
    /// Only the Secret of this name. Its `data` can then be read too.
    name: Option<String>,
    /// Only Secrets with these labels: kubectl's text, or a map.
    label_selector: Option<Value>,
    /// Only Secrets of this type, such as `kubernetes.io/tls`.
    r#type: Option<String>,
    /// Default: the Canary's own. `"*"` is all.
    namespace: Option<String>,
    /// Only namespaces with these labels: kubectl's text, or a map.
    namespace_selector: Option<Value>,
    /// Passwords to try on PKCS#12 keystores, beside those in the same Secret.
    #[serde(default)]
    password: Vec<String>,
    /// Pass when nothing is found.
    #[serde(default)]
    allow_empty: bool,
    /// How long a daemon goes on with the last good answer while it gets none. Default 1h.
    stale_for: Option<Duration>,
}

result_fields! {
    [PROBLEMS]
    CERTIFICATES = Field::new("certificates", Type::List(&Type::Map(&Type::Any)));
    DATA = Field::new("data", Type::Map(&Type::Text));
}

impl Action for Secret {
    const NAME: &str = "secret";
    const FAMILY: Family = Family::Lookup;
    const DIALS: bool = false;
    const RESULT: &[&Field] = RESULT;
    const ROLES: &[(&str, Role)] = &[("password", Role::Local)];

    fn validate(fields: &mut Literal<'_>) {
        query::validate(fields);
    }

    fn target(shown: &Value, own_namespace: &str) -> Option<String> {
        Some(query::target("Secret", shown, own_namespace))
    }

    fn policy(&self) -> Policy {
        Policy::of_lookup(self.allow_empty, self.stale_for)
    }

    async fn run(&self, context: &Context<'_>, found: &mut Findings) -> Result<(), Failure> {
        let query = to_query(self)?;
        let finder = query::Finder::new(context);
        let Found { kind, objects } = finder.find(&query).await?;
        let deriver = CertificateDeriver {
            passwords: self.password.clone(),
        };
        let holding = objects.iter().filter(|it| it.certificates.is_some());
        let survey = Survey::of(holding.cloned().collect(), deriver, finder).await?;
        let skipped = survey.skipped;
        let (certificates, problems) = run_blocking_if_many(objects.len(), move || {
            let items = survey
                .entries
                .iter()
                .flat_map(|(_, derived)| &derived.items);
            let problems = Problems::of(survey.notes().flat_map(|notes| &notes.faults));
            (
                Value::from_iter(items.map(|(item, _)| item.clone())),
                problems,
            )
        })
        .await;
        let count = certificates.items().len();

        if let Some(name) = &self.name {
            let data = match objects.as_slice() {
                [] => Map::default(),
                [only] => only.secret_data(),
                several => {
                    let message = format!(
                        "{} namespaces have a Secret named {name}: name one namespace, or find their \
                     certificates by labelSelector or type",
                        several.len()
                    );
                    return Err(Failure::new(Reason::Template, message));
                }
            };
            found.set(DATA, data);
        }
        let mut note = query::summary(&query, &kind, objects.len(), context.objects.namespace());
        if !objects.is_empty() {
            note = format!(
                "{note}, {}",
                query::pluralize(count, "certificate", "certificates")
            );
        }
        if skipped > 0 {
            note += &format!(", {skipped} skipped by annotation");
        }
        // Without a name only the certificates can be read, so Secrets that hold none are not
        // counted.
        found.count = Some(if self.name.is_some() {
            objects.len()
        } else {
            count + skipped
        });
        found.note = Some(note + &problems.remarks());
        problems.report(CERTIFICATES, context.demand, found);
        found.set(CERTIFICATES, certificates);
        Ok(())
    }
}

#[derive(Default)]
pub(super) struct CertificateDeriver {
    passwords: Vec<String>,
}

impl Deriver for CertificateDeriver {
    fn derive(&self, secret: &Object, subject: &mut Subject<'_>) {
        let Some(stored) = (secret.certificates.as_ref()).filter(|_| subject.related.is_complete())
        else {
            return;
        };
        for (key, fields) in &stored.bundles {
            add(key, None, fields.clone(), subject);
        }
        let mut work = Work::default();
        for (key, keystore, beside) in &stored.keystores {
            let passwords =
                Vec::from_iter(beside.iter().chain(&self.passwords).map(String::as_str));
            let (entries, fault) = keystore.open(&passwords, &mut work);
            for entry in entries {
                add(key, entry.alias, describe(&entry.ders, None), subject);
            }
            match fault {
                None => continue,
                Some(Fault::Locked) if is_copy_by_cert_manager(key, secret) => continue,
                Some(Fault::Damaged) => {
                    subject.broken(format!("has {key}, which {}", Fault::Damaged))
                }
                Some(Fault::Locked) => subject.uncallable(format!(
                    "has {key}, which {}: put its password beside it, under a key such as password",
                    Fault::Locked
                )),
                Some(other) => subject.uncallable(format!("has {key}, which {other}")),
            };
        }
    }

    fn variant(&self, secret: &Object) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.is_slow(secret)
            .then_some(&self.passwords)
            .hash(&mut hasher);
        hasher.finish()
    }

    fn is_slow(&self, secret: &Object) -> bool {
        (secret.certificates.iter()).any(|stored| !stored.keystores.is_empty())
    }
}

/// cert-manager repeats `tls.crt` and `ca.crt` in these, under a password that it keeps elsewhere.
fn is_copy_by_cert_manager(key: &str, secret: &Object) -> bool {
    let annotations = &secret.value["metadata"]["annotations"];
    matches!(key, "keystore.p12" | "truststore.p12")
        && !annotations["cert-manager.io/certificate-name"].is_null()
}

fn add(
    key: &str,
    alias: Option<String>,
    fields: Vec<(&'static str, Value)>,
    subject: &mut Subject<'_>,
) {
    let object = subject.object();
    let place = ["namespace", "name", "labels"].map(|field| (field, object[field].clone()));
    let own = [
        ("key", crate::value::intern(key).into()),
        ("alias", alias.into()),
        ("object", object),
    ];
    let item = Value::map(fields.into_iter().chain(place).chain(own));
    subject.items.push((item, Claim::default()));
}

fn to_query(spec: &Secret) -> Result<Query, Failure> {
    let any_type = FieldSelector::default();
    Ok(Query {
        kind: "Secret".into(),
        api_version: Some("v1".into()),
        name: spec.name.clone(),
        namespace: spec.namespace.clone(),
        namespace_selector: query::labels("namespaceSelector", spec.namespace_selector.as_ref())?,
        label_selector: query::labels("labelSelector", spec.label_selector.as_ref())?
            .unwrap_or_default(),
        field_selector: match &spec.r#type {
            Some(wanted) => any_type.and("type", wanted),
            None => any_type,
        },
        secret_data: spec.name.is_some(),
        ..Query::default()
    })
}
