//! The answers to Canaries' refs. The task that resolves Plugins publishes them, and runs wait for
//! them.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::watch;

use crate::resolve::presets::{Documents, Outcome, Question, Specs};
use crate::results::Failure;
use crate::value::Value;

/// The newest specs, and the answers to their Canaries' refs.
#[derive(Default)]
pub(in crate::engine) struct RefAnswers {
    specs: watch::Sender<Arc<Specs>>,
    answers: watch::Sender<Answers>,
}

#[derive(Default)]
struct Answers {
    /// The specs that they were worked out from.
    specs: Arc<Specs>,
    outcomes: HashMap<Question, Outcome>,
}

impl RefAnswers {
    /// Replaces the specs. Answers that came from earlier specs are no longer returned.
    pub(in crate::engine) fn apply(&self, specs: Specs) {
        self.specs.send_replace(Arc::new(specs));
    }

    pub(in crate::engine) fn watch_specs(&self) -> watch::Receiver<Arc<Specs>> {
        self.specs.subscribe()
    }

    pub(in crate::engine) fn publish(
        &self,
        specs: &Arc<Specs>,
        outcomes: HashMap<Question, Outcome>,
    ) {
        self.answers.send_if_modified(|answers| {
            let has_changed = !Arc::ptr_eq(&answers.specs, specs) || answers.outcomes != outcomes;
            (answers.specs, answers.outcomes) = (specs.clone(), outcomes);
            has_changed
        });
    }

    pub(in crate::engine) async fn has_resolved(&self, documents: &Arc<Documents>) {
        let is_of_them = |answers: &Answers| Arc::ptr_eq(&answers.specs.documents, documents);
        self.answers.subscribe().wait_for(is_of_them).await.ok();
    }

    /// Waits until the answer is known and differs from `seen`.
    pub(super) async fn answer(
        &self,
        question: &Question,
        seen: Option<&Result<Value, Failure>>,
    ) -> Result<Value, Failure> {
        let mut updates = self.answers.subscribe();
        loop {
            let specs = self.specs.borrow().clone();
            let outcome = {
                let answers = updates.borrow_and_update();
                let outcome = answers.outcomes.get(question).cloned().flatten();
                outcome.filter(|_| Arc::ptr_eq(&answers.specs, &specs))
            };
            match outcome {
                Some(answer) if seen != Some(&answer) => return answer,
                _ => drop(updates.changed().await),
            }
        }
    }
}
