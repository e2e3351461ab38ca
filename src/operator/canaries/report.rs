//! Writes what one Canary has found. Its status comes last, so whoever waits for `Ready` finds
//! the ConfigMaps in place.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::debounce::Debounce;
use super::status::Status;
use super::{config_maps, describe, edition_of, events};
use crate::incidents::Board;
use crate::operator::Shared;
use crate::operator::client::{ApiError, Resource};
use crate::operator::mirror::Mirror;
use crate::operator::workers::ReconcileResult;
use crate::results::{Origin, Standing};
use crate::spec::Key;

pub(super) struct Reporter {
    pub(super) shared: Arc<Shared>,
    pub(super) canaries: Mirror,
    pub(super) debounces: Mutex<HashMap<Key, Arc<Mutex<Debounce>>>>,
}

impl Reporter {
    pub(super) async fn report(self: Arc<Self>, key: Key) -> ReconcileResult {
        let canary = self.canaries.get(&key);
        let Some((canary, slot)) = canary.zip(self.shared.environment.store.get(&key)) else {
            return Ok(false);
        };
        let board = self.shared.incidents.board();
        let (state, edition) = (slot.state(), edition_of(&canary));
        let is_current =
            (&state.edition.uid, state.edition.generation) == (&edition.uid, edition.generation);
        if !is_current || state.origin == Origin::Elsewhere {
            return Ok(false);
        }
        let written = Status::of(&canary);
        let outputs = config_maps::write(&self.shared, &canary, &state, &written).await?;
        if state.is_output_refused != outputs.refusal.is_some() {
            slot.update(|state| state.is_output_refused = outputs.refusal.is_some());
        }
        let describe = |board: &Board| {
            let (names, refusal) = (outputs.names.clone(), outputs.refusal.as_deref());
            describe::status(&state, board.memberships_of(&key), &written, names, refusal)
        };
        let mut status = describe(&board);
        let debounce = self.debounces.lock().get(&key).cloned().unwrap_or_default();
        let has_changed = (debounce.lock()).should_write(&status, state.run.as_deref(), &written);
        if has_changed
            && status.state == Standing::Pending
            && state.edition.expected > Some(Instant::now())
        {
            return Err(ApiError::Deferred);
        }
        if has_changed {
            // A retry can come between a run's end and the opening of its incidents. A new leader
            // would open them again if the status lacked them.
            if state.origin == Origin::Here && status.awaits_incidents() {
                status = describe(&*self.shared.incidents.synced_board().await);
            }
            let client = &self.shared.client;
            events::record(client, &canary, &written, &status).await?;
            client
                .write_status(Resource::CANARY, &canary, &status)
                .await?;
            debounce.lock().note_write(&status, &written);
        }
        match outputs.refusal {
            Some(refusal) => Err(ApiError::Refused(refusal)),
            None => Ok(has_changed || outputs.has_written),
        }
    }
}
