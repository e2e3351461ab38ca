//! The test message that `canaryd notify` sends.

use jiff::Timestamp;

use crate::destination::{Event, Message, Notice, SendError};
use crate::engine::{Environment, Notifier, ParamSources};
use crate::incidents::{
    Cause, Impact, Incident, IncidentId, Severity, Site, StepId, Summary, Targets,
};
use crate::results::Reason;
use crate::spec::Key;

/// Sends one made-up incident, ignoring `when`. Returns the destination's response.
pub(crate) async fn send_test(
    plan: &Notifier,
    site: &Site,
    environment: &Environment,
) -> Result<String, SendError> {
    let params = plan
        .read_params(&mut ParamSources::default(), environment)
        .await;
    let message = Message {
        notices: vec![Notice::new(Event::Opened, made_up(&plan.key, site))],
        location: site.location.clone(),
        page_url: site.page_url(),
        undelivered: 0,
        is_test: true,
    };
    plan.send(&message, &params, environment).await
}

fn made_up(notifier: &Key, site: &Site) -> Summary {
    let step = StepId {
        canary: Key::new(&notifier.namespace, "canaryd-notify"),
        name: "test".into(),
        r#type: "http",
    };
    let targets = Targets::One {
        step: step.into(),
        labels: Default::default(),
    };
    let (id, subject) = (
        IncidentId::from_stored(fastrand::i64(..)),
        "test.example".into(),
    );
    let incident = Incident {
        severity: Severity::Critical,
        impact: Impact::Down,
        message: format!("Nothing is wrong. This tries the Notifier {notifier}.").into(),
        ..Incident::new(
            id,
            Cause::Target,
            subject,
            Timestamp::now(),
            Reason::Status,
            targets,
        )
    };
    Summary {
        // No daemon knows this incident, so the link goes to the overview.
        url: site.page_url(),
        ..Summary::new(&incident, site)
    }
}
