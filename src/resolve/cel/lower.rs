//! Lowers the `cel` crate's syntax tree to ours, and records its reads and its errors.

use std::ops::Range;

use ::cel::IdedExpr;
use ::cel::common::ast::{
    CallExpr, EntryExpr, Expr, IdedEntryExpr, LiteralValue, SelectExpr, SourceInfo, operators,
};

use super::analysis::LiteralPath;
use super::library::{self, Callee};
use super::parse::parse;
use super::tokens::Tokens;
use super::{Access, Datum, Element, Macro, Node, NodeKind, datum, functions};
use crate::diagnostic::suggestion;
use crate::resolve::error::CompileError;
use crate::resolve::meter::{MAX_VALUE_DEPTH, Meter};
use crate::resolve::pattern;
use crate::resolve::uses::{Collector, LOOKUP_CANARY};
use crate::value::Value;

const MACROS: [(&str, Macro); 8] = [
    ("all", Macro::All),
    ("exists", Macro::Exists),
    ("exists_one", Macro::ExistsOne),
    ("existsOne", Macro::ExistsOne),
    ("filter", Macro::Filter),
    ("map", Macro::Map),
    ("optMap", Macro::OptMap),
    ("optFlatMap", Macro::OptFlatMap),
];

pub(in crate::resolve) fn compile(
    source: &str,
    collector: &mut Collector<'_>,
) -> Result<Node, CompileError> {
    let tokens = Tokens::read(source)?;
    let (tree, source_info) = parse(source)?;
    let mut lowering = Lowering {
        source,
        asks_for_types: tokens.has_call_of("type", source),
        tokens,
        source_info,
        locals: Vec::new(),
        collector,
    };
    let root = lowering.lower_and_record(&tree);
    if root.nesting() > MAX_VALUE_DEPTH {
        let message =
            format!("it can build a value nested deeper than the limit of {MAX_VALUE_DEPTH}");
        return Err(CompileError::new(0, message));
    }
    Ok(root)
}

struct Lowering<'a, 'n> {
    source: &'a str,
    tokens: Tokens,
    source_info: SourceInfo,
    /// Whether the expression calls `type`. Only then are `int`, `list` and the like names of
    /// types.
    asks_for_types: bool,
    /// The variables of the enclosing macros, outermost first.
    locals: Vec<String>,
    collector: &'a mut Collector<'n>,
}

impl Lowering<'_, '_> {
    /// Lowers an expression that is not the parent in a longer path, and records the path that it
    /// reads.
    fn lower_and_record(&mut self, expression: &IdedExpr) -> Node {
        let node = self.node(expression);
        if let Some(path) = LiteralPath::of(&node)
            && path.keys.first().is_some_and(|name| name != LOOKUP_CANARY)
        {
            self.collector
                .record_read(path.keys, path.guarded, path.offset);
        }
        node
    }

    fn boxed(&mut self, expression: &IdedExpr) -> Box<Node> {
        Box::new(self.lower_and_record(expression))
    }

    fn node(&mut self, expression: &IdedExpr) -> Node {
        let (start, stop) = self
            .source_info
            .offset_for(expression.id)
            .unwrap_or_default();
        let at = start as usize;
        let mut span =
            self.tokens.around(at, 0, 0).start..self.tokens.around(stop as usize, 0, 0).end;
        let kind = match &expression.expr {
            Expr::Literal(literal) => self.literal(literal),
            Expr::Ident(name) => self.name(name, &span),
            Expr::Select(select) if let Some(name) = time_type(select) => {
                span = self.tokens.around(at, 3, 1);
                NodeKind::Constant(Datum::Type(name))
            }
            Expr::Select(select) => {
                span = self.tokens.around(at, 0, 1);
                self.collector.record_word(&select.field);
                let key = constant(select.field.as_str().into(), &span);
                NodeKind::Get(
                    Access::Required,
                    Box::new([self.node(&select.operand), key]),
                )
            }
            Expr::List(list) => {
                let elements = list.elements.iter().enumerate();
                NodeKind::List(
                    elements
                        .map(|(index, value)| {
                            self.element(value, list.optional_indices.contains(&index))
                        })
                        .collect(),
                )
            }
            Expr::Map(map) => NodeKind::Map(
                map.entries
                    .iter()
                    .filter_map(|entry| self.entry(entry))
                    .collect(),
            ),
            Expr::Call(call) => self.call(call, at, &mut span),
            _ => self.refuse(
                at,
                "there are no message types: write a map, as in {\"key\": 1}",
            ),
        };
        kind.visit_parts(&mut |part| {
            span = span.start.min(part.span.start)..span.end.max(part.span.end)
        });
        let span = self.tokens.balanced(span);
        self.note_comparison(&kind);
        Node { kind, span }
    }

    fn note_comparison(&mut self, kind: &NodeKind) {
        let NodeKind::Call(callee, operands) = kind else {
            return;
        };
        let (read, literals) = match (callee.name.as_str(), operands.as_slice()) {
            (operators::EQUALS | operators::NOT_EQUALS, [left, right]) => match left.literal() {
                Some(literal) => (right, Some(vec![literal])),
                None => (left, right.literal().map(|literal| vec![literal])),
            },
            (operators::IN, [left, list]) => (left, list.literals()),
            _ => return,
        };
        if let Some((path, literals)) = LiteralPath::of(read).filter(|it| it.is_whole).zip(literals)
        {
            self.collector.record_comparison(path.offset, literals);
        }
    }

    fn literal(&mut self, literal: &LiteralValue) -> NodeKind {
        if let LiteralValue::String(text) = literal {
            self.collector.record_word(text.inner());
        }
        let value = ::cel::Value::try_from(literal.to_val().as_ref());
        NodeKind::Constant(value.map_or(Value::Null.into(), Datum::from))
    }

    fn name(&mut self, name: &str, span: &Range<usize>) -> NodeKind {
        if let Some(depth) = self.locals.iter().rposition(|local| local == name) {
            return NodeKind::Local(depth);
        }
        // A step may be called `list`, and an object may have a `type`.
        let next = self.tokens.following(span.start, self.source);
        let may_be_type = self.asks_for_types && !next.starts_with(['.', '[']);
        match datum::TYPES
            .into_iter()
            .find(|known| may_be_type && *known == name)
        {
            Some(name) => NodeKind::Constant(Datum::Type(name)),
            None if name == LOOKUP_CANARY => self.canary(&[], span),
            None => NodeKind::Name(name.trim_start_matches('.').to_owned()),
        }
    }

    fn element(&mut self, value: &IdedExpr, is_optional: bool) -> Element {
        let value = self.lower_and_record(value);
        Element { value, is_optional }
    }

    fn entry(&mut self, entry: &IdedEntryExpr) -> Option<(Node, Element)> {
        let EntryExpr::MapEntry(entry) = &entry.expr else {
            return None;
        };
        Some((
            self.lower_and_record(&entry.key),
            self.element(&entry.value, entry.optional),
        ))
    }

    /// `at` is the offset of the operator, or of the bracket after a function's name.
    fn call(&mut self, call: &CallExpr, at: usize, span: &mut Range<usize>) -> NodeKind {
        let name = call.func_name.as_str();
        match (name, call.args.as_slice()) {
            (operators::LOGICAL_NOT, [inner]) => NodeKind::Not(self.boxed(inner)),
            (operators::LOGICAL_AND | operators::LOGICAL_OR, [left, right]) => NodeKind::Logic(
                name == operators::LOGICAL_OR,
                Box::new([left, right].map(|side| self.lower_and_record(side))),
            ),
            (operators::CONDITIONAL, [condition, yes, no]) => NodeKind::If(Box::new(
                [condition, yes, no].map(|part| self.lower_and_record(part)),
            )),
            (operators::INDEX, [parent, key]) => NodeKind::Get(
                Access::Required,
                Box::new([self.node(parent), self.lower_and_record(key)]),
            ),
            (operators::OPT_INDEX | operators::OPT_SELECT, [parent, key]) => {
                *span = self.tokens.around(at, 0, 1);
                NodeKind::Get(
                    Access::Optional,
                    Box::new([self.node(parent), self.lower_and_record(key)]),
                )
            }
            _ if library::is_operator(name) => self.function(name, None, &call.args),
            _ => {
                *span = self.tokens.around(at, 1, 0);
                self.named_call(call, span)
            }
        }
    }

    fn named_call(&mut self, call: &CallExpr, span: &mut Range<usize>) -> NodeKind {
        let (name, receiver) = (call.func_name.as_str(), call.target.as_deref());
        if let Some(Expr::Ident(group)) = receiver.map(|receiver| &receiver.expr)
            && let qualified = format!("{group}.{name}")
            && library::names(false).any(|known| known == qualified)
        {
            span.start = self.tokens.around(span.start, 2, 0).start;
            return self.function(&qualified, None, &call.args);
        }
        let kind = MACROS.iter().find(|(known, _)| *known == name);
        match (name, receiver, kind) {
            ("has", None, _) => self.has(&call.args, span),
            (LOOKUP_CANARY, None, _) => self.canary(&call.args, span),
            (_, Some(range), Some((_, kind))) => self.comprehension(*kind, range, &call.args, span),
            _ => {
                self.check_name(name, receiver.is_some(), span.start);
                self.function(name, receiver, &call.args)
            }
        }
    }

    fn check_name(&mut self, name: &str, is_method: bool, at: usize) {
        if library::names(is_method).any(|known| known == name) {
            return;
        }
        let macros = MACROS.iter().map(|(name, _)| *name);
        let hint = if library::names(!is_method).any(|known| known == name) {
            let usage = if is_method {
                format!("{name}(x)")
            } else {
                format!("x.{name}()")
            };
            format!(": write {usage}")
        } else {
            suggestion(name, library::names(is_method).chain(macros))
        };
        self.refuse(at, format!("unknown function {name:?}{hint}"));
    }

    fn has(&mut self, arguments: &[IdedExpr], span: &Range<usize>) -> NodeKind {
        if let [field] = arguments
            && let NodeKind::Get(_, pair) = self.node(field).kind
        {
            return NodeKind::Get(Access::Presence, pair);
        }
        self.refuse(span.start, "has() takes one field, as in has(item.url)")
    }

    fn canary(&mut self, arguments: &[IdedExpr], span: &Range<usize>) -> NodeKind {
        let name = match arguments {
            [
                IdedExpr {
                    expr: Expr::Literal(LiteralValue::String(name)),
                    ..
                },
            ] => Some(name.inner()),
            _ => None,
        };
        self.collector.record_canary(name, span.start);
        let canaries = Node {
            kind: NodeKind::Name(LOOKUP_CANARY.to_owned()),
            span: self.tokens.around(span.start, 0, 0),
        };
        NodeKind::Get(
            Access::Required,
            Box::new([canaries, constant(name.into(), span)]),
        )
    }

    fn comprehension(
        &mut self,
        kind: Macro,
        range: &IdedExpr,
        arguments: &[IdedExpr],
        span: &Range<usize>,
    ) -> NodeKind {
        let range = self.boxed(range);
        let (variable, condition, body) = match arguments {
            [variable, body] => (&variable.expr, None, body),
            [variable, condition, body] if kind == Macro::Map => {
                (&variable.expr, Some(condition), body)
            }
            _ => return self.refuse_macro(span),
        };
        let Expr::Ident(variable) = variable else {
            return self.refuse_macro(span);
        };
        self.locals.push(variable.clone());
        let (condition, body) = (
            condition.map(|condition| self.boxed(condition)),
            self.boxed(body),
        );
        self.locals.pop();
        let test = match kind {
            Macro::Filter | Macro::Exists | Macro::ExistsOne => Some(&body),
            _ => condition.as_ref(),
        };
        if let Some(list) = LiteralPath::of(&range).filter(|path| path.is_whole)
            && let Some(names) = test.and_then(|test| test.allowed_names(self.locals.len()))
        {
            self.collector.record_name_filter(list.offset, names);
        }
        NodeKind::Macro(kind, range, condition, body)
    }

    fn refuse_macro(&mut self, span: &Range<usize>) -> NodeKind {
        self.refuse(
            span.start,
            "this takes a variable and an expression, as in list.all(x, x > 0)",
        )
    }

    fn function(
        &mut self,
        name: &str,
        receiver: Option<&IdedExpr>,
        arguments: &[IdedExpr],
    ) -> NodeKind {
        let operands: Vec<Node> = receiver
            .into_iter()
            .chain(arguments)
            .map(|operand| self.lower_and_record(operand))
            .collect();
        let callee = Callee::new(name, receiver.is_some(), operands.len());
        // In CEL, `string` takes no map.
        if name != "string" {
            self.collector.record_filter(name);
        }
        if let Some(Node {
            kind: NodeKind::Constant(literal),
            span,
        }) = operands.last()
        {
            let fault = match (name, literal.as_text()) {
                ("matches", Some(pattern)) => pattern::literal_error(pattern, pattern::Syntax::Re2),
                ("duration" | "timestamp", Some(_)) => {
                    let outcome = functions::call(
                        &callee,
                        std::slice::from_ref(literal),
                        &mut Meter::quick(),
                    );
                    outcome.err().map(|error| error.to_string())
                }
                _ => None,
            };
            if let Some(message) = fault {
                return self.refuse(span.start, message);
            }
        }
        NodeKind::Call(callee, operands)
    }

    fn refuse(&mut self, offset: usize, message: impl Into<String>) -> NodeKind {
        self.collector.error(CompileError::new(offset, message));
        NodeKind::Constant(Value::Null.into())
    }
}

/// Recognizes the two types whose names have dots in them.
fn time_type(select: &SelectExpr) -> Option<&'static str> {
    let Expr::Select(package) = &select.operand.expr else {
        return None;
    };
    match (&package.operand.expr, &*package.field, &*select.field) {
        (Expr::Ident(root), "protobuf", "Timestamp") if root == "google" => Some(datum::TIMESTAMP),
        (Expr::Ident(root), "protobuf", "Duration") if root == "google" => Some(datum::DURATION),
        _ => None,
    }
}

fn constant(value: Value, span: &Range<usize>) -> Node {
    Node {
        kind: NodeKind::Constant(value.into()),
        span: span.clone(),
    }
}
