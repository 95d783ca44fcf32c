//! Finds placeholders line by line, in prose and in code that is not parsed.

use std::sync::LazyLock;

use dualloop_core::base::path::RepoPath;
use dualloop_core::text::pattern;
use regex::Regex;

use super::{Fingerprint, wording};

const PROSE: &[&str] = &["md", "mdx", "markdown", "txt", "rst", "adoc"];
const DATA: &[&str] = &["json", "jsonl", "csv", "tsv", "patch", "diff"];

static UNIMPLEMENTED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?-u:\b)((todo|unimplemented)!\s*\(|TODO\(|(raise|throw( new)?) (NotImplemented|Unimplemented))",
    )
});
static RAISE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?-u:\b(raise|throw|panic|fatalError)\b)"));
static STRING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#""(\\.|[^"\\])*"|\B'(\\.|[^'\\])*'|`[^`]*`"#));
static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"//|/\*|#|<!--|--\s|^\s*[*;%]"));

/// The markers that open or close a merge conflict, with their line numbers.
pub fn conflicts(text: &str) -> impl Iterator<Item = (usize, Fingerprint)> {
    let is_marker = |line: &str| line.starts_with("<<<<<<< ") || line.starts_with(">>>>>>> ");
    (1..)
        .zip(text.lines())
        .filter(move |(_, line)| is_marker(line))
        .map(|(number, line)| (number, Fingerprint::Note(line.into())))
}

pub fn placeholders(path: &RepoPath, text: &str) -> Vec<(usize, Fingerprint)> {
    let extension = path.file_name().rsplit('.').next().unwrap_or_default();
    if DATA.contains(&extension) {
        return Vec::new();
    }
    let (is_prose, mut example) = (PROSE.contains(&extension), wording::Example::default());
    let find = if is_prose { in_prose } else { in_code };
    let lines = (1..).zip(text.lines()).filter(|(_, line)| !(is_prose && example.holds(line)));
    let hints = lines.filter(|(_, line)| wording::is_hint(line));
    hints.filter_map(|(number, line)| Some((number, find(line)?))).collect()
}

fn in_prose(line: &str) -> Option<Fingerprint> {
    /// A marker that stands in for text. Within a sentence or a heading, it is what the text is about.
    static NOTE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^\W{0,3}(<!--|\.\.)? *[\[(]?(TODO|FIXME|TBD)(\(\w+\))?(:|\W*$)|(<!-- *|\. )(TODO|FIXME):|: TBD\W*$",
        )
    });
    let line = STRING.replace_all(line, "_");
    wording::marker(&line).filter(|_| NOTE.is_match(&line) && !line.starts_with('#'))
}

fn in_code(line: &str) -> Option<Fingerprint> {
    let bare = STRING.replace_all(line, "_");
    let (code, comment) = bare.split_at(COMMENT.find(&bare).map_or(bare.len(), |at| at.start()));
    let is_unimplemented = UNIMPLEMENTED.is_match(code)
        || (RAISE.is_match(code)
            && STRING.find_iter(line).any(|m| wording::says_unfinished(m.as_str())));
    wording::in_comment(comment).or_else(|| is_unimplemented.then(|| wording::fingerprint(code)))
}
