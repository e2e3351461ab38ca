//! The `kubernetes` check: one lookup, judged by its asserts, so that it has one verdict.

use super::check::Check;
use super::patterns;
use super::test_expr::{self, CheckKind};
use super::text::Syntax;
use crate::diagnostic::{Diagnostics, Path};
use crate::load::translate::reader::Field;
use crate::resolve::{Expression, Scope};
use crate::value::{Map, Value};

const NAME: &str = "r.metadata.name";
const NAMESPACE: &str = "r.metadata.namespace";

pub(super) fn translate(check: &mut Check<'_, '_>) {
    let kind = check.fields.required("kind");
    check.copy_field(&kind, "kubernetesResource.kind", Syntax::Plain);
    check.copy("apiVersion", "kubernetesResource.apiVersion", Syntax::Plain);
    let ignore = check.fields.get("ignore");
    let conditions = [namespaces(check), resource(check), ignored(&ignore)];
    let filter = Vec::from_iter(conditions.into_iter().flatten()).join(" && ");
    let objects = match filter.as_str() {
        "" => "result.resources".to_owned(),
        _ => format!("result.resources.filter(r, {filter})"),
    };
    let has_test = test_expr::is_given(check);
    if !filter.is_empty() && !has_test {
        check.assert(
            &format!("${{result.resources.exists(r, {filter})}}"),
            &ignore,
        );
    }
    health(check, &objects);
    let assert = test_expr::translate(check, CheckKind::Objects(&objects));
    if assert.is_some_and(|assert| may_hold_for_nothing(&assert)) {
        let test = check.fields.get("test");
        check.step.set("kubernetesResource.allowEmpty", true, &test);
        test.warn("this test can pass when no object is found: add size(results) > 0 to fail then");
    }
}

/// Sets the namespaces of the lookup. Like `resource` and `ignored`, it returns a condition on an
/// object `r` for whatever the lookup cannot express.
fn namespaces(check: &mut Check<'_, '_>) -> Option<String> {
    let selector = check.fields.get("namespaceSelector").fields();
    let labels = selector.get("labelSelector");
    check.copy_field(
        &labels,
        "kubernetesResource.namespaceSelector",
        Syntax::WithItem,
    );
    let name = selector.get("name");
    let text = check.text(&name, Syntax::WithItem)?;
    let is_pattern = patterns::is_list(&text);
    if !is_pattern || !labels.is_set() {
        let namespace = if is_pattern { "*" } else { &text };
        check
            .step
            .set("kubernetesResource.namespace", namespace, &name);
    }
    is_pattern.then(|| by_patterns(NAMESPACE, &text, &name))?
}

fn resource(check: &mut Check<'_, '_>) -> Option<String> {
    let selector = check.fields.get("resource").fields();
    for name in ["labelSelector", "fieldSelector"] {
        let path = format!("kubernetesResource.{name}");
        check.copy_field(&selector.get(name), &path, Syntax::WithItem);
    }
    let name = selector.get("name");
    let text = check.text(&name, Syntax::WithItem)?;
    if patterns::is_list(&text) {
        return by_patterns(NAME, &text, &name);
    }
    check.step.set("kubernetesResource.name", text, &name);
    None
}

fn by_patterns(subject: &str, list: &str, from: &Field<'_>) -> Option<String> {
    if crate::resolve::is_template(list) {
        from.refuse(" with both a template and a pattern");
    }
    patterns::condition(subject, list)
}

fn ignored(ignore: &Field<'_>) -> Option<String> {
    let expression = |item: &Field<'_>| {
        let translated = patterns::glob(&item.text()?);
        translated.map_err(|why| item.error(why)).ok()
    };
    let expressions = Vec::from_iter(ignore.items().iter().filter_map(expression));
    patterns::matches(NAME, &expressions).map(|matches| format!("!{matches}"))
}

fn health(check: &mut Check<'_, '_>, objects: &str) {
    let [healthy, ready] = ["healthy", "ready"].map(|name| check.fields.get(name));
    let asked = match (healthy.flag(), ready.flag()) {
        (true, _) => healthy,
        (false, true) => {
            ready.warn(test_expr::READY_IS_HEALTHY);
            ready
        }
        (false, false) => return,
    };
    check.assert(&format!("${{k8s.unhealthy({objects}) == []}}"), &asked);
}

/// An assert that is false for no objects needs no `allowEmpty`: the lookup fails either way.
fn may_hold_for_nothing(assert: &str) -> bool {
    let mut faults = Diagnostics::default();
    let expression = Expression::compile(&assert.into(), &Path::default(), &mut faults);
    let nothing = Value::map([("resources", Vec::new().into())]);
    let scope = Scope::new(Map::from_iter([("result", nothing)]));
    let reads = &expression.uses().reads;
    let reads_more = (reads.iter()).any(|read| read.path.first().is_some_and(|it| it != "result"));
    !faults.has_errors() && expression.holds(&scope).unwrap_or(reads_more)
}
