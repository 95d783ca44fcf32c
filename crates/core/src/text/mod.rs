//! Text handling: decoding, parsing, and making text from plans and workers safe and short to show.

pub mod additions;
pub mod diagnostic;
pub mod duration;
pub mod encoding;
pub mod excerpt;
mod markdown;
pub(crate) mod spelling;
pub(crate) mod toml;
pub mod wildcard;

use std::sync::LazyLock;

use regex::Regex;

pub use self::markdown::{plain_line, plain_lines};

/// Drops terminal escape sequences and control characters, keeping line breaks and tabs.
pub fn printable(text: &str) -> String {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)|[(][0-9A-Z])")
    });
    let reorders = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let keep = |c: &char| matches!(c, '\n' | '\t') || !(c.is_control() || reorders(*c));
    if text.contains('\x1b') {
        ESCAPE.replace_all(text, "").chars().filter(keep).collect()
    } else {
        text.chars().filter(keep).collect()
    }
}

/// Printable text on one line of at most `limit` characters.
pub fn one_line(text: &str, limit: usize) -> String {
    shorten(&printable(text).split_whitespace().collect::<Vec<_>>().join(" "), limit)
}

/// At most `limit` characters, ending in an ellipsis if some were cut.
pub fn shorten(text: &str, limit: usize) -> String {
    if text.chars().nth(limit).is_none() {
        return text.to_owned();
    }
    text.chars().take(limit.saturating_sub(1)).chain(['…']).collect()
}

/// Lists up to `limit` items and counts the rest: `a, b, c and 4 more`.
pub fn list_some<T: ToString>(items: impl IntoIterator<Item = T>, limit: usize) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(limit).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// A number with its noun: `1 packet`, `2 packets`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A Markdown code block that nothing in the text can close.
pub fn fenced(text: &str) -> String {
    let fence = "`".repeat(longest_backtick_run(text).max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end_matches('\n'))
}

/// Quotes a word for a shell, if it needs quoting.
pub fn shell_word(word: impl AsRef<str>) -> String {
    let word = word.as_ref();
    shlex::try_quote(word).map_or_else(|_| word.to_owned(), Into::into)
}

/// Quotes an id or a path for the end of a command line. If it starts with a dash, `--` is put
/// before it, so no flag may follow it.
pub fn operand(word: impl AsRef<str>) -> String {
    let word = word.as_ref();
    format!("{}{}", if word.starts_with('-') { "-- " } else { "" }, shell_word(word))
}

/// A flag with its value, for a command line.
pub fn option(flag: &str, value: &str) -> String {
    format!("{flag}{}{}", if value.starts_with('-') { '=' } else { ' ' }, shell_word(value))
}

/// A command or a name as a short, one-line code span, for use in a message.
pub fn quoted(text: &str) -> String {
    code(&one_line(text, 200))
}

/// A Markdown code span that nothing in the text can close.
pub fn code(text: &str) -> String {
    match longest_backtick_run(text) {
        0 => format!("`{text}`"),
        run => format!("{0} {text} {0}", "`".repeat(run + 1)),
    }
}

fn longest_backtick_run(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// Compiles a pattern that is written in our own source.
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a built-in pattern is valid")
}

/// Formats a number of bytes, as in `1.5 GB`.
pub fn size(bytes: u64) -> String {
    match bytes {
        0..1_000_000 => format!("{} kB", bytes.div_ceil(1000)),
        1_000_000..1_000_000_000 => format!("{:.1} MB", bytes as f64 / 1e6),
        _ => format!("{:.1} GB", bytes as f64 / 1e9),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_are_removed_whole() {
        assert_eq!(printable("a\x1b]0;title\x07\x1b[2Jb\r\n\tc\u{9b}\x1b"), "ab\n\tc");
    }

    #[test]
    fn long_text_is_cut_between_characters() {
        assert_eq!(one_line("größer\n  als", 20), "größer als");
        assert_eq!(one_line("größer", 4), "grö…");
    }

    #[test]
    fn quoted_text_cannot_close_its_fence() {
        assert_eq!(fenced("```\n"), "````\n```\n````");
        assert_eq!(code("a `b`"), "`` a `b` ``");
    }
}
