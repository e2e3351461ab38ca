//! Evaluates what a Notifier's author wrote: its params, its `when` and its destination.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::environment::Environment;
use super::fetch::fetch;
use crate::budget::{Allowance, Budget, Limits, Reservation, owned_size};
use crate::destination::{Message, Retry, SendError};
use crate::engine::compile::Notifier;
use crate::incidents::Summary;
use crate::objects::Reads;
use crate::resolve::{Read, Request, Scope, Started, Template};
use crate::results::{Failure, Reason, text};
use crate::spec::{Duration, Size};
use crate::value::{Map, Value};

/// The limits of one evaluation of `when`. They are small, since all Notifiers share one thread.
const WHEN_LIMITS: Limits = Limits {
    memory: Size(1 << 20),
    work: Duration(std::time::Duration::from_millis(10)),
};

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Params {
    values: Map,
    /// The failure of the first param that has no value. It matters only if a template reads a
    /// param with no value.
    failure: Option<Failure>,
}

/// State that is kept from one read of the params to the next.
#[derive(Default)]
pub(crate) struct ParamSources {
    /// The last fetched values. They never expire, since notifications must go out while the API
    /// server is down.
    last_good: HashMap<Request, Value>,
    watches: Option<Reads>,
    memory: Option<Reservation>,
}

impl Notifier {
    pub(crate) async fn read_params(
        &self,
        sources: &mut ParamSources,
        environment: &Environment,
    ) -> Params {
        let (objects, budget) = (
            environment.reader_for(&self.key.namespace),
            self.budget(environment),
        );
        let (mut values, mut failure) = (BTreeMap::new(), None);
        let (earlier, mut memory) = (std::mem::take(&mut sources.last_good), budget.nothing());
        for param in &self.params {
            let read = param.params_read();
            let read = read.filter_map(|(name, _)| Some((name, Value::clone(values.get(name)?))));
            let names = Map::from_iter([("params", Value::map(read))]);
            let start = |it: &Allowance| param.start(&Scope::new(names.clone()).charged_to(it));
            let (started, reserved) = budget.compute(start).await;
            memory.merge(reserved);
            let answer = match started {
                Started::Known(known) => known,
                Started::Needs(request) => {
                    let fetched = fetch(&request, &self.folder, &objects, environment).await;
                    let fetched = fetched.or_else(|failure| match earlier.get(&request) {
                        Some(last) if failure.reason == Reason::Unavailable => Ok(last.clone()),
                        _ => Err(failure),
                    });
                    fetched.and_then(|value| {
                        memory.merge(budget.reserve(owned_size(&value))?);
                        sources.last_good.insert(request, value.clone());
                        Ok(value)
                    })
                }
            };
            match param.finish(answer) {
                Ok(value) => drop(values.insert(param.name.as_str(), value)),
                Err(why) => {
                    failure = failure.or(Some(why.within(&format!("params.{}", param.name))));
                }
            }
        }
        (sources.watches, sources.memory) = (Some(objects.into_reads()), Some(memory));
        Params {
            values: Map::from_iter(values),
            failure,
        }
    }

    pub(crate) fn has_when(&self) -> bool {
        self.when.is_some()
    }

    /// Returns the outcome of `when`, and the steps of work that it took.
    pub(crate) fn accepts(
        &self,
        incident: &Summary,
        params: &Params,
    ) -> (Result<bool, String>, usize) {
        let Some(when) = &self.when else {
            return (Ok(true), 0);
        };
        let names = params.names().with("incident", incident.to_value());
        let judge = |allowance: &Allowance| {
            let granted = allowance.steps_left().0;
            let holds = when.holds(&Scope::new(names).charged_to(allowance));
            (holds, granted - allowance.steps_left().0)
        };
        let budget = Budget::new(WHEN_LIMITS, None, CancellationToken::new());
        let ((holds, steps), _) = budget.compute_here(judge);
        let explain = |error| match Failure::from(error) {
            failure if failure.reason == Reason::Limit => "it takes too much work".into(),
            failure => text::message(&failure.message),
        };
        (holds.map_err(explain), steps)
    }

    /// Finds, without sending, what would keep every message from being sent.
    pub(crate) async fn check(
        &self,
        params: &Params,
        environment: &Environment,
    ) -> Result<(), SendError> {
        let settings = self.render(&self.settings, params.names(), params, environment);
        self.destination.check(&settings.await?.0)?;
        let reads = self.content.uses().reads.iter().filter(|it| !it.guarded);
        (params.failure_of(reads)).map_or(Ok(()), |failure| Err(send_error(&failure)))
    }

    /// Makes one attempt, and returns the destination's answer.
    pub(crate) async fn send(
        &self,
        message: &Message,
        params: &Params,
        environment: &Environment,
    ) -> Result<String, SendError> {
        let (settings, _memory) =
            (self.render(&self.settings, params.names(), params, environment)).await?;
        let mut names = (params.names())
            .with("undelivered", (message.undelivered as usize).into())
            .with("test", message.is_test.into());
        if let Some(notice) = message.notices.first() {
            names = (names.with("event", notice.event.name().into()))
                .with("incident", notice.incident.to_value())
                .with("note", notice.note.clone().into())
                .with("stillFailing", notice.still_failing.unwrap_or(0).into());
        }
        let render = |names| self.render(&self.content, names, params, environment);
        let (content, _memory) = match (render(names.clone()).await, message.notices.first()) {
            (Err(_), Some(notice)) => {
                let incident = self.with_labels_read(&notice.incident);
                render(names.with("incident", incident.to_value())).await?
            }
            (rendered, _) => rendered?,
        };
        let fields = settings.entries().chain(content.entries());
        let rendered = Value::map(fields.map(|(name, value)| (name, value.clone())));
        let net = environment.net_for(&self.key.namespace);
        self.destination.send(&rendered, message, &net).await
    }

    /// Sets the missing labels that the template reads to empty text. A shared incident lacks most
    /// labels, and must still be sent.
    fn with_labels_read(&self, incident: &Summary) -> Summary {
        let mut incident = incident.clone();
        for read in self.content.uses().reads.iter().filter(|it| !it.guarded) {
            if let [root, field, name] = &read.path[..]
                && root == "incident"
                && field == "labels"
            {
                incident.labels.entry(name.clone()).or_default();
            }
        }
        incident
    }

    async fn render(
        &self,
        template: &Template,
        names: Map,
        params: &Params,
        environment: &Environment,
    ) -> Result<(Value, Reservation), SendError> {
        let render = |it: &Allowance| template.render(&Scope::new(names.clone()).charged_to(it));
        let (rendered, memory) = self.budget(environment).compute(render).await;
        rendered.map(|value| (value, memory)).map_err(|error| {
            let of_param = params.failure_of(template.uses().reads.iter());
            send_error(
                &of_param.unwrap_or_else(|| Failure::from(error).within(self.destination.name)),
            )
        })
    }

    fn budget(&self, environment: &Environment) -> Arc<Budget> {
        environment.new_budget(&self.key.namespace, CancellationToken::new())
    }
}

impl Params {
    fn names(&self) -> Map {
        Map::from_iter([("params", self.values.clone().into())])
    }

    /// The params' failure, if any of `reads` is of a param that has no value.
    fn failure_of<'a>(&self, mut reads: impl Iterator<Item = &'a Read>) -> Option<Failure> {
        let lacks_one = reads.any(|read| {
            matches!(&read.path[..], [root, name, ..] if root == "params" && self.values.get(name).is_none())
        });
        self.failure.clone().filter(|_| lacks_one)
    }
}

fn send_error(failure: &Failure) -> SendError {
    SendError {
        message: text::message(&failure.message),
        retry: match failure.reason {
            Reason::Unavailable | Reason::Limit => Retry::Backoff,
            _ => Retry::Refused,
        },
    }
}
