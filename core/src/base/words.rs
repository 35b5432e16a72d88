//! Finds words in text, where a word is a run of letters, digits and underscores.

use std::ops::Range;

pub(crate) fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Whether some bytes of a text are not part of a longer word.
pub(crate) fn stands_alone(text: &str, span: &Range<usize>) -> bool {
    !text[..span.start].ends_with(is_word_character) && !text[span.end..].starts_with(is_word_character)
}

/// Where a word stands alone in a text, in any case.
pub(crate) fn find_word(text: &str, word: &str) -> Vec<Range<usize>> {
    let lower = text.to_ascii_lowercase();
    let word = word.to_ascii_lowercase();
    let spans = lower.match_indices(&word).map(|(start, _)| start..start + word.len());
    spans.filter(|span| stands_alone(text, span)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_found_in_any_case_and_not_within_another() {
        assert_eq!(find_word("ID, user_id, idé, (id)", "Id"), [0..2, 20..22]);
    }
}
