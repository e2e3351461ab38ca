//! Writes one Plugin: the object if a preset gives it, then its values, then its status.

use std::sync::Arc;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::core::ObjectMeta;

use super::loaded::LoadedPresets;
use super::{PluginStatus, Writer};
use crate::objects::Metadata;
use crate::operator::client::{ApiError, Resource};
use crate::operator::conditions::Conditions;
use crate::operator::mirror::{Mirror, is_alive, key_of};
use crate::operator::owned::{self, Owner, as_stored};
use crate::operator::workers::{ReconcileResult, Workers, split_refusal};
use crate::results::{PluginState, Resolved};
use crate::spec::Key;
use crate::value::{Value, from_value, yaml};

/// Flux reconciles a release as soon as a ConfigMap with this label changes.
const FLUX_WATCH: (&str, &str) = ("reconcile.fluxcd.io/watch", "Enabled");

pub(super) async fn write(writer: Arc<Writer>, presets: Workers, key: Key) -> ReconcileResult {
    // Reading in this order keeps the state at least as new as the specs.
    let loaded = writer.resolved.lock().clone();
    let state = writer.shared.environment.store.plugins.get(&key);
    let reconcile = Reconcile {
        presets: &writer.presets,
        plugins: &writer.plugins,
        writer: &writer,
        loaded: &loaded,
        key: &key,
    };
    if reconcile.delete_if_unwanted(state.as_ref()).await? {
        return Ok(true);
    }
    let Some((source, state)) = state.and_then(|state| Some((loaded.source_of(&state)?, state)))
    else {
        return Ok(false);
    };
    let Some(preset) = state.preset.as_deref().map(|name| key.relative(name)) else {
        return match source.current(reconcile.plugins) {
            Some(plugin) => {
                reconcile
                    .publish(&plugin, &state, source.error.as_deref())
                    .await
            }
            None => Ok(false),
        };
    };
    let Some(owner) = source.current(reconcile.presets) else {
        return Ok(false);
    };
    let outcome = reconcile
        .apply_for_preset(&owner, &state, source.error.is_none())
        .await;
    let report = (state, split_refusal(outcome.clone())?.err());
    writer.written.lock().insert(key.clone(), report);
    presets.notify(&preset);
    outcome
}

struct Reconcile<'a> {
    writer: &'a Writer,
    loaded: &'a LoadedPresets,
    presets: &'a Mirror,
    plugins: &'a Mirror,
    key: &'a Key,
}

impl Reconcile<'_> {
    /// Only a preset that knows all its clusters can tell that a Plugin is no longer wanted.
    async fn delete_if_unwanted(&self, state: Option<&PluginState>) -> ReconcileResult {
        let Some(plugin) = self.plugins.get(self.key).filter(is_alive) else {
            return Ok(false);
        };
        let Some(preset) = owned::owner_of(&plugin, Resource::PRESET) else {
            return Ok(false);
        };
        let source = self
            .loaded
            .presets
            .get(&preset)
            .filter(|source| source.list_error.is_none());
        let Some(owner) = source.and_then(|source| source.current(self.presets)) else {
            return Ok(false);
        };
        let knows_clusters = self
            .writer
            .shared
            .environment
            .store
            .plugins
            .preset(&preset)
            .is_some_and(|preset| preset.plugins.is_some());
        if !knows_clusters || state.is_some_and(|state| state.preset.as_ref() == Some(&preset.name))
        {
            return Ok(false);
        }
        let (values, seen) = (
            self.values_key(),
            self.writer.shared.config_maps.synced().await,
        );
        self.owner(Resource::CONFIG_MAP, &plugin)
            .delete(&values, seen.get(&values))
            .await?;
        self.owner(Resource::PLUGIN, &owner)
            .delete(self.key, Some(plugin))
            .await
    }

    /// Writes a preset's Plugin. One that has never resolved is not created, and the preset's
    /// status says why.
    async fn apply_for_preset(
        &self,
        preset: &Value,
        state: &PluginState,
        is_valid: bool,
    ) -> ReconcileResult {
        let store = &self.writer.shared.environment.store.plugins;
        let retain = store
            .preset(&key_of(preset))
            .map_or(state.retain, |preset| preset.retain);
        let owner = Owner {
            has_owner_reference: !retain,
            ..self.owner(Resource::PLUGIN, preset)
        };
        let seen = self.plugins.get(self.key);
        let is_current = state.failure.is_none() && !state.is_pending;
        let written = match (seen.as_ref().filter(|seen| owner.owns(seen)), &state.good) {
            // Its deletionPolicy may be the very field that is misspelt.
            (Some(_), _) if !is_valid => None,
            (Some(plugin), _) if !is_current => {
                owner.update_owner_reference(self.key, plugin).await?
            }
            (_, Some(good)) if is_valid => {
                owner
                    .apply(self.key, seen.clone(), |_| as_stored(&good.object))
                    .await?
            }
            _ => return Ok(false),
        };
        match written
            .as_ref()
            .or(seen.as_ref())
            .filter(|plugin| is_alive(plugin))
        {
            Some(plugin) => Ok(self.publish(plugin, state, None).await? || written.is_some()),
            None => Ok(written.is_some()),
        }
    }

    async fn publish(
        &self,
        plugin: &Value,
        state: &PluginState,
        error: Option<&str>,
    ) -> ReconcileResult {
        let values = match &state.good {
            Some(good) if !state.is_pending => {
                split_refusal(self.apply_values(plugin, good).await)?
            }
            _ => Ok(false),
        };
        let written: PluginStatus = from_value(&plugin["status"]).unwrap_or_default();
        let generation = Metadata::of(plugin).generation();
        let conditions = Conditions {
            earlier: &written.conditions,
            generation,
        };
        let conditions = match (error, &state.failure, &values) {
            (Some(error), ..) => conditions.stalled(error),
            (_, Some(failure), _) => conditions.ready(false, "Unresolved", &failure.message),
            (.., Err(refusal)) => conditions.ready(false, "OutputRefused", refusal),
            // After a restart, the last leader's status stays until there is an answer.
            _ if state.is_pending && written.observed_generation == generation => return Ok(false),
            _ if state.is_pending => {
                conditions.reconciling("Pending", "an option waits for a first answer")
            }
            _ => conditions.ready(true, "Resolved", "every option is resolved"),
        };
        let options = state
            .good
            .as_ref()
            .and_then(|good| good.object["status"].get("optionValues"));
        let status = PluginStatus {
            observed_generation: generation,
            conditions,
            option_values: options.map(as_stored),
        };
        let has_changed = status != written;
        if has_changed {
            self.writer
                .shared
                .client
                .write_status(Resource::PLUGIN, plugin, &status)
                .await?;
        }
        Ok(values.map_err(ApiError::Refused)? || has_changed)
    }

    async fn apply_values(&self, plugin: &Value, good: &Resolved) -> ReconcileResult {
        let (key, seen) = (
            self.values_key(),
            self.writer.shared.config_maps.synced().await,
        );
        let values = yaml::to_string(&good.helm_values);
        let wanted = owned::to_value(&ConfigMap {
            metadata: ObjectMeta {
                labels: Some([(FLUX_WATCH.0.into(), FLUX_WATCH.1.into())].into()),
                ..ObjectMeta::default()
            },
            data: Some([("values.yaml".into(), values)].into()),
            ..ConfigMap::default()
        })?;
        let owner = self.owner(Resource::CONFIG_MAP, plugin);
        Ok(owner
            .apply(&key, seen.get(&key), |_| wanted)
            .await?
            .is_some())
    }

    fn values_key(&self) -> Key {
        self.key.relative(&format!("{}-values", self.key.name))
    }

    fn owner<'a>(&'a self, resource: Resource, object: &'a Value) -> Owner<'a> {
        Owner::new(&self.writer.shared.client, resource, object)
    }
}
