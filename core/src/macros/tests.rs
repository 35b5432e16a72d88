//! Expansion, seen from outside.
