//! Spelling suggestions for mistyped words.

/// The longest differing part of two words that is compared. A longer one is not a typo, and is
/// slow to compare.
const MAX_DIFFERING_LENGTH: usize = 32;

/// The known word nearest to the typed one, if any is near.
pub(crate) fn nearest<'a>(
    typed: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let tolerance = typed.chars().count().div_ceil(3).min(4);
    known
        .into_iter()
        .filter(|word| word.len().abs_diff(typed.len()) <= tolerance)
        .filter_map(|word| Some((distance(&typed, &word.to_lowercase())?, word)))
        .filter(|(distance, _)| *distance <= tolerance)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, word)| word)
}

fn distance(a: &str, b: &str) -> Option<usize> {
    let shared = |(x, y): (char, char)| (x == y).then_some(x.len_utf8());
    let start: usize = a.chars().zip(b.chars()).map_while(shared).sum();
    let (a, b) = (&a[start..], &b[start..]);
    let end: usize = a.chars().rev().zip(b.chars().rev()).map_while(shared).sum();
    let (a, b) = (&a[..a.len() - end], &b[..b.len() - end]);
    (a.len() <= MAX_DIFFERING_LENGTH).then(|| strsim::osa_distance(a, b))
}

/// Help for an unknown word: "did you mean …?" if a known word is near, or else all the choices.
pub(crate) fn suggest(typed: &str, known: &[&str]) -> String {
    match nearest(typed, known.iter().copied()) {
        Some(word) => format!("did you mean `{word}`?"),
        None => format!("use one of `{}`", known.join("`, `")),
    }
}
