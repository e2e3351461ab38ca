//! Lowers minijinja's syntax tree to ours, and records its reads and its errors.

use std::ops::Range;

use minijinja::machinery::ast::{self, BinOpKind, CallArg, CompareOpKind, Expr, UnaryOpKind};
use minijinja::machinery::parse_expr;

use super::analysis::{comparison, literal_path, literal_text};
use super::{Node, NodeKind, Operands, Operation, bridge, filters, tokens};
use crate::diagnostic::suggestion;
use crate::resolve::error::CompileError;
use crate::resolve::meter::Meter;
use crate::resolve::uses::{Collector, LOOKUP_CANARY};
use crate::resolve::{Scope, pattern};
use crate::value::{Map, Value};

pub(in crate::resolve) fn compile(
    source: &str,
    collector: &mut Collector<'_>,
) -> Result<Node, CompileError> {
    let prepared = tokens::prepare(source)?;
    let tree =
        parse_expr(&prepared.source).map_err(|error| tokens::syntax_error(&error, source))?;
    let mut lowering = Lowering {
        source,
        parentheses: &prepared.parentheses,
        known_faults: collector.diagnostics.0.len(),
        collector,
    };
    Ok(lowering.lower_and_record(&tree, false))
}

struct Lowering<'a, 'n> {
    source: &'a str,
    parentheses: &'a [Range<usize>],
    /// How many diagnostics there were before this expression.
    known_faults: usize,
    collector: &'a mut Collector<'n>,
}

impl Lowering<'_, '_> {
    /// Lowers an expression that is not the parent in a longer path, and records the path that it
    /// reads.
    fn lower_and_record(&mut self, expression: &Expr<'_>, guarded: bool) -> Node {
        let node = self.node(expression, guarded);
        if let Some((path, root, _)) = literal_path(&node)
            && path.first().is_some_and(|name| name != LOOKUP_CANARY)
        {
            self.collector.record_read(path, guarded, root.span.start);
        }
        node
    }

    fn operand(&mut self, expression: &Expr<'_>) -> Node {
        self.lower_and_record(expression, false)
    }

    fn node(&mut self, expression: &Expr<'_>, guarded: bool) -> Node {
        let span = self.span(expression);
        let kind = self.kind(expression, guarded, &span);
        if let Some((read, literals)) = comparison(&kind)
            && let Some((_, root, true)) = literal_path(read)
        {
            self.collector.record_comparison(root.span.start, literals);
        }
        self.folded(Node {
            kind,
            span,
            guarded,
            is_tested: false,
        })
    }

    fn kind(&mut self, expression: &Expr<'_>, guarded: bool, span: &Range<usize>) -> NodeKind {
        let at = expression.span().start_offset as usize;
        match expression {
            Expr::Var(variable) if variable.id == "null" => NodeKind::Constant(Value::Null),
            Expr::Var(variable) if variable.id == LOOKUP_CANARY => self.canary(&[], span),
            Expr::Var(variable) => NodeKind::Name(variable.id.to_owned()),
            Expr::Const(constant) => self.constant(&constant.value, at),
            Expr::GetAttr(get) => {
                self.collector.record_word(get.name);
                let key = constant(get.name.into(), span);
                NodeKind::Get(Box::new([self.node(&get.expr, guarded), key]))
            }
            Expr::GetItem(get) => {
                let parent = self.node(&get.expr, guarded);
                NodeKind::Get(Box::new([parent, self.operand(&get.subscript_expr)]))
            }
            Expr::Slice(slice) => self.slice(slice, guarded, span),
            Expr::UnaryOp(unary) => match unary.op {
                UnaryOpKind::Not => NodeKind::Not(Box::new(self.operand(&unary.expr))),
                UnaryOpKind::Neg => self.apply(Operation::Operator("-a"), [&unary.expr]),
            },
            Expr::BinOp(binary) => self.binary(binary),
            Expr::Compare(chain) => self.chain(chain),
            Expr::IfExpr(choice) => self.choice(choice, guarded, span),
            Expr::Filter(filter) => self.filter(filter, guarded, at),
            Expr::Test(test) => self.test(test, at),
            Expr::Call(call) => self.call(call, span),
            Expr::List(list) => self.apply(Operation::List, &list.items),
            Expr::Tuple(tuple) => self.apply(Operation::List, &tuple.items),
            Expr::Map(map) => {
                let pairs = map.keys.iter().zip(&map.values);
                self.apply(Operation::Map, pairs.flat_map(<[_; 2]>::from))
            }
        }
    }

    fn constant(&mut self, value: &minijinja::Value, at: usize) -> NodeKind {
        if let Some(text) = value.as_str() {
            self.collector.record_word(text);
        }
        match bridge::scalar(value) {
            Ok(value) => NodeKind::Constant(value),
            Err(error) => self.refuse(at, error.to_string()),
        }
    }

    fn apply<'e>(
        &mut self,
        operation: Operation,
        operands: impl IntoIterator<Item = &'e Expr<'e>>,
    ) -> NodeKind {
        let operands: Vec<Node> = operands
            .into_iter()
            .map(|operand| self.operand(operand))
            .collect();
        NodeKind::Apply(operation, operands.into())
    }

    fn slice(&mut self, slice: &ast::Slice<'_>, guarded: bool, span: &Range<usize>) -> NodeKind {
        let mut operands = vec![self.lower_and_record(&slice.expr, guarded)];
        for bound in [&slice.start, &slice.stop, &slice.step] {
            operands.push(match bound {
                Some(bound) => self.operand(bound),
                None => constant(Value::Null, span),
            });
        }
        NodeKind::Apply(Operation::Operator(bridge::SLICE), operands.into())
    }

    fn binary(&mut self, binary: &ast::BinOp<'_>) -> NodeKind {
        let (left, right) = (self.operand(&binary.left), self.operand(&binary.right));
        let compare = |left, test, right| NodeKind::Compare(Box::new(left), vec![(test, right)]);
        let operation = match binary.op {
            BinOpKind::ScAnd => return NodeKind::And(Box::new([left, right])),
            BinOpKind::ScOr => return NodeKind::Or(Box::new([left, right])),
            BinOpKind::Eq => return compare(left, "==", right),
            BinOpKind::Ne => return compare(left, "!=", right),
            BinOpKind::Lt => return compare(left, "<", right),
            BinOpKind::Lte => return compare(left, "<=", right),
            BinOpKind::Gt => return compare(left, ">", right),
            BinOpKind::Gte => return compare(left, ">=", right),
            BinOpKind::In => return compare(left, "in", right),
            BinOpKind::Concat => Operation::Concatenate,
            BinOpKind::Add => Operation::Operator("a + b"),
            BinOpKind::Sub => Operation::Operator("a - b"),
            BinOpKind::Mul => Operation::Operator("a * b"),
            BinOpKind::Div => Operation::Operator("a / b"),
            BinOpKind::FloorDiv => Operation::Operator("a // b"),
            BinOpKind::Rem => Operation::Operator("a % b"),
            BinOpKind::Pow => Operation::Operator("a ** b"),
        };
        NodeKind::Apply(operation, vec![left, right].into())
    }

    fn chain(&mut self, chain: &ast::Compare<'_>) -> NodeKind {
        let first = Box::new(self.operand(&chain.expr));
        let links = chain.ops.iter().map(|link| {
            let test = match link.op {
                CompareOpKind::Eq => "==",
                CompareOpKind::Ne => "!=",
                CompareOpKind::Lt => "<",
                CompareOpKind::Lte => "<=",
                CompareOpKind::Gt => ">",
                CompareOpKind::Gte => ">=",
                CompareOpKind::In => "in",
                CompareOpKind::NotIn => "not in",
            };
            (test, self.operand(&link.expr))
        });
        NodeKind::Compare(first, links.collect())
    }

    fn choice(&mut self, choice: &ast::IfExpr<'_>, guarded: bool, span: &Range<usize>) -> NodeKind {
        let (yes, condition) = (
            self.lower_and_record(&choice.true_expr, guarded),
            self.operand(&choice.test_expr),
        );
        match &choice.false_expr {
            Some(no) => NodeKind::If(Box::new([
                condition,
                yes,
                self.lower_and_record(no, guarded),
            ])),
            None => self.refuse(span.start, "this `if` needs an `else`, such as `else \"\"`"),
        }
    }

    fn filter(&mut self, filter: &ast::Filter<'_>, guarded: bool, at: usize) -> NodeKind {
        let guarded = guarded || filters::is_default(filter.name);
        let subject = filter
            .expr
            .as_ref()
            .map(|subject| self.lower_and_record(subject, guarded));
        let operands = self.arguments(subject, &filter.args);
        self.check_name("filter", filter.name, filters::FILTERS, at);
        self.collector.record_filter(filter.name);
        if let ("map", Some(NodeKind::Constant(Value::Text(inner)))) =
            (filter.name, operands.positional.get(1).map(|it| &it.kind))
        {
            self.collector.record_filter(inner);
        }
        self.check_literals(
            filter.name,
            operands.positional.get(1..).unwrap_or_default(),
        );
        if let ("selectattr", [list, key, test, name]) = (filter.name, &operands.positional[..])
            && let Some((_, root, true)) = literal_path(list)
            && let [Some("name"), Some("==" | "eq" | "equalto"), Some(name)] =
                [key, test, name].map(literal_text)
        {
            self.collector
                .record_name_filter(root.span.start, vec![name.to_owned()]);
        }
        NodeKind::Apply(Operation::Filter(filter.name.to_owned()), operands)
    }

    fn test(&mut self, test: &ast::Test<'_>, at: usize) -> NodeKind {
        let is_tested = filters::is_presence_test(test.name);
        let subject = Node {
            is_tested,
            ..self.lower_and_record(&test.expr, is_tested)
        };
        let operands = self.arguments(Some(subject), &test.args);
        self.check_name("test", test.name, filters::TESTS, at);
        self.check_literals(test.name, operands.positional.get(1..).unwrap_or_default());
        NodeKind::Apply(Operation::Test(test.name.to_owned()), operands)
    }

    fn call(&mut self, call: &ast::Call<'_>, span: &Range<usize>) -> NodeKind {
        match &call.expr {
            Expr::Var(function) if function.id == LOOKUP_CANARY => self.canary(&call.args, span),
            Expr::Var(function) => {
                self.check_name(
                    "function",
                    function.id,
                    "range dict lookupCanary",
                    span.start,
                );
                NodeKind::Apply(
                    Operation::Function(function.id.to_owned()),
                    self.arguments(None, &call.args),
                )
            }
            Expr::GetAttr(method) => {
                let at = method.span().end_offset as usize - method.name.len();
                let remedy = "use a filter or a test, as in `name | upper`, or CEL in ${ }";
                self.refuse(
                    at,
                    format!("there is no method {:?}: {remedy}", method.name),
                )
            }
            _ => self.refuse(span.start, "only a function can be called"),
        }
    }

    fn canary(&mut self, arguments: &[CallArg<'_>], span: &Range<usize>) -> NodeKind {
        let name = match arguments {
            [CallArg::Pos(Expr::Const(name))] => name.value.as_str(),
            _ => None,
        };
        self.collector.record_canary(name, span.start);
        let canaries = Node {
            kind: NodeKind::Name(LOOKUP_CANARY.to_owned()),
            span: span.start..span.start + LOOKUP_CANARY.len(),
            guarded: false,
            is_tested: false,
        };
        NodeKind::Get(Box::new([canaries, constant(name.into(), span)]))
    }

    fn arguments(&mut self, subject: Option<Node>, arguments: &[CallArg<'_>]) -> Operands<Node> {
        let mut operands = Operands::from(Vec::from_iter(subject));
        for argument in arguments {
            match argument {
                CallArg::Pos(value) => operands.positional.push(self.operand(value)),
                CallArg::Kwarg(name, value) => operands
                    .named
                    .push(((*name).to_owned(), self.operand(value))),
                CallArg::PosSplat(value) | CallArg::KwargSplat(value) => {
                    self.refuse(
                        self.span(value).start,
                        "write the arguments out: * and ** do not spread them",
                    );
                }
            }
        }
        operands
    }

    fn check_name(&mut self, what: &str, name: &str, known: &str, at: usize) {
        if !known.split_whitespace().any(|known| known == name) {
            let hint = suggestion(name, known.split_whitespace());
            self.refuse(at, format!("unknown {what} {name:?}{hint}"));
        }
    }

    /// Checks the arguments that name a filter or a test, or are a regular expression.
    fn check_literals(&mut self, callee: &str, arguments: &[Node]) {
        let skipped = usize::from(matches!(callee, "selectattr" | "rejectattr"));
        let Some([first, rest @ ..]) = arguments.get(skipped..) else {
            return;
        };
        let NodeKind::Constant(Value::Text(text)) = &first.kind else {
            return;
        };
        match callee {
            "map" => self.check_name("filter", text, filters::FILTERS, first.span.start),
            "select" | "reject" | "selectattr" | "rejectattr" => {
                self.check_name("test", text, filters::TESTS, first.span.start);
            }
            "matches" => {
                if let Some(message) = pattern::literal_error(text, pattern::Syntax::Rust) {
                    self.refuse(first.span.start, message);
                }
                return;
            }
            _ => return,
        }
        self.check_literals(text, rest);
    }

    /// Folds constants, so that `"5x" | duration` is refused at load.
    fn folded(&mut self, node: Node) -> Node {
        let NodeKind::Apply(_, operands) = &node.kind else {
            return node;
        };
        let named = operands.named.iter().map(|(_, value)| value);
        let mut all = operands.positional.iter().chain(named);
        let is_sound = self.collector.diagnostics.0.len() == self.known_faults;
        if !is_sound
            || node.guarded
            || !all.all(|operand| matches!(operand.kind, NodeKind::Constant(_)))
        {
            return node;
        }
        let mut meter = Meter::for_constant();
        let kind =
            match super::evaluate(&node, self.source, &Scope::new(Map::default()), &mut meter) {
                Ok(value) => NodeKind::Constant(value),
                Err(_) if meter.is_exhausted() => return node,
                Err(error) => self.refuse(node.span.start, error.to_string()),
            };
        Node { kind, ..node }
    }

    fn refuse(&mut self, offset: usize, message: impl Into<String>) -> NodeKind {
        self.collector.error(CompileError::new(offset, message));
        NodeKind::Constant(Value::Null)
    }

    /// The parser's spans end in the right place, but many start at the operator.
    fn span(&self, expression: &Expr<'_>) -> Range<usize> {
        let (mut start, end) = (start_of(expression), expression.span().end_offset as usize);
        if first_operand(expression).is_some() {
            // Inner pairs come first, so one pass extends the span over every pair that it cuts.
            for pair in self.parentheses {
                if pair.start < start && (start..end).contains(&pair.end) {
                    start = pair.start;
                }
            }
        }
        start..end
    }
}

fn start_of(mut expression: &Expr<'_>) -> usize {
    let mut start = usize::MAX;
    loop {
        let own = expression.span().start_offset as usize;
        match first_operand(expression) {
            Some(operand) => {
                // Only a prefix operator starts before its operand. `a not in b` is also a unary
                // node, but does not.
                if let Expr::UnaryOp(_) = expression
                    && own != operand.span().start_offset as usize
                {
                    start = start.min(own);
                }
                expression = operand;
            }
            None => return start.min(own),
        }
    }
}

fn first_operand<'e, 's>(expression: &'e Expr<'s>) -> Option<&'e Expr<'s>> {
    match expression {
        Expr::Slice(node) => Some(&node.expr),
        Expr::UnaryOp(node) => Some(&node.expr),
        Expr::BinOp(node) => Some(&node.left),
        Expr::Compare(node) => Some(&node.expr),
        Expr::IfExpr(node) => Some(&node.true_expr),
        Expr::Filter(node) => node.expr.as_ref(),
        Expr::Test(node) => Some(&node.expr),
        Expr::GetAttr(node) => Some(&node.expr),
        Expr::GetItem(node) => Some(&node.expr),
        Expr::Call(node) => Some(&node.expr),
        Expr::Var(_) | Expr::Const(_) | Expr::List(_) | Expr::Tuple(_) | Expr::Map(_) => None,
    }
}

fn constant(value: Value, span: &Range<usize>) -> Node {
    Node {
        kind: NodeKind::Constant(value),
        span: span.clone(),
        guarded: false,
        is_tested: false,
    }
}
