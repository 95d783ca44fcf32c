//! Colours a unified diff.

use super::{Styled, Tone};

pub fn diff(patch: &str) -> Styled {
    let (mut text, mut is_header) = (Styled::default(), true);
    for line in patch.split_inclusive('\n') {
        is_header = line.starts_with("diff ") || is_header && !line.starts_with("@@");
        let tone = match line.as_bytes()[0] {
            _ if is_header => Tone::Strong,
            b'@' => Tone::Name,
            b'+' => Tone::Good,
            b'-' => Tone::Bad,
            _ => Tone::Plain,
        };
        text.add(tone, line);
    }
    text
}
