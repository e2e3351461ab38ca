//! Searches a text, and charges for the work that the search really takes.
//!
//! A lazy DFA costs the same for each byte once it has built the few states that an ordinary
//! pattern needs. Where it would need many, or meets a Unicode `\b` beside text that is not ASCII,
//! the NFA is run instead, and every state that it visits is counted.

use parking_lot::Mutex;
use regex_automata::hybrid::BuildError;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson::{NFA, State};
use regex_automata::util::primitives::StateID;
use regex_automata::{Input, MatchKind};

use crate::resolve::error::Error;
use crate::resolve::meter::{BYTES_IN_A_STEP, Meter};

/// How much of the DFA is kept for the next search.
const KEPT_BYTES: usize = 64 << 10;
/// What one search may spend on building the DFA, in addition to the cost of reading its text.
const STEPS_FOR_BUILDING: usize = 1024;
const VISITS_IN_A_STEP: usize = 8;

pub(super) struct Matcher {
    dfa: DFA,
    steps_for_a_transition: usize,
    /// The part of the DFA that earlier searches built.
    built: Mutex<Option<Cache>>,
}

impl Matcher {
    /// `breadth` is the most states that `nfa` can be in at once.
    pub(super) fn new(nfa: NFA, breadth: usize) -> Result<Matcher, Box<BuildError>> {
        let config = DFA::config()
            .match_kind(MatchKind::All)
            .unicode_word_boundary(true)
            .skip_cache_capacity_check(true);
        Ok(Matcher {
            dfa: DFA::builder().configure(config).build_from_nfa(nfa)?,
            steps_for_a_transition: 4 + breadth / 4,
            built: Mutex::new(None),
        })
    }

    /// Returns the most memory that it holds between searches.
    pub(super) fn most_bytes(&self) -> usize {
        self.dfa.get_nfa().memory_usage() + self.most_kept()
    }

    pub(super) fn states(&self) -> usize {
        self.dfa.get_nfa().states().len()
    }

    fn most_kept(&self) -> usize {
        KEPT_BYTES + self.dfa.get_nfa().memory_usage()
    }

    pub(super) fn is_match(&self, text: &str, meter: &mut Meter) -> Result<bool, Error> {
        meter.charge_bytes(text.len())?;
        let kept = self.built.lock().take();
        let mut cache = match kept {
            Some(cache) => cache,
            None => {
                let states = self.dfa.get_nfa().states().len();
                meter.charge(states / 16 + self.steps_for_a_transition)?;
                self.dfa.create_cache()
            }
        };
        let found = self.run_dfa(text, &mut cache, meter)?;
        // A cache that was cleared still holds the memory that it had.
        if cache.memory_usage() <= self.most_kept() && cache.clear_count() == 0 {
            *self.built.lock() = Some(cache);
        }
        found.map_or_else(|| run_nfa(self.dfa.get_nfa(), text, meter), Ok)
    }

    /// Returns `None` if the DFA gives up.
    fn run_dfa(
        &self,
        text: &str,
        cache: &mut Cache,
        meter: &mut Meter,
    ) -> Result<Option<bool>, Error> {
        let Ok(mut state) = self.dfa.start_state_forward(cache, &Input::new(text)) else {
            return Ok(None);
        };
        let mut transitions_left =
            (STEPS_FOR_BUILDING + text.len() / BYTES_IN_A_STEP) / self.steps_for_a_transition;
        for (at, byte) in text.bytes().enumerate() {
            let known = (!state.is_tagged())
                .then(|| self.dfa.next_state_untagged(cache, state, byte))
                .filter(|next| !next.is_unknown());
            state = match known {
                Some(next) if !next.is_tagged() => {
                    state = next;
                    continue;
                }
                Some(next) => next,
                None if transitions_left == 0 => return Ok(None),
                None => {
                    transitions_left -= 1;
                    meter.charge(self.steps_for_a_transition)?;
                    match self.dfa.next_state(cache, state, byte) {
                        Ok(next) => next,
                        Err(_) => return Ok(None),
                    }
                }
            };
            // A match shows one byte late, and an empty one may fall inside a character.
            if state.is_match() && text.is_char_boundary(at) {
                return Ok(Some(true));
            } else if state.is_dead() {
                return Ok(Some(false));
            } else if state.is_quit() {
                return Ok(None);
            }
        }
        let last = self.dfa.next_eoi_state(cache, state).ok();
        Ok(last.map(|state| state.is_match()))
    }
}

fn run_nfa(nfa: &NFA, text: &str, meter: &mut Meter) -> Result<bool, Error> {
    meter.charge(nfa.states().len() / 64)?;
    let mut visited_at = vec![usize::MAX; nfa.states().len()];
    let (mut current, mut following) = (Vec::<StateID>::new(), Vec::new());
    let (bytes, mut visits) = (text.as_bytes(), 0);
    for at in 0..=bytes.len() {
        if at == 0 || (!nfa.is_always_start_anchored() && text.is_char_boundary(at)) {
            current.push(nfa.start_anchored());
        }
        while let Some(id) = current.pop() {
            visits += 1;
            if std::mem::replace(&mut visited_at[id.as_usize()], at) == at {
                continue;
            }
            let consumed = match nfa.state(id) {
                State::ByteRange { trans } => trans.matches(bytes, at).then_some(trans.next),
                State::Sparse(ranges) => ranges.matches(bytes, at),
                State::Dense(table) => table.matches(bytes, at),
                State::Match { .. } => return Ok(true),
                other => {
                    follow_without_input(nfa, other, (bytes, at), &mut current);
                    None
                }
            };
            if let Some(next) = consumed {
                following.push(next);
            }
        }
        meter.charge(visits / VISITS_IN_A_STEP)?;
        visits %= VISITS_IN_A_STEP;
        std::mem::swap(&mut current, &mut following);
    }
    Ok(false)
}

fn follow_without_input(
    nfa: &NFA,
    state: &State,
    (bytes, at): (&[u8], usize),
    reached: &mut Vec<StateID>,
) {
    match state {
        State::Look { look, next } if nfa.look_matcher().matches(*look, bytes, at) => {
            reached.push(*next);
        }
        State::Union { alternates } => reached.extend_from_slice(alternates),
        State::BinaryUnion { alt1, alt2 } => reached.extend([alt1, alt2]),
        State::Capture { next, .. } => reached.push(*next),
        _ => {}
    }
}
