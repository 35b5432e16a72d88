//! The `sqlweir` command.

mod drivers;

fn main() {}
