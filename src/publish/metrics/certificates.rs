//! One series for each certificate that expires soon, however many targets have it.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use jiff::Timestamp;

use super::exposition::{Exposition, push_label, seconds};
use super::incidents::exported;
use crate::incidents::{Incidents, check_labels};
use crate::results::{CheckResult, Expiry, Origin, State, text};

const SOON: Duration = Duration::from_secs(30 * 86_400);

/// An untrusted namespace, and a fingerprint.
type Identity<'a> = (Option<&'a str>, [u8; 32]);

impl Exposition<'_> {
    pub(super) fn expiring_certificates(
        &mut self,
        states: &[State],
        incidents: &Incidents,
    ) -> io::Result<()> {
        self.begin(
            "canaryd_certificate_expiring_timestamp_seconds",
            "When a certificate expires that has less than 30 days left.",
        );
        let soon = Timestamp::now().checked_add(SOON).unwrap_or(Timestamp::MAX);
        let mut certificates: BTreeMap<Identity, (&Expiry, Vec<_>)> = BTreeMap::new();
        for state in states.iter().filter(|state| state.origin == Origin::Here) {
            let namespace = &*state.key.namespace;
            // Tenants are grouped separately. Otherwise one that checks the same host would remove
            // the team's labels from someone else's alert.
            let tenant = (!incidents.trusts(namespace)).then_some(namespace);
            let steps = state.shown_run().into_iter().flat_map(|run| &run.steps);
            for (step, result) in
                steps.flat_map(|step| step.results.iter().map(move |it| (step, it)))
            {
                let expiry = result
                    .expiry
                    .as_deref()
                    .filter(|it| it.chain_not_after < soon);
                let Some(expiry) =
                    expiry.filter(|_| !is_short_lived(result) && !result.is_silenced)
                else {
                    continue;
                };
                let labels = || {
                    check_labels(
                        &state.key,
                        &step.name,
                        step.r#type,
                        &result.target,
                        &result.labels,
                    )
                };
                if result.contact.is_secret {
                    let labels = exported(&Vec::from_iter(labels()));
                    self.sample("", labels, seconds(expiry.chain_not_after))?;
                    continue;
                }
                let known = certificates.entry((tenant, expiry.chain_end.sha256));
                let (_, agreed) = known.or_insert_with(|| (expiry, labels().collect()));
                agreed.retain(|label| labels().any(|own| own == *label));
            }
        }
        for (expiry, agreed) in certificates.values() {
            let mut labels = exported(agreed);
            push_label(
                &mut labels,
                "certificate_subject",
                &text::label(&expiry.chain_end.subject),
            );
            push_label(
                &mut labels,
                "certificate_fingerprint",
                &expiry.chain_end.fingerprint(),
            );
            self.sample("", labels, seconds(expiry.chain_not_after))?;
        }
        Ok(())
    }
}

/// Whether the step marks its certificates as lasting only days by design.
fn is_short_lived(result: &CheckResult) -> bool {
    result.labels.get("short_lived").and_then(|it| it.as_str()) == Some("true")
}
