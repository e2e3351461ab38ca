//! Compiles a pattern to its automaton, and charges for each stage before it runs.

use std::convert::Infallible;
use std::fmt::Display;

use regex_automata::nfa::thompson::{self, NFA, WhichCaptures};
use regex_syntax::ast::{self, Ast, ClassSetItem, Flag, Flags};
use regex_syntax::hir::{Hir, HirKind, translate::Translator};

use super::matcher::Matcher;
use super::{Syntax, re2};
use crate::resolve::error::Error;
use crate::resolve::meter::Meter;

/// The `regex` crate's own limit.
const MAX_AUTOMATON_BYTES: usize = 10 << 20;
const AUTOMATON_BYTES_IN_A_STEP: usize = 8;
/// What the syntax trees take for each byte of a pattern.
const TREE_BYTES: usize = 256;
/// About how many ranges a Unicode class such as `\w` has.
const RANGES_IN_A_CLASS: usize = 1024;
/// Ignoring case visits every character of a class, and there may be a million.
const CHARACTERS_FOLDED_IN_A_STEP: usize = 32;

pub(super) fn compile(pattern: &str, syntax: Syntax, meter: &mut Meter) -> Result<Matcher, Error> {
    meter.ensure_memory(pattern.len())?;
    let translated = match syntax {
        Syntax::Rust => None,
        Syntax::Re2 => {
            pay_for_parsing(pattern, meter)?;
            Some(re2::translate(pattern).map_err(|why| invalid_pattern(why, meter))?)
        }
    };
    let tree = parse(translated.as_deref().unwrap_or(pattern), meter)?;
    Matcher::new(automaton(&tree, meter)?, breadth(&tree))
        .map_err(|why| invalid_pattern(why, meter))
}

fn invalid_pattern(why: impl Display, meter: &Meter) -> Error {
    const MESSAGE: &str = "not a regular expression";
    meter.redacted_error(MESSAGE, || format!("{MESSAGE}: {why}"))
}

fn pay_for_parsing(pattern: &str, meter: &mut Meter) -> Result<(), Error> {
    meter.ensure_memory(pattern.len() * TREE_BYTES)?;
    meter.charge(2 * pattern.len())
}

fn parse(pattern: &str, meter: &mut Meter) -> Result<Hir, Error> {
    pay_for_parsing(pattern, meter)?;
    let written = ast::parse::Parser::new().parse(pattern);
    let written = written.map_err(|error| invalid_pattern(error.kind(), meter))?;
    let Ok(classes) = ast::visit(&written, Classes::default());
    meter.ensure_memory(classes.ranges * 2 * size_of::<char>())?;
    let folded = usize::from(classes.ignores_case) * classes.characters;
    meter.charge(classes.merges / 64 + folded / CHARACTERS_FOLDED_IN_A_STEP)?;
    let tree = Translator::new().translate(pattern, &written);
    tree.map_err(|error| invalid_pattern(error.kind(), meter))
}

fn automaton(tree: &Hir, meter: &mut Meter) -> Result<NFA, Error> {
    let affordable = MAX_AUTOMATON_BYTES.min(meter.steps * AUTOMATON_BYTES_IN_A_STEP);
    let config = thompson::Config::new()
        .which_captures(WhichCaptures::None)
        .nfa_size_limit(Some(affordable));
    let built = (thompson::Compiler::new().configure(config)).build_from_hir(tree);
    match built {
        Ok(automaton) => {
            meter.charge(automaton.memory_usage() / AUTOMATON_BYTES_IN_A_STEP)?;
            Ok(automaton)
        }
        Err(error) if error.size_limit().is_none() => Err(invalid_pattern(error, meter)),
        Err(_) if affordable < MAX_AUTOMATON_BYTES => Err(meter.out_of_steps()),
        Err(_) => Err(meter.abort("the pattern compiles to more than the limit of 10 MiB")),
    }
}

/// Estimates how many states a search can be in at once.
fn breadth(tree: &Hir) -> usize {
    let is_literal = |part: &Hir| matches!(part.kind(), HirKind::Literal(_));
    match tree.kind() {
        // Overlapping attempts at one literal each begin at another copy of its first byte.
        HirKind::Literal(literal) => (literal.0.iter())
            .filter(|byte| Some(*byte) == literal.0.first())
            .count(),
        // These share a trie.
        HirKind::Alternation(parts) if parts.iter().all(is_literal) => {
            tree.properties().maximum_len().unwrap_or(1)
        }
        HirKind::Alternation(parts) | HirKind::Concat(parts) => {
            parts.iter().map(breadth).fold(1, usize::saturating_add)
        }
        HirKind::Repetition(repeated) => {
            let copies = repeated.max.unwrap_or(repeated.min).max(1) as usize;
            copies.saturating_mul(breadth(&repeated.sub).saturating_add(1))
        }
        HirKind::Capture(group) => breadth(&group.sub),
        HirKind::Empty | HirKind::Class(_) | HirKind::Look(_) => 1,
    }
}

/// What a pattern's character classes will cost to expand. A few bytes can name a large one.
#[derive(Default)]
struct Classes {
    ranges: usize,
    /// How many of `ranges` are inside the current brackets.
    open_ranges: usize,
    /// Each item between brackets is merged with all before it.
    merges: usize,
    characters: usize,
    ignores_case: bool,
}

impl Classes {
    fn add(&mut self, ranges: usize, characters: usize) {
        self.ranges += ranges;
        self.open_ranges += ranges;
        self.merges += self.open_ranges;
        self.characters += characters;
    }

    fn set(&mut self, flags: &Flags) {
        self.ignores_case |= flags.flag_state(Flag::CaseInsensitive) == Some(true);
    }
}

impl ast::Visitor for Classes {
    type Output = Classes;
    type Err = Infallible;

    fn finish(self) -> Result<Classes, Infallible> {
        Ok(self)
    }

    fn visit_pre(&mut self, part: &Ast) -> Result<(), Infallible> {
        self.open_ranges = 0;
        match part {
            Ast::Flags(set) => self.set(&set.flags),
            Ast::Group(group) => group.flags().into_iter().for_each(|flags| self.set(flags)),
            Ast::ClassPerl(_) => self.add(RANGES_IN_A_CLASS, 0),
            Ast::ClassUnicode(_) => self.add(RANGES_IN_A_CLASS, char::MAX as usize),
            _ => {}
        }
        Ok(())
    }

    fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<(), Infallible> {
        match item {
            ClassSetItem::Empty(_) | ClassSetItem::Union(_) => {}
            ClassSetItem::Literal(_) => self.add(1, 1),
            ClassSetItem::Range(range) => self.add(1, (range.start.c..=range.end.c).count()),
            ClassSetItem::Ascii(class) if !class.negated => self.add(4, 128),
            _ => self.add(RANGES_IN_A_CLASS, char::MAX as usize),
        }
        Ok(())
    }

    fn visit_class_set_binary_op_pre(
        &mut self,
        _: &ast::ClassSetBinaryOp,
    ) -> Result<(), Infallible> {
        self.add(RANGES_IN_A_CLASS, char::MAX as usize);
        Ok(())
    }
}
