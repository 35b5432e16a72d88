//! Finds tags and names in a template without compiling it.

use std::ops::Range;

use crate::base::words::is_word_character;

/// Where the `{{ }}` and `{% %}` tags are, apart from those in comments.
pub(crate) fn tags(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        loop {
            let start = offset + text[offset..].find('{')?;
            let rest = &text[start..];
            match rest.as_bytes().get(1) {
                Some(b'#') => offset = start + rest.find("#}")? + 2,
                Some(b'{' | b'%') => {
                    offset = start + tag_length(rest.as_bytes());
                    return Some(start..offset);
                }
                _ => offset = start + 1,
            }
        }
    })
}

fn tag_length(tag: &[u8]) -> usize {
    let close: &[u8] = if tag[1] == b'%' { b"%}" } else { b"}}" };
    let mut index = 2;
    let mut quote = None;
    let mut braces = 0_usize;
    while let Some(&byte) = tag.get(index) {
        match (quote, byte) {
            (Some(_), b'\\') => index += 1,
            (Some(open), _) => quote = (byte != open).then_some(open),
            (None, _) if braces == 0 && tag[index..].starts_with(close) => return index + 2,
            (None, b'\'' | b'"') => quote = Some(byte),
            (None, b'{') => braces += 1,
            (None, b'}') => braces = braces.saturating_sub(1),
            (None, _) => {}
        }
        index += 1;
    }
    tag.len()
}

/// Each run of letters, digits and underscores, with its offset.
pub(crate) fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let start = offset + text[offset..].find(is_word_character)?;
        offset = text[start..].find(|character| !is_word_character(character)).map_or(text.len(), |end| start + end);
        Some((start, &text[start..offset]))
    })
}
