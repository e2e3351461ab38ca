//! `retries`, on the `spec` or on a check.

use crate::load::translate::draft::Draft;
use crate::load::translate::reader::{Field, Fields};
use crate::load::translate::text::{duration, parse_duration};

const DEFAULT_INTERVAL: u64 = 1_000;

/// Durations are in milliseconds.
#[derive(Clone)]
pub(super) struct Retries<'a> {
    is_disabled: bool,
    max: Setting<'a>,
    interval: Setting<'a>,
    timeout: Setting<'a>,
    delay: Setting<'a>,
}

type Setting<'a> = Option<(u64, Field<'a>)>;

impl<'a> Retries<'a> {
    pub(super) fn read(owner: &Fields<'a>) -> Retries<'a> {
        let fields = owner.either("retries", "checkRetries").fields();
        let length = |name| {
            let field = fields.get(name);
            let millis = parse_duration(&field.text()?).map_err(|why| field.error(why));
            Some((millis.ok()?, field))
        };
        let max = fields.get("maxRetries");
        Retries {
            is_disabled: fields.get("disabled").flag(),
            max: max.number().map(|count| (count.into(), max)),
            interval: length("interval"),
            timeout: length("timeout"),
            delay: length("delay"),
        }
    }

    /// Takes each unset field from `defaults`.
    pub(super) fn or(self, defaults: &Retries<'a>) -> Retries<'a> {
        let defaults = defaults.clone();
        Retries {
            is_disabled: self.is_disabled || defaults.is_disabled,
            max: self.max.or(defaults.max),
            interval: self.interval.or(defaults.interval),
            timeout: self.timeout.or(defaults.timeout),
            delay: self.delay.or(defaults.delay),
        }
    }

    pub(super) fn apply(self, step: &mut Draft) {
        if self.is_disabled {
            return;
        }
        if let Some((1.., delay)) = self.delay {
            delay.refuse(": a step does not wait before its first attempt");
        }
        let interval = (self.interval.as_ref()).map_or(DEFAULT_INTERVAL, |(millis, _)| *millis);
        let by_time = self.timeout.filter(|(millis, _)| *millis > 0);
        let by_time = by_time.map(|(millis, field)| {
            field.warn("this becomes a number of retries, so slow attempts can outlast it");
            // With no interval, canary-checker waits out the timeout and tries once more.
            let count = if interval == 0 {
                1
            } else {
                millis.div_ceil(interval)
            };
            (count, field)
        });
        let limits = self.max.into_iter().chain(by_time);
        let Some((count @ 1.., field)) = limits.min_by_key(|(count, _)| *count) else {
            return;
        };
        step.set("retries", u32::try_from(count).unwrap_or(u32::MAX), &field);
        if let Some((millis, field)) = self.interval.filter(|_| interval != DEFAULT_INTERVAL) {
            step.set("retryDelay", duration(millis), &field);
        }
    }
}
