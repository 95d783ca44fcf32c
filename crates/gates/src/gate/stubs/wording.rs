//! Patterns for comments and error messages that say work is missing.

use std::sync::LazyLock;

use dualloop_core::text::{pattern, shorten};
use regex::Regex;

use super::Fingerprint;

const FINGERPRINT_LENGTH: usize = 200;

/// A fast prefilter. It matches every line that any other pattern of this gate could match.
static HINT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i-u)todo|fixme|tbd|implement|unsupported|\.\.\.|(?u:…)|rest of|brevity| here",
        r"|unchanged|as before|^<<<<<<<|^>>>>>>>",
    ))
});
/// Matches a marker such as `TODO`, which opens its sentence or has a colon. Elsewhere it is an
/// ordinary word.
static MARKER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"(^[\s/#*!;%<>"'\d.-]*|[.;:|(\[#/-]\s+|\s[(\[])@?(?<a>TODO|FIXME|TBD)($|[\s:(,)\]|!"-]|\.($|\s))"#,
        r"|\s(?<b>(TODO|FIXME)(:|\(\S+\))|(FIXME|TBD)\.?\s*$)",
        r"|^[\s/#*!]*@?(?<c>(?i-u:fixme|todo:? (implement|fix|finish|handle)))(?-u:\b)",
    ))
});
static TO_DO_APP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^TODO([ -](?i-u:(item|list|app|application|task|comment|marker|state)s?\b|entr)|,? (->|[A-Z_]{4,}(,|$)))",
    )
});
static ELISION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i-u)^[\s/#*{<!-]*(",
        r"(\.\.\.|(?u:…))\s*\(?(the )?(rest of|(existing|remaining|other|previous) (\w+ )?(code|methods|functions|implementation|logic|tests|imports|fields|cases)|unchanged|same as before)",
        r"|\(?(the )?rest of (the )?\w+ (is |remains |stays |goes )?(unchanged|the same|omitted|here|as before)",
        r"|(\.\.\.|(?u:…))\s*\(?(\w+ ){0,4}(unchanged|omitted|as before)\b|(the )?rest (is )?unchanged",
        r"|(\w+ ){1,3}omitted for brevity|existing code (here|unchanged|\.\.\.)",
        r"|(add |put )?(your (code|logic|implementation) (goes )?|(code|logic|implementation) goes )here",
        r"|(placeholder|stub) implementation|in a real implementation",
        r"|(not (yet )?implemented( yet)?|to be implemented|implement (me|this|later|this later))[\s.!*/]*$)",
    ))
});
static UNFINISHED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"(?i-u)\b(not (yet )?implemented|unimplemented|implement me|to be implemented)\b"#,
        r#"|^[`'"](todo|fixme|tbd)(:|[`'"]$| implement)"#,
    ))
});

/// Follows a document line by line, to tell its examples of code from its own words.
#[derive(Default)]
pub struct Example {
    is_fenced: bool,
    /// It is under a `@example` tag.
    is_tagged: bool,
}

impl Example {
    pub fn holds(&mut self, line: &str) -> bool {
        let text = line.trim_start_matches([' ', '\t', '/', '*', '!']);
        self.is_fenced ^= text.starts_with("```") || text.starts_with("~~~");
        if text.starts_with('@') {
            self.is_tagged = text.starts_with("@example");
        }
        self.is_fenced || self.is_tagged || text.starts_with(">>> ") || text.starts_with("... ")
    }
}

pub fn is_hint(line: &str) -> bool {
    HINT.is_match(line)
}

/// Finds a marker in a line of a comment or of prose.
pub fn marker(line: &str) -> Option<Fingerprint> {
    let found = MARKER.captures(line)?;
    let start = ["a", "b", "c"].iter().find_map(|group| found.name(group))?.start();
    line.get(start..).filter(|note| !TO_DO_APP.is_match(note)).map(fingerprint)
}

/// Finds a marker, or a sign of omitted code, in a line of a comment.
pub fn in_comment(line: &str) -> Option<Fingerprint> {
    marker(line).or_else(|| ELISION.is_match(line).then(|| fingerprint(line)))
}

/// Whether an error's message, with its quotes, says that the code is yet to be written.
pub fn says_unfinished(message: &str) -> bool {
    UNFINISHED.is_match(message)
}

pub fn fingerprint(note: &str) -> Fingerprint {
    let letters: String = note.chars().filter(|c| c.is_alphanumeric()).collect();
    Fingerprint::Note(shorten(&letters.to_lowercase(), FINGERPRINT_LENGTH))
}
