//! Classifies the lines of a list. CommonMark is too strict for this: it sees no box in `-[ ]`,
//! `[]` or `[~]`, and reads a box that is indented too far as code.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::text::{pattern, printable};

const TICKED: [&str; 9] = ["x", "v", "✓", "✔", "✔\u{fe0f}", "✅", "☑", "×", "done"];
const IN_PROGRESS: [&str; 11] = ["-", "~", "/", ">", "!", "?", ".", "_", "o", "wip", "todo"];

pub(super) struct SourceLine<'a> {
    pub span: Range<usize>,
    /// The indent in columns, not counting blockquote marks.
    pub indent: usize,
    /// The line's text, from the first visible character to the end of `span`.
    pub text: &'a str,
}

pub(super) struct Checkbox<'a> {
    /// What is between the brackets.
    pub state: Range<usize>,
    pub is_ticked: bool,
    /// Its state is neither blank nor ticked.
    pub is_in_progress: bool,
    pub is_optional: bool,
    pub is_numbered: bool,
    pub text: &'a str,
}

pub(super) fn lines(text: &str) -> impl Iterator<Item = SourceLine<'_>> {
    let is_margin = |c: char| c.is_whitespace() || matches!(c, '>' | '\u{200b}' | '\u{feff}');
    text.split_inclusive('\n').scan(0, move |offset, whole| {
        let start = std::mem::replace(offset, *offset + whole.len());
        let line = whole.trim_end();
        let text = line.trim_start_matches(is_margin);
        let margin = &line[..line.len() - text.len()];
        let margin =
            margin.rsplit_once('>').map_or(margin, |(_, m)| m.strip_prefix(' ').unwrap_or(m));
        let indent = margin.chars().map(|c| if c == '\t' { 4 } else { 1 }).sum();
        let end = start + line.len();
        Some(SourceLine { span: end - text.len()..end, indent, text })
    })
}

impl<'a> SourceLine<'a> {
    pub fn checkbox(&self) -> Option<Checkbox<'a>> {
        static BOX: LazyLock<Regex> = LazyLock::new(|| {
            pattern(concat!(
                r"^(?<bullet>(?:[-*+•–—]|#+|(?<number>[0-9]+[.)]))\s*)?",
                r"\[(?<state>[^\[\]]{0,6})\](?<optional>\\?\*\s)?(?<text>.*)"
            ))
        });
        let found = BOX.captures(self.text)?;
        let (state, text) = (found.name("state")?, found.name("text")?.as_str());
        let mark = state.as_str().trim().to_lowercase();
        let (is_ticked, is_in_progress) = (TICKED.contains(&&*mark), IN_PROGRESS.contains(&&*mark));
        let is_optional = found.name("optional").is_some();
        let stands_apart = is_optional || text.is_empty() || text.starts_with(char::is_whitespace);
        let is_link = text.starts_with(['(', '[', ':']) && !mark.is_empty();
        let is_box = stands_apart || (found.name("bullet").is_some() && !is_link);
        (is_box && (mark.is_empty() || is_ticked || is_in_progress)).then(|| Checkbox {
            state: self.span.start + state.start()..self.span.start + state.end(),
            is_ticked,
            is_in_progress,
            is_optional,
            is_numbered: found.name("number").is_some(),
            text: text.trim(),
        })
    }

    /// Whether a reader would see an open box anywhere in it. `- [P]` is spec-kit's legend.
    pub fn resembles_open_box(&self) -> bool {
        static BOX: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"`[^`]*`|(?<box>\[\s+\\?\]|[☐⬜□]|［\s*］|^[-*+]\s*\[[^\]P0-9xX]\]\s)")
        });
        match self.checkbox() {
            Some(found) => !found.is_ticked,
            None => BOX.captures_iter(self.text).any(|found| found.name("box").is_some()),
        }
    }

    /// The level and the text, if the line is a heading.
    pub fn heading(&self) -> Option<(usize, &'a str)> {
        let text = self.text.trim_start_matches('#');
        let level = self.text.len() - text.len();
        (level > 0 && text.starts_with(char::is_whitespace)).then(|| (level, text.trim()))
    }

    /// The fence marks, if the line opens a code block.
    pub fn fence(&self) -> Option<&'a str> {
        let mark = self.text.chars().next().filter(|c| matches!(c, '`' | '~'))?;
        let info = self.text.trim_start_matches(mark);
        let fence = &self.text[..self.text.len() - info.len()];
        (fence.len() >= 3 && !info.contains(mark)).then_some(fence)
    }

    pub fn is_only(&self, mark: char) -> bool {
        self.text.len() >= 3 && self.text.chars().all(|c| c == mark)
    }

    pub fn is_bullet(&self) -> bool {
        static BULLET: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([-*+]|[0-9]+[.)])\s"));
        BULLET.is_match(self.text)
    }
}

/// Removes comments and colour codes, and collapses each run of whitespace to one space.
pub(super) fn normalise(text: &str) -> String {
    static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(`[^`]*`)|<!--.*?-->"));
    printable(&COMMENT.replace_all(text, "$1")).split_whitespace().collect::<Vec<_>>().join(" ")
}
