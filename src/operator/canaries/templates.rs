//! Hands the cluster's ClusterConfigTemplates to the engine. The kind has no status, so one that
//! does not load gets an Event.

use std::sync::Arc;

use futures::FutureExt;
use tokio::task::spawn_blocking;

use crate::engine::Compiled;
use crate::objects::Metadata;
use crate::operator::Shared;
use crate::operator::client::ApiError;
use crate::operator::engine::Engine;
use crate::operator::events::NewEvent;
use crate::operator::mirror::{Change, Mirror};
use crate::operator::workers::{ReconcileResult, Workers};
use crate::spec::Key;

pub(super) struct Templates {
    reporters: Workers,
}

impl Templates {
    pub(super) fn new(shared: Arc<Shared>, mirror: Mirror) -> Templates {
        let (retry_interval, mirror) = (shared.client.retry_interval(), Arc::new(mirror));
        let report = move |key| report(shared.clone(), mirror.clone(), key).boxed();
        Templates {
            reporters: Workers::new(retry_interval, report),
        }
    }

    pub(super) async fn load(
        &self,
        engine: &mut Engine,
        Change { key, after, .. }: Change,
        is_leader: bool,
    ) -> std::io::Result<()> {
        self.reporters.remove(&key);
        let Some(object) = after else {
            engine.library().remove_template(&key.name);
            return Ok(());
        };
        let compiled = spawn_blocking(move || Compiled::new(&object)).await?;
        if let Some(error) = compiled.error() {
            tracing::error!(template = &*key.name, "{error}");
            if is_leader {
                self.reporters.notify(&key);
            }
        }
        engine.library().insert_template(compiled);
        Ok(())
    }
}

/// It compiles the template again, so that the error and the generation belong together.
async fn report(shared: Arc<Shared>, mirror: Arc<Mirror>, key: Key) -> ReconcileResult {
    let Some(template) = mirror.get(&key) else {
        return Ok(false);
    };
    let compiled = spawn_blocking(move || (Compiled::new(&template), template)).await;
    let (compiled, template) =
        compiled.map_err(|error| ApiError::Unavailable(error.to_string()))?;
    let Some(error) = compiled.error() else {
        return Ok(false);
    };
    let invalid = NewEvent::invalid(error, Metadata::of(&template).generation());
    let recorded = invalid.record(&shared.client, &template);
    recorded.await.map(|()| true)
}
