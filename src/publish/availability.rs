//! The availability report: its parameters, and its output as JSON, CSV or a table.

use std::collections::BTreeMap;
use std::io::{self, Write};

use jiff::Timestamp;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::history::availability::{AvailabilityQuery, Row};
use crate::history::{DAY, Database, Error, Millis, Period, Source, State, to_timestamp};
use crate::spec::{Duration, Key, parse_time};

/// The unparsed parameters, from a URL's query or from flags.
#[derive(Default)]
pub(crate) struct Parameters {
    pub(crate) from: Option<String>,
    pub(crate) to: Option<String>,
    pub(crate) last: Option<String>,
    pub(crate) by: Option<String>,
    pub(crate) canary: Option<String>,
}

impl Parameters {
    /// An empty value, as a form sends it, counts as absent.
    pub(super) fn of_query(query: &str) -> Result<Parameters, String> {
        let mut parameters = Parameters::default();
        for (name, value) in url::form_urlencoded::parse(query.as_bytes()) {
            let (field, value) = match &*name {
                // The `+` of an offset is seldom escaped, and then reads as a space.
                "from" => (&mut parameters.from, value.trim().replace(' ', "+")),
                "to" => (&mut parameters.to, value.trim().replace(' ', "+")),
                "last" => (&mut parameters.last, value.into()),
                "by" => (&mut parameters.by, value.into()),
                "canary" => (&mut parameters.canary, value.into()),
                _ => {
                    return Err(format!(
                        "unknown parameter {name:?}: there are from, to, last, by and canary"
                    ));
                }
            };
            *field = Some(value).filter(|it| !it.is_empty());
        }
        Ok(parameters)
    }

    pub(crate) fn question(&self, now: Timestamp) -> Result<AvailabilityQuery, String> {
        let time = |name: &str, text: &str| {
            parse_time(text.trim()).map_err(|why| format!("{name}: {why}"))
        };
        let to = self
            .to
            .as_deref()
            .map_or(Ok(now), |text| time("to", text))?;
        let period = match (&self.from, &self.last) {
            (Some(_), Some(_)) => return Err("from and last both give the start: use one".into()),
            (Some(from), None) => Period {
                from: time("from", from)?.as_millisecond(),
                until: to.as_millisecond(),
            },
            (None, Some(last)) => {
                let last: Duration = last.parse().map_err(|why| format!("last: {why}"))?;
                Period::ending_at(to, last.0.as_millis() as Millis)
            }
            (None, None) => Period::ending_at(to, 30 * DAY),
        };
        if period.length() <= 0 {
            return Err(
                "the period must start before it ends: for one whole day, give the next as `to`"
                    .into(),
            );
        }
        let names =
            |list: &String| Vec::from_iter(list.split(',').map(|name| name.trim().to_owned()));
        Ok(AvailabilityQuery {
            period,
            canary: self
                .canary
                .as_ref()
                .map(|name| Key::new("default", "").relative(name.trim())),
            by: self.by.as_ref().map(names),
        })
    }
}

pub(crate) struct Report {
    question: AvailabilityQuery,
    rows: Vec<Row>,
}

impl Report {
    /// It blocks. Without a `source`, the report covers every shard and location.
    pub(crate) fn new(
        database: &Database,
        source: Option<&Source>,
        question: AvailabilityQuery,
    ) -> Result<Report, Error> {
        let rows = database.availability(source, &question)?;
        Ok(Report { question, rows })
    }

    /// The labels in `by` that no target has. A mistyped label gives one row for all targets, which
    /// would look like a valid answer.
    pub(crate) fn unknown_labels(&self) -> impl Iterator<Item = &String> {
        let names = self
            .question
            .by
            .iter()
            .flatten()
            .filter(|_| !self.rows.is_empty());
        names.filter(|name| self.rows.iter().all(|row| label(row, name).is_empty()))
    }

    pub(crate) fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        #[derive(Serialize)]
        struct JsonReport<'a> {
            from: Timestamp,
            to: Timestamp,
            rows: Vec<JsonRow<'a>>,
        }

        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct JsonRow<'a> {
            labels: BTreeMap<&'a str, &'a str>,
            availability: Option<f64>,
            known: f64,
            up_seconds: f64,
            degraded_seconds: f64,
            down_seconds: f64,
            unknown_seconds: f64,
            paused_seconds: f64,
            incidents: usize,
        }

        let rows = self.rows.iter().map(|row| {
            let [
                up_seconds,
                degraded_seconds,
                down_seconds,
                unknown_seconds,
                paused_seconds,
            ] = seconds(row);
            JsonRow {
                labels: row
                    .labels
                    .iter()
                    .map(|(name, value)| (&**name, &**value))
                    .collect(),
                availability: row.tally.availability(),
                known: row.tally.known_share(),
                up_seconds,
                degraded_seconds,
                down_seconds,
                unknown_seconds,
                paused_seconds,
                incidents: row.incidents,
            }
        });
        let Period { from, until } = self.question.period;
        let whole = JsonReport {
            from: to_timestamp(from),
            to: to_timestamp(until),
            rows: rows.collect(),
        };
        super::report::write_json(&whole, out)
    }

    pub(crate) fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let (mut csv, names) = (csv::Writer::from_writer(out), self.label_names());
        let figures = [
            "availability",
            "known",
            "upSeconds",
            "degradedSeconds",
            "downSeconds",
            "unknownSeconds",
            "pausedSeconds",
            "incidents",
        ];
        csv.write_record(names.iter().copied().chain(figures).map(text_cell))?;
        for row in &self.rows {
            let shares = [row.tally.availability(), Some(row.tally.known_share())];
            let numbers = shares
                .into_iter()
                .chain(seconds(row).map(Some))
                .chain([Some(row.incidents as f64)]);
            let labels = names.iter().map(|name| text_cell(label(row, name)));
            csv.write_record(
                labels.chain(numbers.map(|it| it.map(|it| it.to_string()).unwrap_or_default())),
            )?;
        }
        csv.flush()
    }

    pub(crate) fn write_table(&self, out: &mut dyn Write) -> io::Result<()> {
        let Period { from, until } = self.question.period;
        let [from, until] =
            [from, until].map(|time| to_timestamp(time).strftime("%F %T").to_string());
        if self.rows.is_empty() {
            let whose = self
                .question
                .canary
                .as_ref()
                .map(|key| format!(" of the Canary {key}"));
            let whose = whose.unwrap_or_default();
            return writeln!(
                out,
                "No target{whose} has any history from {from} to {until} UTC."
            );
        }
        writeln!(out, "From {from} to {until} UTC\n")?;
        let mut names = self.label_names();
        if self.question.by.is_none() {
            names.retain(|name| {
                ["canary_namespace", "canary", "step", "target", "location"].contains(name)
            });
        }
        let headings = names
            .iter()
            .chain(&["available", "known", "down", "incidents"]);
        let cells = |row: &Row| {
            let down = Duration(std::time::Duration::from_secs(
                (row.tally.of(State::Down).unsigned_abs()).div_ceil(1000),
            ));
            let figures = [
                row.tally.availability().map_or("-".into(), percent),
                percent(row.tally.known_share()),
                if down.0.is_zero() {
                    "-".into()
                } else {
                    down.to_string()
                },
                row.incidents.to_string(),
            ];
            let labels = names.iter().map(|name| {
                Some(label(row, name))
                    .filter(|it| !it.is_empty())
                    .unwrap_or("-")
                    .to_owned()
            });
            Vec::from_iter(labels.chain(figures))
        };
        let headings =
            Vec::from_iter(headings.map(|it| it.trim_start_matches("canary_").to_uppercase()));
        write_columns(
            &Vec::from_iter([headings].into_iter().chain(self.rows.iter().map(cells))),
            out,
        )
    }

    /// In the order in which they first appear.
    fn label_names(&self) -> Vec<&str> {
        let mut names = Vec::from_iter(self.question.by.iter().flatten().map(String::as_str));
        for (name, _) in self.rows.iter().flat_map(|row| &row.labels) {
            if !names.contains(&&**name) {
                names.push(name);
            }
        }
        names
    }
}

fn label<'a>(row: &'a Row, name: &str) -> &'a str {
    row.labels
        .iter()
        .find(|it| it.0 == name)
        .map_or("", |it| &it.1)
}

fn seconds(row: &Row) -> [f64; 5] {
    State::ALL.map(|state| row.tally.of(state) as f64 / 1e3)
}

pub(super) fn percent(share: f64) -> String {
    percent_with(share, 3)
}

/// Rounds down to at most `decimals` places, so that a period with an outage never reads 100%.
pub(super) fn percent_with(share: f64, decimals: u32) -> String {
    let scale = f64::from(10_u32.pow(decimals));
    // The slack keeps a share such as 0.29, which a float cannot hold, from losing its last digit.
    let steps = (share * (100.0 * scale) + 1e-7).floor();
    match steps == 0.0 && share > 0.0 {
        true => format!("<{}%", 1.0 / scale),
        false => format!("{}%", steps / scale),
    }
}

/// A spreadsheet would evaluate a cell that starts like a formula. An apostrophe makes it text.
fn text_cell(text: &str) -> String {
    match text.trim_start().starts_with(['=', '+', '-', '@']) {
        true => format!("'{text}"),
        false => text.to_owned(),
    }
}

fn write_columns(lines: &[Vec<String>], out: &mut dyn Write) -> io::Result<()> {
    let count = lines.first().map_or(0, Vec::len);
    let widths = Vec::from_iter(
        (0..count).map(|column| lines.iter().map(|it| it[column].width()).max().unwrap_or(0)),
    );
    for line in lines {
        let padded = line
            .iter()
            .zip(&widths)
            .map(|(cell, width)| cell.clone() + &" ".repeat(width + 2 - cell.width()));
        writeln!(out, "{}", padded.collect::<String>().trim_end())?;
    }
    Ok(())
}
