//! Targets' states, and the incidents that follow from them.

mod states;
