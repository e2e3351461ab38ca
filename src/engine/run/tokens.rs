//! Keeps an inbox's tokens current, so that a request never causes a read.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::context::RunContext;
use super::environment::Environment;
use super::inputs::Inputs;
use crate::budget::Allowance;
use crate::engine::compile::{Input, Linked, Plan};
use crate::heartbeat::{Access, Inbox, Token};
use crate::resolve::{Scope, Template};
use crate::results::{Failure, Reason};
use crate::value::Map;

const MIN_INTERVAL: Duration = Duration::from_millis(250);
/// How soon a source that gave no answer is read again, unless a change is seen first.
const RETRY_INTERVAL: Duration = Duration::from_secs(10);

/// Reads the tokens again whenever a source changes. It never returns.
pub(in crate::engine) async fn follow_tokens(
    plan: Arc<Plan>,
    environment: &Arc<Environment>,
    inbox: &Inbox,
) {
    let linked = Arc::new(Linked {
        plan,
        demands: Vec::new(),
        templates: Default::default(),
    });
    // The last inputs keep their watches alive until the next read takes them over.
    let mut last = None;
    loop {
        let (inputs, has_all) = Box::pin(read(&linked, environment, inbox)).await;
        let changed = last.insert(inputs).sources_changed(&linked.plan.folder);
        sleep(MIN_INTERVAL).await;
        match has_all {
            true => changed.await,
            false => drop(timeout(RETRY_INTERVAL, changed).await),
        }
    }
}

/// Returns what it read, and whether every token is usable.
async fn read(
    linked: &Arc<Linked>,
    environment: &Arc<Environment>,
    inbox: &Inbox,
) -> (Inputs, bool) {
    let (plan, cancelled) = (&linked.plan, CancellationToken::new());
    let _cancel_when_dropped = cancelled.clone().drop_guard();
    let context = RunContext::new(linked, environment, cancelled);
    let (mut inputs, mut has_all) = (Inputs::default(), true);
    let params = plan.params_of_tokens();
    let names = (inputs.add_params(params, &context, Timestamp::now())).await;
    for (step, template) in plan.tokens() {
        let access = match token(template, &names, &inputs, &context).await {
            Ok(token) => Access::Open(token),
            Err(failure) if matches!(failure.reason, Reason::Unavailable | Reason::Limit) => {
                Access::Unreachable
            }
            Err(_) => Access::Closed,
        };
        has_all &= matches!(access, Access::Open(_));
        inbox.set_access(step, access);
    }
    inputs.finish(Some(context.objects.into_reads()));
    (inputs, has_all)
}

/// Renders one token. Failures are not logged here, since the step's own runs report them.
async fn token(
    template: &Template,
    names: &Map,
    inputs: &Inputs,
    context: &RunContext,
) -> Result<Token, Failure> {
    for read in &template.uses().reads {
        if let [root, name, ..] = read.path.as_slice()
            && root == "params"
            && let Some(failure) = inputs.failure(&Input::Param(name.clone()))
            && (!read.guarded || failure.reason != Reason::Missing)
        {
            return Err(failure.clone());
        }
    }
    let render =
        |allowance: &Allowance| template.render(&Scope::new(names.clone()).charged_to(allowance));
    let value = context.budget.compute(render).await.0?;
    let text = value.exposed().scalar_text().unwrap_or_default();
    Token::new(&text).map_err(|why| Failure::new(Reason::Template, why))
}
