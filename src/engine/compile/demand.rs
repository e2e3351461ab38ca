//! Works out what each step must fetch and keep, from the paths that are read of that step.
//!
//! A path such as `login.json.token` names its field. A path that stops short of one, as
//! `pages.results` does, may reach any field that its template goes on to name.

use super::key_set::KeySet;
use super::names::Names;
use super::plan::{Input, Position, Step};
use crate::resolve::{Read, Uses};

pub(super) fn infer(steps: &mut [Option<Step>], names: &Names) {
    // What later steps read of each step's items. An item can be an earlier step's result, so the
    // steps are gone through backwards.
    let mut read_of_items = vec![KeySet::default(); steps.len()];
    for index in (0..steps.len()).rev() {
        let (earlier, rest) = steps.split_at_mut(index);
        let Some(Some(step)) = rest.first_mut() else {
            continue;
        };
        step.demand.asserted = asserted(step).fields_of(step.kind).collect();
        let mut of_items = std::mem::take(&mut read_of_items[index]);
        for (uses, _) in step.uses() {
            let words = KeySet::of([uses]);
            for path in paths_under("item", uses) {
                of_items.add(&reach(path, &words));
            }
        }
        for (uses, position) in step.uses() {
            let mut words = KeySet::of([uses]);
            if position == Position::ForEach {
                words.add(&of_items);
            }
            for read in &uses.reads {
                let (inputs, path) = names
                    .inputs(read, Some((step, index, position)))
                    .unwrap_or_default();
                let reached = reach(path, &words);
                for input in inputs {
                    if let Input::Step(source_index) = input
                        && let Some(Some(source)) = earlier.get_mut(source_index)
                    {
                        note_read(source, path, &reached);
                        note_use(source, read, path, step, position);
                        read_of_items[source_index].add(&reached);
                    }
                }
            }
        }
    }
}

/// A read of the whole `result` can see every field.
fn asserted(step: &Step) -> KeySet {
    let mut fields = KeySet::default();
    for uses in step.assertion_uses() {
        for path in paths_under("result", uses) {
            fields.add(
                &path
                    .get(..1)
                    .map_or_else(KeySet::everything, KeySet::of_path),
            );
        }
    }
    fields
}

fn paths_under<'a>(root: &'a str, uses: &'a Uses) -> impl Iterator<Item = &'a [String]> {
    let split = uses.reads.iter().filter_map(|read| read.path.split_first());
    split.filter_map(move |(first, rest)| (first == root).then_some(rest))
}

/// The keys that a read of `path` may come to. `words` are those of its template.
fn reach(path: &[String], words: &KeySet) -> KeySet {
    let may_hold_results = |key: &String| {
        ["results", "passed", "failed", "up", "down", "item", "value"].contains(&key.as_str())
            || key.parse::<i64>().is_ok()
    };
    match path.last().is_none_or(may_hold_results) {
        true => words.clone(),
        false => KeySet::of_path(path),
    }
}

fn note_read(source: &mut Step, path: &[String], reached: &KeySet) {
    let (kind, demand) = (source.kind, &mut source.demand);
    match path.first().map(String::as_str) {
        None | Some("results") => {
            demand.keeps_results = true;
            demand.kept.extend(reached.fields_of(kind));
        }
        Some(name) => {
            let field = kind.field(name).filter(|field| field.is_on_demand);
            demand.kept.extend(field.map(|field| field.name));
        }
    }
}

/// Adds the demand that follows from where in its step the read stands.
fn note_use(source: &mut Step, read: &Read, path: &[String], reader: &Step, position: Position) {
    let is_condition = matches!(position, Position::When | Position::Assert);
    let names_the_step = read.path != ["steps"];
    match path {
        // A condition over one whole result can see every field, as an assert over `result` can.
        [] if is_condition && names_the_step && source.for_each.is_none() => {
            let all = KeySet::everything();
            source.demand.kept.extend(all.fields_of(source.kind));
        }
        [name] if reader.for_each.is_some() => {
            let list = source.kind.field(name).map(|field| field.name);
            source.demand.iterated.extend(list);
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use crate::action::Demand;
    use crate::engine::compile::canary::tests::compile;

    /// The demand on the first step, which is the `http` check `a`.
    fn demand(own: &str, later: &[&str]) -> Demand {
        let later = (later.iter().zip('b'..))
            .map(|(fields, name)| format!(", {{name: {name}, http: {{url: h}}, {fields}}}"));
        let later: String = later.collect();
        let (plan, faults) = compile(&format!("[{{name: a, http: {{url: h}}, {own}}}{later}]"));
        assert_eq!(faults, []);
        plan.steps[0].demand.clone()
    }

    const ALL: &[&str] = &[
        "body",
        "headerValues",
        "headers",
        "httpVersion",
        "json",
        "redirects",
        "size",
    ];

    #[test]
    fn an_assert_needs_the_fields_that_it_can_see() {
        for (assert, fields) in [
            ("result.status == 200", &[][..]),
            ("result.json.body.headers", &["json"]),
            ("result.url != \"body\"", &[]),
            ("\"error\" not in (result | tojson)", ALL),
            ("result[now]", ALL),
            ("${result.?json.hasValue()}", &["json"]),
        ] {
            let demand = demand(&format!("assert: ['{assert}']"), &[]);
            assert_eq!(Vec::from_iter(demand.asserted), fields, "{assert}");
            assert!(demand.kept.is_empty());
        }
    }

    #[test]
    fn a_step_keeps_what_later_steps_read_of_it_and_no_more() {
        let many = "forEach: [1]";
        let cases: &[(&str, &[&str], &[&str])] = &[
            ("", &["when: a.ok, assert: [result.json.up]"], &[]),
            ("", &["assert: ['a.status == result.json.status']"], &[]),
            ("", &["when: a.json.body"], &["json"]),
            ("", &["when: 'steps[\"a\"].headers.x'"], &["headers"]),
            ("", &["when: '\"x\" in (a | tojson)'"], ALL),
            ("", &["when: 'steps[now].ok'"], &[]),
            (many, &["when: 'a.results | length'"], &[]),
            (many, &["when: 'a.passed | tojson'"], &[]),
            (many, &["when: 'a.results | tojson'"], ALL),
            (many, &["when: '${json.encode(a.results)}'"], ALL),
            (many, &["when: '${\"%s\".format([a.results])}'"], ALL),
            (many, &["when: 'a.results[0].body'"], &["body"]),
            (
                many,
                &["when: 'a.results | selectattr(\"json.x\")'"],
                &["json"],
            ),
            (
                many,
                &["when: '${a.results.all(r, r.body == \"\")}'"],
                &["body"],
            ),
            (
                many,
                &["forEach: a.results, assert: [item.ok, result.json]"],
                &[],
            ),
            (many, &["forEach: a.results, when: item.json.up"], &["json"]),
            (many, &["forEach: a.results, when: 'item | tojson'"], ALL),
            (
                many,
                &["forEach: a.results", "forEach: b.passed, when: item.body"],
                &["body"],
            ),
        ];
        for (own, later, fields) in cases {
            let demand = demand(own, later);
            assert_eq!(Vec::from_iter(demand.kept), *fields, "{later:?}");
            assert!(demand.asserted.is_empty());
        }
    }
}
