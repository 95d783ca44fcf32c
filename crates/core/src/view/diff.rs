//! One file's diff as numbered lines, in pieces that can be coloured.

use std::ops::Range;

use schemars::JsonSchema;
use serde::Serialize;

/// The most bytes that are shown of one line. A minified file would stall a browser.
const MAX_LINE_BYTES: usize = 4_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Syntax {
    Comment,
    String,
    Number,
    Keyword,
    Type,
    Function,
}

/// One version of a file.
#[derive(Default)]
pub struct Version<'a> {
    lines: Vec<(usize, &'a str)>,
    /// Byte ranges, in order and apart.
    highlights: Vec<(Range<usize>, Syntax)>,
    has_bare_line_feed: bool,
}

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
pub struct DiffLine {
    pub kind: LineKind,
    pub old: Option<usize>,
    pub new: Option<usize>,
    pub pieces: Vec<(String, Option<Syntax>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LineKind {
    Kept,
    Added,
    Removed,
    /// A hunk's header, or a remark of git's.
    Remark,
}

impl<'a> Version<'a> {
    pub fn new(text: &'a str, highlights: Vec<(Range<usize>, Syntax)>) -> Self {
        let with_offset = |next: &mut usize, line: &'a str| {
            let start = std::mem::replace(next, *next + line.len());
            Some((start, line.strip_suffix('\n').unwrap_or(line)))
        };
        Self {
            lines: text.split_inclusive('\n').scan(0, with_offset).collect(),
            highlights,
            has_bare_line_feed: text.matches('\n').count() > text.matches("\r\n").count(),
        }
    }

    fn pieces(&self, number: usize, hides_cr: bool) -> Vec<(String, Option<Syntax>)> {
        let (start, whole) = self.lines.get(number - 1).copied().unwrap_or_default();
        let whole = whole.strip_suffix('\r').filter(|_| hides_cr).unwrap_or(whole);
        let (line, rest) = whole.split_at(whole.floor_char_boundary(MAX_LINE_BYTES));
        let within = |at: usize| line.floor_char_boundary(at.saturating_sub(start));
        let first = self.highlights.partition_point(|(range, _)| range.end <= start);
        let (mut pieces, mut done) = (Vec::new(), 0);
        for (range, highlight) in &self.highlights[first..] {
            if range.start >= start + line.len() {
                break;
            }
            let (from, to) = (within(range.start), within(range.end));
            pieces.extend([(&line[done..from], None), (&line[from..to], Some(*highlight))]);
            done = to;
        }
        let cut = format!(" … and {} more bytes", rest.len());
        pieces.push((&line[done..], None));
        pieces.extend((!rest.is_empty()).then_some((cut.as_str(), Some(Syntax::Comment))));
        pieces.retain(|(text, _)| !text.is_empty());
        pieces.into_iter().map(|(text, highlight)| (text.to_owned(), highlight)).collect()
    }
}

/// The lines of git's patch between the two versions. Without a patch, one of them is empty.
pub fn lines<'a>(
    patch: Option<&'a str>,
    old: &'a Version,
    new: &'a Version,
) -> impl Iterator<Item = DiffLine> {
    // A carriage return is shown only where it tells one line from another.
    let hides_cr = !(old.has_bare_line_feed || new.has_bare_line_feed);
    let whole =
        std::iter::repeat_n("-", old.lines.len()).chain(std::iter::repeat_n("+", new.lines.len()));
    let hunks = patch.unwrap_or_default().split_terminator('\n');
    let hunks = hunks.skip_while(|line| !line.starts_with("@@"));
    let mut next = (1, 1);
    whole.take_while(move |_| patch.is_none()).chain(hunks).map(move |text| {
        let take = |number: &mut usize| Some(std::mem::replace(number, *number + 1));
        let (kind, before, after) = match text.bytes().next() {
            Some(b'+') => (LineKind::Added, None, take(&mut next.1)),
            Some(b'-') => (LineKind::Removed, take(&mut next.0), None),
            Some(b' ') | None => (LineKind::Kept, take(&mut next.0), take(&mut next.1)),
            Some(_) => {
                next = hunk_start(text).unwrap_or(next);
                (LineKind::Remark, None, None)
            }
        };
        let pieces = match (before, after) {
            (_, Some(number)) => new.pieces(number, hides_cr),
            (Some(number), None) => old.pieces(number, hides_cr),
            (None, None) => vec![(text.trim_end().to_owned(), None)],
        };
        DiffLine { kind, old: before, new: after, pieces }
    })
}

/// The first old and new line of a hunk whose header is such as `@@ -3,7 +3,8 @@`.
fn hunk_start(header: &str) -> Option<(usize, usize)> {
    let mut ranges = header.strip_prefix("@@ ")?.split(' ');
    let mut start =
        || Some(ranges.next()?.get(1..)?.split(',').next()?.parse::<usize>().ok()?.max(1));
    start().zip(start())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(patch: Option<&str>, old: &Version, new: &Version) -> Vec<String> {
        let show = |line: DiffLine| {
            let piece = |(text, highlight): &(String, Option<Syntax>)| match highlight {
                Some(_) => format!("<{text}>"),
                None => text.clone(),
            };
            let [old, new] = [line.old, line.new].map(Option::unwrap_or_default);
            format!("{old} {new} {}", line.pieces.iter().map(piece).collect::<String>())
        };
        lines(patch, old, new).map(show).collect()
    }

    #[test]
    fn a_highlight_that_began_before_the_hunk_goes_on_in_it() {
        let old = Version::new("/* é\nb */ c\nd", vec![(0..10, Syntax::Comment)]);
        let new = Version::new("/* é\nb */ c\n-- e\n", vec![(0..10, Syntax::Comment)]);
        let patch = "--- a\n+++ b\n@@ -2,2 +2,2 @@\n b */ c\n-d\n\\ No newline\n+-- e\n";
        assert_eq!(
            shown(Some(patch), &old, &new),
            ["0 0 @@ -2,2 +2,2 @@", "2 2 <b */> c", "3 0 d", "0 0 \\ No newline", "0 3 -- e"]
        );
    }

    #[test]
    fn a_carriage_return_shows_only_among_other_line_ends() {
        let added = |text| shown(None, &Version::default(), &Version::new(text, Vec::new()));
        assert_eq!(added("a\r\nb\r\nc"), ["0 1 a", "0 2 b", "0 3 c"]);
        assert_eq!(added("a\nb\r\n"), ["0 1 a", "0 2 b\r"]);
    }

    #[test]
    fn a_very_long_line_says_how_much_of_it_is_left_out() {
        let text = "é".repeat(MAX_LINE_BYTES);
        let new = Version::new(&text, vec![(2..text.len(), Syntax::String)]);
        assert!(shown(None, &Version::default(), &new)[0].ends_with("é>< … and 4000 more bytes>"));
    }
}
