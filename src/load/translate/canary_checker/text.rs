//! Text fields: Go templates that only read a path become `$( … )`, and the rest stays text.

use super::scope::Scope;
use crate::diagnostic::Anchor;
use crate::load::translate::names::member;
use crate::load::translate::reader::Field;
use crate::load::translate::text::push_escaped;
use crate::resolve::escape_text;

/// Whether `{{ … }}` and `$( … )` in a field are templates.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Syntax {
    Plain,
    Go,
    /// They are templates only in a check that has an item. canary-checker itself takes the field
    /// literally.
    WithItem,
    /// They are templates only where they read a known variable, because canary-checker's versions
    /// differ on headers.
    WhereKnown,
}

/// A span of text that looks like a template.
struct Template<'t> {
    start: usize,
    end: usize,
    inside: &'t str,
}

pub(super) fn translate(
    text: &str,
    from: &Field<'_>,
    syntax: Syntax,
    scope: &mut Scope<'_, '_>,
) -> String {
    if syntax == Syntax::Plain || (syntax == Syntax::WithItem && !scope.has_item) {
        return escape_text(text);
    }
    let (mut translated, mut done) = (String::new(), 0);
    for template in templates(text) {
        match expression(template.inside, scope) {
            Ok(expression) => {
                let mut before = &text[done..template.start];
                if template.inside.starts_with("- ") {
                    before = before.trim_end();
                }
                push_escaped(&mut translated, before, true);
                translated += &format!("$({expression})");
                done = match template.inside.ends_with(" -") {
                    true => text.len() - text[template.end..].trim_start().len(),
                    false => template.end,
                };
            }
            Err(why) if syntax == Syntax::WhereKnown => {
                if template.inside.trim_start().starts_with('.') {
                    from.warn(format!("a template here is sent as text: {why}"));
                }
            }
            Err(why) => {
                let message = format!("a template in {:?} has no translation: {why}", from.name());
                from.error_at(Anchor::Offset(template.start), message);
            }
        }
    }
    push_escaped(&mut translated, &text[done..], false);
    translated
}

pub(super) fn without_templates(text: &str) -> String {
    let (mut rest, mut done) = (String::new(), 0);
    for template in templates(text) {
        rest += &text[done..template.start];
        rest.push(' ');
        done = template.end;
    }
    rest + &text[done..]
}

/// Finds the templates in a text. An unclosed one extends to the end of the text.
fn templates(text: &str) -> impl Iterator<Item = Template<'_>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let mut pairs = text.as_bytes()[end..].windows(2);
        let start = end + pairs.position(|pair| pair == b"{{" || pair == b"$(")?;
        let close = if text[start..].starts_with('$') {
            ")"
        } else {
            "}}"
        };
        let inside;
        (inside, end) = match text[start + 2..].split_once(close) {
            Some((inside, after)) => (inside, text.len() - after.len()),
            None => ("", text.len()),
        };
        Some(Template { start, end, inside })
    })
}

fn expression(inside: &str, scope: &mut Scope<'_, '_>) -> Result<String, String> {
    let inside = inside.strip_prefix("- ").unwrap_or(inside);
    let inside = inside.strip_suffix(" -").unwrap_or(inside);
    let is_key = |key: &&str| {
        let is_allowed = |letter: char| letter.is_alphanumeric() || "-_".contains(letter);
        !key.is_empty() && key.chars().all(is_allowed)
    };
    let keys = (inside.trim().strip_prefix('.'))
        .map(|path| Vec::from_iter(path.split('.')))
        .filter(|keys| keys.iter().all(is_key))
        .ok_or("only a plain path is translated, such as {{.canary.name}}")?;
    let (mut expression, used) = scope.resolve(&keys)?;
    for key in &keys[used..] {
        expression += &match key.parse::<u32>() {
            Ok(index) => format!("[{index}]"),
            Err(_) => member("", key),
        };
    }
    Ok(expression)
}
