//! Pieces of messages.

use std::fmt::Display;

/// The first `most` items, like `a, b and 3 more`.
pub(crate) fn first_of(items: impl IntoIterator<Item: Display>, most: usize) -> String {
    let mut items = items.into_iter();
    let named = items.by_ref().take(most).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_not_named_is_counted() {
        assert_eq!([first_of(1..3, 2), first_of(1..6, 2)], ["1, 2", "1, 2 and 3 more"]);
    }
}
