//! Performs one job: its addresses, attempts and timeouts.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use jiff::Timestamp;
use smallvec::smallvec;

use super::context::StepContext;
use super::job::Job;
use super::judge::{self, Attempt};
use super::outcome::{Outcome, Outcomes, RESULT_BYTES};
use super::redact::Redactor;
use super::retry::Retries;
use super::{contact, trace};
use crate::action::{AnyAction, Context, Deadline, Family, Policy};
use crate::budget::{Allowance, BufferPermit, Reservation, copied_size, owned_size};
use crate::net::{Dial, Net, no_address};
use crate::results::{
    Answer, CheckResult, DURATION, Failure, Field, Findings, METRICS, Phase, Reason, Trace,
    UsualDuration, text,
};
use crate::spec::Addresses;
use crate::value::{Map, Value};

/// Returns one outcome, or one for each address.
pub(super) async fn perform(context: &StepContext, job: &Job) -> Outcomes {
    let action = match parse_action(context, job) {
        Ok(action) => action,
        Err(failure) => return smallvec![failed(context, job, failure)],
    };
    let task = Task::new(context, job, action.policy());
    match task.policy.each_address_of.as_deref() {
        Some(dial) => Box::pin(task.at_each_address(&*action, dial)).await,
        None => smallvec![task.at_address(&*action, None).await],
    }
}

/// Makes one attempt at one address, without building a result. Also returns its message and its
/// trace.
pub(super) async fn once(
    context: &StepContext,
    job: &Job,
    pinned: Option<IpAddr>,
) -> (Attempt, String, String) {
    let task = Task::new(context, job, Policy::default());
    let attempt = match parse_action(context, job) {
        Ok(action) => task.attempt(&*action, pinned, None).await,
        Err(failure) => Attempt::failed(failure),
    };
    let redactor = task.redactor.with_findings(&attempt.found);
    let message = attempt
        .verdict
        .as_ref()
        .err()
        .map(|it| redactor.message(it));
    let trace =
        (context.run.is_traced).then(|| trace::of(&attempt, &job.target, context, &redactor));
    (
        attempt,
        message.unwrap_or_default(),
        trace.unwrap_or_default(),
    )
}

/// A failed result that is named after the step itself.
pub(super) async fn refuse(context: &StepContext, failure: Failure) -> Outcome {
    let job = |allowance: &Allowance| Job::failed(&context.step, failure.clone(), allowance);
    let (job, _) = context.run.budget.compute(job).await;
    failed(context, &job, failure)
}

/// The outcome of a job that has panicked. The other jobs continue.
pub(super) fn crashed(context: &StepContext, job: &Job) -> Outcomes {
    let canary = &context.run.linked.plan.key;
    tracing::error!(%canary, step = %context.step.name, target = %job.target, "a check crashed");
    let message = "canaryd crashed in this check, which is a bug: see its log";
    smallvec![failed(context, job, Failure::new(Reason::Limit, message))]
}

fn parse_action(context: &StepContext, job: &Job) -> Result<Box<dyn AnyAction>, Failure> {
    match &job.action {
        Ok(rendered) => context.step.kind.parse(rendered),
        Err(failure) => Err((**failure).clone()),
    }
}

fn failed(context: &StepContext, job: &Job, failure: Failure) -> Outcome {
    Task::new(context, job, Policy::default()).finish(Attempt::failed(failure), 0, None)
}

struct Task<'a> {
    context: &'a StepContext,
    job: &'a Job,
    rendered: &'a Value,
    policy: Policy,
    net: &'a Net,
    timeout: Duration,
    redactor: Redactor<'a>,
}

impl<'a> Task<'a> {
    fn new(context: &'a StepContext, job: &'a Job, policy: Policy) -> Task<'a> {
        let (step, rendered) = (&context.step, job.action.as_ref().unwrap_or(&Value::Null));
        Task {
            context,
            job,
            rendered,
            policy,
            net: match job.owner.is_restricted {
                true => &context.restricted_net,
                false => &context.net,
            },
            timeout: job.owner.timeout.unwrap_or(step.timeout),
            redactor: Redactor::new(rendered, step.kind, step.sensitive),
        }
    }

    async fn at_each_address(
        &self,
        action: &dyn AnyAction,
        dial: &Result<Dial, Failure>,
    ) -> Outcomes {
        let mut retries = Retries::new(self.context);
        loop {
            let started = Instant::now();
            let failure = match self.addresses(dial).await {
                Ok(addresses) => match self.reserve_for(addresses.len()) {
                    Ok(_connections) => {
                        let each = addresses
                            .iter()
                            .map(|ip| self.at_address(action, Some(*ip)));
                        return join_all(each).await.into();
                    }
                    Err(failure) => {
                        return smallvec![self.finish(Attempt::failed(failure), 0, None)];
                    }
                },
                Err(failure) => failure,
            };
            let mut attempt = Attempt::failed(failure);
            attempt.duration = started.elapsed();
            attempt.found.dialled = dial.as_ref().ok().map(Dial::unresolved);
            self.trace(&attempt);
            if !retries.should_retry(&mut attempt, &self.redactor).await {
                return smallvec![self.finish(attempt, retries.attempts, None)];
            }
        }
    }

    async fn addresses(&self, dial: &Result<Dial, Failure>) -> Result<Vec<IpAddr>, Failure> {
        let (dial, timeout) = (dial.as_ref().map_err(Clone::clone)?, self.timeout);
        let resolved = self.net.resolve(&dial.to.host, dial.family, Addresses::All);
        match tokio::time::timeout(timeout, resolved).await {
            Ok(Ok(ips)) if ips.is_empty() => Err(no_address()),
            Ok(ips) => Ok(ips?.to_vec()),
            Err(_) => Err(Failure::timed_out(timeout, Some(Phase::Resolve))),
        }
    }

    /// A name server can answer with thousands of addresses, and each is a connection and a result.
    fn reserve_for(&self, addresses: usize) -> Result<Reservation, Failure> {
        const FREE_CONNECTIONS: usize = 8;
        let run = &self.context.run;
        let connections = run
            .budget
            .reserve(addresses.saturating_sub(FREE_CONNECTIONS) * (16 << 10))?;
        let result_bytes = RESULT_BYTES + self.job.target.len();
        run.keep(
            run.budget
                .reserve(addresses.saturating_sub(1) * result_bytes)?,
        );
        Ok(connections)
    }

    async fn at_address(&self, action: &dyn AnyAction, pinned: Option<IpAddr>) -> Outcome {
        let mut retries = Retries::new(self.context);
        loop {
            let mut attempt = self.attempt(action, pinned, retries.room.take()).await;
            self.trace(&attempt);
            if !retries.should_retry(&mut attempt, &self.redactor).await {
                return self.finish(attempt, retries.attempts, pinned);
            }
        }
    }

    async fn attempt(
        &self,
        action: &dyn AnyAction,
        pinned: Option<IpAddr>,
        room: Option<BufferPermit>,
    ) -> Attempt {
        let StepContext { run, step, .. } = self.context;
        let context = Context {
            net: self.net,
            objects: &run.objects,
            budget: &run.budget,
            step: &step.name,
            reports: run.reports.as_deref(),
            cookies: run.cookies.as_ref(),
            may_publish: run.environment.settings.focus.is_none(),
            written: &step.written,
            rendered: self.rendered,
            folder: &run.linked.plan.folder,
            demand: self.context.demand(),
            pinned,
            deadline: Deadline::after(self.timeout),
        };
        let (mut found, started) = (
            Findings {
                room,
                trace: Trace::new(run.is_traced),
                keeps_handshake: run.keeps_handshakes,
                ..Findings::default()
            },
            Instant::now(),
        );
        let mut running = action.run(&context, &mut found);
        if let Some(interruption) = self.context.interruption() {
            running = Box::pin(async {
                tokio::select! {
                    verdict = running => verdict,
                    () = interruption.grace_period_elapsed() => {
                        Err(Failure::new(Reason::Timeout, "the run was cut short"))
                    }
                }
            });
        }
        let verdict = context.deadline.limit(running).await;
        let phase = found.phases.stop();
        let duration = started.elapsed().saturating_sub(found.phases.paused);
        if step.kind.field(DURATION.name).is_some() {
            found.set(DURATION, duration.as_secs_f64());
        }
        if found.trace.is_on() {
            crate::credentials::each_named(self.rendered, &mut |secret| found.hide(secret));
        }
        self.redactor.with_findings(&found).mark(&mut found.fields);
        let mut verdict = verdict.unwrap_or_else(|| {
            let mut failure = Failure::timed_out(self.timeout, phase);
            if let Some(cause) = found.timeout_cause {
                failure.message += &format!(": {cause}");
            }
            Err(failure)
        });
        if !found.chains.is_empty() && !self.context.is_interrupted() {
            // A revocation failure takes precedence, since a client that checks revocation would
            // meet it first.
            verdict = Box::pin(self.check_revocation(&mut found))
                .await
                .and(verdict);
        }
        let mut attempt = Attempt::new(found, verdict, duration);
        if attempt.found.is_pending {
            return attempt;
        }
        let (policy, item) = (&self.policy, &self.job.item);
        judge::answer(&mut attempt, policy, self.context, item, &self.redactor).await;
        if attempt.verdict.is_ok() && step.kind.family == Family::Config {
            match action.commit(&context).await {
                Ok(output) => attempt.output = output.map(Box::new),
                Err(failure) => attempt.verdict = Err(failure),
            }
        }
        attempt
    }

    /// The wait for an issuer's list is no part of the target's time.
    async fn check_revocation(&self, found: &mut Findings) -> Result<(), Failure> {
        for chain in std::mem::take(&mut found.chains) {
            let warning = self.net.check_revocation(&chain, &mut found.trace).await?;
            found.warning = found.warning.take().or(warning.map(Box::new));
        }
        Ok(())
    }

    fn trace(&self, attempt: &Attempt) {
        if let Some(tracer) = self.context.run.environment.settings.tracer {
            let redactor = self.redactor.with_findings(&attempt.found);
            tracer(trace::of(
                attempt,
                &self.job.target,
                self.context,
                &redactor,
            ));
        }
    }

    fn finish(&self, mut attempt: Attempt, attempts: u32, pinned: Option<IpAddr>) -> Outcome {
        self.reserve_kept_fields(&mut attempt);
        let (mut found, verdict) = (attempt.found, attempt.verdict);
        let warning = attempt.warning.filter(|_| verdict.is_ok());
        let problem = verdict.as_ref().err().or(warning.as_deref());
        let redactor = self.redactor.with_findings(&found);
        let message = match problem {
            Some(problem) => redactor.message(problem),
            None => redactor.scrub(found.note.take().unwrap_or_default()),
        };
        let message = match found.caveat {
            Some(caveat) if message.is_empty() => caveat.into(),
            Some(caveat) => format!("{message}; {caveat}"),
            None => message,
        };
        // An expected failure must not be correlated with other targets' failures.
        let contact = match self.context.step.expect_failure.is_empty() {
            true => contact::of(&mut found, problem, &self.job.item, &self.redactor),
            false => contact::secrecy_only(&found, &self.redactor),
        };
        let message = text::message(&message);
        let item = problem.and(self.job.item.as_map()).cloned();
        let run = &self.context.run;
        if !message.is_empty() {
            run.keep(run.budget.force_reserve(message.len()));
        }
        let details = details(&found);
        let kept = found
            .fields
            .into_iter()
            .filter(|(field, _)| self.keeps(field) && field.name != METRICS.name);
        let fields: Map = kept.map(|(field, value)| (field.name, value)).collect();
        let finished_at = Timestamp::now();
        let is_lookup = self.context.step.kind.family == Family::Lookup;
        let answer = found.count.map(|count| Answer {
            question: self.rendered.clone(),
            fields: fields.clone(),
            count,
            at: finished_at,
        });
        let mut outcome = Outcome {
            unanswered: (is_lookup && answer.is_none())
                .then(|| Box::new((self.rendered.clone(), self.policy.stale_for))),
            is_pending: found.is_pending && verdict.is_ok(),
            result: CheckResult {
                labels: self.job.labels.clone(),
                reason: verdict.err().map(|failure| failure.reason),
                warning: warning.map(|warning| warning.reason),
                message: message.into(),
                duration: attempt.duration,
                attempts,
                is_silenced: self.job.owner.is_silenced,
                item,
                contact,
                details,
                phases: found.phases.spent.map(|spent| spent.as_secs_f32()),
                expiry: found.expiry,
                answer: answer.map(Arc::new),
                ..CheckResult::new(self.job.target.clone(), finished_at)
            },
            fields,
            address: pinned.map(|ip| self.redactor.scrub(ip.to_string()).into()),
            stale: false,
            usual_duration: UsualDuration::Unknown,
            output: attempt.output,
        };
        outcome.name(&self.job.target, self.context);
        outcome
    }

    /// Whether anything can read the field later. A step over many items mostly keeps none.
    fn keeps(&self, field: &Field) -> bool {
        let (step, demand) = (&self.context.step, self.context.demand());
        let is_listed = step.for_each.is_none() || demand.keeps_results;
        match field.is_on_demand {
            true => is_listed && demand.kept.contains(field.name),
            false => is_listed || step.kind.family != Family::Check,
        }
    }

    /// Charges the kept fields to the budget. An on-demand field that does not fit fails its
    /// readers. If the other fields do not fit, the result loses them and fails.
    fn reserve_kept_fields(&self, attempt: &mut Attempt) {
        let (run, found) = (&self.context.run, &mut attempt.found);
        let mut bytes = 0;
        for (field, value) in &mut found.fields {
            match (field.is_on_demand, self.keeps(field)) {
                (true, true) => match run.budget.reserve_spare(owned_size(value)) {
                    Ok(memory) => run.keep(memory),
                    Err(limit) => *value = Value::over_budget(&limit.to_string()),
                },
                (false, is_kept) if is_kept || field.is_reported => bytes += owned_size(value),
                _ => {}
            }
        }
        match run.budget.reserve(bytes) {
            Ok(memory) => run.keep(memory),
            // The output has already been published, so the result must not fail now.
            Err(_) if attempt.output.is_some() => run.keep(run.budget.force_reserve(bytes)),
            Err(limit) => {
                (found.fields, found.count) = (Vec::new(), None);
                attempt.verdict = attempt.verdict.clone().and(Err(limit.into()));
            }
        }
        if found.count.is_some() || attempt.output.is_some() {
            run.keep(
                run.budget
                    .force_reserve(copied_size(self.rendered, usize::MAX)),
            );
        }
    }
}

fn details(found: &Findings) -> Map {
    let reported = found.fields.iter().filter(|(field, _)| field.is_reported);
    let count = found.count.map(|count| ("count", count.into()));
    reported
        .map(|(field, value)| (field.name, value.redacted()))
        .chain(count)
        .collect()
}
