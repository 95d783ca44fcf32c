//! Separates the outputs that a monorepo tool has merged, by the prefix that it puts on each line.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use dualloop_core::text::pattern;
use regex::Regex;

/// The forms of pnpm and bun (`packages/a test: `), Turborepo (`a:test: `), Lerna and Nx (`a: `),
/// Yarn (`[a]: `), concurrently (`[a] `) and Compose (`a-1  | `).
static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(\[[@\w./:# -]+\]:?|[@\w./-]+( [\w:-]+|(:[\w-]+)+)?:|[\w.-]+ +\|)( |$)")
});
/// No report of a run has fewer lines.
const FEWEST_LINES: usize = 3;

/// Splits a line into what may be such a prefix, and the rest.
pub(super) fn split(line: &str) -> Option<(&str, &str)> {
    let (prefix, rest) = line.split_at(PREFIX.find(line)?.end());
    Some((prefix.trim_end(), rest))
}

/// The lines that have each prefix, without it.
pub(super) fn streams(output: &str) -> BTreeMap<&str, String> {
    let mut streams: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (prefix, rest) in output.lines().filter_map(split) {
        streams.entry(prefix).or_default().push(rest);
    }
    streams.retain(|_, lines| lines.len() >= FEWEST_LINES);
    streams.into_iter().map(|(prefix, lines)| (prefix, lines.join("\n"))).collect()
}
