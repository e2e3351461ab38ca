//! A Helm release is its Secret of the highest revision.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use super::ReleaseState;
use super::stored::{self, DecodeError, StoredRelease};
use crate::lookup::query::{self, Finder};
use crate::net::Cache;
use crate::objects::{FieldSelector, Object, Query, run_blocking_if_many};
use crate::results::{Failure, Reason, text};
use crate::value::Value;

pub(super) async fn read(
    namespace: &str,
    name: &str,
    finder: Finder<'_>,
) -> Result<Option<ReleaseState>, Failure> {
    let secrets = Query {
        kind: "Secret".into(),
        api_version: Some("v1".into()),
        namespace: Some(namespace.to_owned()),
        ..Query::default()
    };
    // The name is filtered here and not by the API server, so that all releases share one list.
    let revisions = Query {
        label_selector: query::labels("owner", Some(&"owner=helm".into()))?.unwrap_or_default(),
        field_selector: FieldSelector::default().and("metadata.labels.name", name),
        only_metadata: true,
        ..secrets.clone()
    };
    let revisions = finder.find(&revisions).await?.objects;
    let revisions = revisions.iter().map(|secret| revision(secret, namespace));
    let Some((revision, secret)) = revisions.collect::<Result<Vec<_>, _>>()?.into_iter().max()
    else {
        return Ok(None);
    };
    let latest = Query {
        name: Some(secret.clone()),
        secret_data: true,
        ..secrets
    };
    let stored = match finder.find(&latest).await?.objects.first() {
        Some(latest) => decode_cached(latest).await,
        None => Err(Failure::new(
            Reason::Unavailable,
            "was deleted while it was read",
        )),
    };
    let stored = stored.map_err(|failure| in_secret(namespace, &secret, failure))?;
    let status = stored.status;
    Ok(Some(ReleaseState {
        status,
        revision: revision.into(),
        // Helm's own description of a failure may quote a Secret that it could not apply.
        fault: (status != "deployed")
            .then(|| format!("is {status} at revision {revision}: helm status tells more")),
        objects: stored.objects.clone(),
    }))
}

/// The revision, and the Secret's name.
fn revision(secret: &Object, namespace: &str) -> Result<(i64, String), Failure> {
    let metadata = &secret.value["metadata"];
    let name = metadata["name"].as_str().unwrap_or_default();
    let label = metadata["labels"]["version"].scalar_text();
    let revision = label.and_then(|label| label.parse().ok()).ok_or_else(|| {
        let fault = DecodeError::Damaged("its version label is not a number".into());
        in_secret(namespace, name, fault.into())
    })?;
    Ok((revision, name.to_owned()))
}

/// A release changes far less often than it is checked, so the decoded release is cached.
async fn decode_cached(secret: &Object) -> Result<Arc<StoredRelease>, Failure> {
    static CACHE: LazyLock<Cache<String, Arc<StoredRelease>>> =
        LazyLock::new(|| Cache::new(1024, Duration::ZERO));
    const CACHE_TTL: Duration = Duration::from_secs(600);
    let data = secret.secret_data();
    let Some(Value::Text(packed)) = data.get("release").map(Value::exposed).cloned() else {
        return Err(DecodeError::Damaged("it has no release key".into()).into());
    };
    let digest = text::sha256(packed.as_bytes());
    let decode = |_| async {
        let stored = run_blocking_if_many(packed.len(), move || stored::decode(&packed)).await?;
        Ok((Arc::new(stored), CACHE_TTL))
    };
    CACHE.get(digest, decode).await
}

fn in_secret(namespace: &str, secret: &str, failure: Failure) -> Failure {
    let message = format!("the Helm Secret {namespace}/{secret} {}", failure.message);
    Failure { message, ..failure }
}

impl From<DecodeError> for Failure {
    fn from(fault: DecodeError) -> Failure {
        let reason = match fault {
            DecodeError::Damaged(_) => Reason::Unavailable,
            DecodeError::TooLarge(_) => Reason::Limit,
        };
        Failure::new(reason, fault.to_string())
    }
}
