//! Merges two edits of a file such as a changelog, where both may add lines at the same place.

use std::ops::Range;

use similar::{Algorithm, DiffOp, capture_diff_slices};

type Line<'a> = &'a [u8];

/// The lines that an edit puts in place of a range of the base's.
struct Hunk<'a> {
    old: Range<usize>,
    new: &'a [Line<'a>],
}

/// Returns `base` with both edits. `None` if both change one line, if one adds lines within those
/// that the other rewrites, or if the file is not text.
pub fn merge(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    if [base, ours, theirs].iter().any(|text| text.contains(&0)) {
        return None;
    }
    let newline: &[u8] = if ours.windows(2).any(|it| it == b"\r\n") { b"\r\n" } else { b"\n" };
    let is_unended = |text: &[u8]| text.last().is_some_and(|last| *last != b'\n');
    let ended = [base, ours, theirs]
        .map(|text| [text, if is_unended(text) { newline } else { b"" }].concat());
    let [old, first, second] =
        ended.each_ref().map(|text| Vec::from_iter(text.split_inclusive(|byte| *byte == b'\n')));
    let mut all: Vec<_> = hunks(&old, &first).chain(hunks(&old, &second)).collect();
    all.sort_by_key(|hunk| (hunk.old.start, hunk.old.end));

    let (mut merged, mut done, mut all) = (Vec::new(), 0, all.into_iter().peekable());
    while let Some(hunk) = all.next() {
        merged.extend_from_slice(old.get(done..hunk.old.start)?);
        let is_within = |other: &Hunk| other.old.is_empty() && other.old.start <= hunk.old.end;
        if hunk.new.is_empty() && all.peek().is_some_and(is_within) {
            let kept = headings_in(&old, &hunk.old);
            for at in hunk.old.clone() {
                merged.extend(kept.contains(&at).then_some(old[at]));
                let added = all.next_if(|other| other.old == (at + 1..at + 1));
                merged.extend(added.into_iter().flat_map(|other| other.new));
            }
            done = hunk.old.end;
            continue;
        }
        match all.next_if(|other| other.old == hunk.old) {
            Some(other) if other.new == hunk.new => merged.extend_from_slice(hunk.new),
            Some(other) if hunk.old.is_empty() => merged.extend(both(hunk.new, other.new)),
            Some(_) => return None,
            None => merged.extend_from_slice(hunk.new),
        }
        done = hunk.old.end;
    }
    let mut merged = [&merged, &old[done..]].concat().concat();
    if is_unended(ours) && is_unended(theirs) && merged.ends_with(newline) {
        merged.truncate(merged.len() - newline.len());
    }
    Some(merged)
}

fn hunks<'a>(old: &[Line], new: &'a [Line<'a>]) -> impl Iterator<Item = Hunk<'a>> + use<'a> {
    let edits = capture_diff_slices(Algorithm::Myers, old, new).into_iter();
    // The position that an insertion reports is not reliable, so it is counted here.
    edits
        .scan((0, 0), |(in_old, in_new), edit| {
            let from = (*in_old, *in_new);
            (*in_old, *in_new) = (from.0 + edit.old_range().len(), from.1 + edit.new_range().len());
            let hunk = Hunk { old: from.0..*in_old, new: &new[from.1..*in_new] };
            Some((!matches!(edit, DiffOp::Equal { .. })).then_some(hunk))
        })
        .flatten()
}

fn is_blank(line: Line) -> bool {
    line.trim_ascii().is_empty()
}

fn is_underline(line: Line) -> bool {
    line.trim_ascii().len() > 2 && line.trim_ascii().iter().all(|byte| b"=-~^".contains(byte))
}

/// The headings in that range, with its blank lines if it has any heading. They stay when one edit
/// removes the range and the other adds to it.
fn headings_in(lines: &[Line], range: &Range<usize>) -> Vec<usize> {
    let is_heading = |at: &usize| {
        lines[*at].starts_with(b"#") || lines[*at..].iter().take(2).any(|it| is_underline(it))
    };
    let has_any = range.clone().any(|at| is_heading(&at));
    range.clone().filter(|at| has_any && (is_heading(at) || is_blank(lines[*at]))).collect()
}

/// Joins two additions. A heading that both begin with, and blank lines that both end in, stand
/// once.
fn both<'a>(first: &[Line<'a>], second: &[Line<'a>]) -> Vec<Line<'a>> {
    let ends_heading = |line: &Line| line.starts_with(b"#") || is_underline(line) || is_blank(line);
    let alike = first.iter().zip(second).take_while(|(a, b)| a == b).count();
    let heading = first[..alike].iter().rposition(ends_heading).map_or(0, |last| last + 1);
    let ends = first[heading..].iter().rev().zip(second[heading..].iter().rev());
    let blanks = ends.take_while(|(a, b)| a == b && is_blank(a)).count();
    [&first[..first.len() - blanks], &second[heading..]].concat()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    fn merge(base: &str, ours: &str, theirs: &str) -> Option<String> {
        let merged = super::merge(base.as_bytes(), ours.as_bytes(), theirs.as_bytes());
        merged.map(|bytes| String::from_utf8(bytes).unwrap())
    }

    #[test]
    fn a_heading_that_both_add_stands_once() {
        let with = |entry| format!("# Log\n\n## Next\n\n{entry}\n\n## 1.0\n");
        let merged = merge("# Log\n\n## 1.0\n", &with("- a"), &with("- b"));
        assert_eq!(merged, Some(with("- a\n- b")));
    }

    #[test]
    fn line_ends_and_a_missing_last_one_are_kept() {
        assert_eq!(merge("x\r\ny", "x\r\ny\r\na", "x\r\ny\r\nb").unwrap(), "x\r\ny\r\na\r\nb");
    }

    #[test]
    fn a_line_stays_when_the_one_beside_it_is_taken_out() {
        assert_eq!(merge("x\na\n", "x\n", "x\na\nb\n").unwrap(), "x\nb\n");
        let with = |entries| format!("Log\n\nNext\n----\n{entries}\n\nOld\n");
        assert_eq!(merge(&with("- a"), "Log\n\nOld\n", &with("- a\n- b")), Some(with("- b")));
    }

    #[test]
    fn any_other_clash_is_refused() {
        assert_eq!(merge("x\n", "a\n", "b\n"), None);
        assert_eq!(merge("x\ny\n", "z\n", "x\nb\ny\n"), None);
        assert_eq!(merge("", "a\0\n", "b\0\n"), None);
    }

    proptest! {
        #![proptest_config(crate::base::scope::tests::seeded(256))]

        #[test]
        fn every_added_line_is_kept_in_its_order(
            base in prop::collection::vec("(|# h|- x)\n", 0..8),
            places in prop::array::uniform2(prop::collection::vec(0..9usize, 0..4)),
        ) {
            let edit = |name: &str, places: &[usize]| {
                let mut lines = base.clone();
                for (number, place) in places.iter().enumerate() {
                    lines.insert(place % (lines.len() + 1), format!("{name}{number}\n"));
                }
                lines.concat()
            };
            let (ours, theirs) = (edit("a", &places[0]), edit("b", &places[1]));
            let merged = merge(&base.concat(), &ours, &theirs).unwrap();
            let without = |name| {
                merged.split_inclusive('\n').filter(|it| !it.starts_with(name)).collect::<String>()
            };
            prop_assert_eq!((without('b'), without('a')), (ours, theirs));
        }
    }
}
