//! Runs the `cel` crate's parser, and rewords its errors.

use std::thread;

use ::cel::common::ast::SourceInfo;
use ::cel::{Env, IdedExpr, ParseErrors};

use crate::resolve::data::truncated;
use crate::resolve::error::CompileError;
use crate::resolve::meter::MAX_OPERATORS;

/// An expression that is within the limits can take the parser past a runtime thread's 2 MiB.
const STACK: usize = 64 << 20;

pub(super) fn parse(source: &str) -> Result<(IdedExpr, SourceInfo), CompileError> {
    let run = || {
        // An empty environment has no macros, so they stay as the calls that were written.
        let parser = Env::default()
            .parser()
            .enable_ident_escape_syntax(true)
            .max_recursion_depth(2 * MAX_OPERATORS as u16);
        parser
            .parse_with_source_info(source)
            .map_err(|errors| syntax_error(&errors, source))
    };
    thread::scope(|scope| {
        let parser = thread::Builder::new()
            .stack_size(STACK)
            .spawn_scoped(scope, run);
        let parser = parser.map_err(|error| {
            CompileError::new(0, format!("cannot start the CEL parser: {error}"))
        })?;
        parser
            .join()
            .unwrap_or_else(|_| Err(CompileError::new(0, "invalid CEL")))
    })
}

fn syntax_error(errors: &ParseErrors, source: &str) -> CompileError {
    let first = errors.errors.first();
    let (line, column) = first.map_or((1, 1), |error| error.pos);
    let before = |count: isize| usize::try_from(count - 1).unwrap_or(0);
    let line_start: usize = source
        .split_inclusive('\n')
        .take(before(line))
        .map(str::len)
        .sum();
    let columns: usize = source[line_start..]
        .chars()
        .take(before(column))
        .map(char::len_utf8)
        .sum();
    let detail = first.map_or("", |error| error.msg.trim_start_matches("Syntax error: "));
    // The parser gives its error only as text, which ends with every token of the grammar.
    // `tests/cel.rs` pins this rewording.
    let detail = detail.split(" expecting {").next().unwrap_or(detail);
    let detail = detail
        .replace("mismatched input", "unexpected")
        .replace("'<EOF>'", "end");
    CompileError::new(
        line_start + columns,
        format!("invalid CEL: {}", truncated(&detail)),
    )
}
