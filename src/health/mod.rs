//! A Kubernetes object in, its state out. No I/O.

use crate::value::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Healthy,
    Progressing,
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Health {
    pub(crate) state: State,
    /// Why, in the words of the object's controller where it gave any.
    pub(crate) message: String,
}

pub(crate) fn of(object: &Value) -> Health {
    let status = &object["status"];
    let mut conditions = status["conditions"].items().iter();
    let ready = conditions.find(|one| matches!(one["type"].as_str(), Some("Ready" | "Available")));
    let generation = object["metadata"]["generation"].as_i64();
    let observed = status["observedGeneration"].as_i64();
    let (state, message) = match ready {
        _ if observed.is_some() && observed < generation => (
            State::Progressing,
            "its controller has not seen the latest change".into(),
        ),
        Some(ready) if ready["status"].as_str() == Some("True") => (State::Healthy, String::new()),
        Some(ready) => (
            State::Progressing,
            ready["message"]
                .as_str()
                .unwrap_or("it is not ready")
                .into(),
        ),
        None => (State::Unknown, "it has no Ready condition".into()),
    };
    Health { state, message }
}
