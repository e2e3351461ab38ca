//! Prints figures, and remembers whether any missed its target.

use std::process::ExitCode;

#[derive(Default)]
pub struct Report {
    has_missed: bool,
}

impl Report {
    pub fn note(&self, what: &str, figure: f64, unit: &str) {
        println!("  {what:<58} {figure:>10.2} {unit}");
    }

    pub fn at_most(&mut self, what: &str, figure: f64, unit: &str, target: f64) {
        self.judged(
            what,
            figure,
            unit,
            figure <= target,
            &format!("at most {target}"),
        );
    }

    pub fn at_least(&mut self, what: &str, figure: f64, unit: &str, target: f64) {
        self.judged(
            what,
            figure,
            unit,
            figure >= target,
            &format!("at least {target}"),
        );
    }

    fn judged(&mut self, what: &str, figure: f64, unit: &str, is_met: bool, target: &str) {
        self.has_missed |= !is_met;
        let verdict = if is_met { "met" } else { "MISSED" };
        self.note(what, figure, &format!("{unit:<6} {verdict}: {target}"));
    }

    pub fn exit_code(&self) -> ExitCode {
        ExitCode::from(u8::from(self.has_missed))
    }
}

pub fn percentile(values: &mut [f64], share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * share).ceil() as usize]
}
