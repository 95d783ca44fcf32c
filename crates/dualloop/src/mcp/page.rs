//! Splits a long result into pages, so that it does not flood a model's context.

use super::ToolResult;

/// The page size: about 5,000 tokens, which is below the size at which clients truncate a result.
pub const BYTES: usize = 16_000;

/// One page of the text, for a tool that takes an `offset`.
pub fn at(text: &str, offset: usize) -> ToolResult {
    if offset > 0 && offset >= text.len() {
        return Err(format!("`offset` is past the end: there are {} bytes.", text.len()));
    }
    let (page, rest) = split(&text[text.floor_char_boundary(offset)..]);
    if rest.is_empty() {
        return Ok(page.into());
    }
    let (left, next) = (rest.len(), text.len() - rest.len());
    Ok(format!("{page}\n[{left} more bytes. Call again with offset {next} for them.]"))
}

/// The first page of the text, for a tool that takes no `offset`.
pub fn first(text: &str) -> String {
    match split(text) {
        (page, "") => page.into(),
        (page, rest) => format!(
            "{page}\n[{} more bytes. The same dualloop command in a shell prints them all.]",
            rest.len()
        ),
    }
}

/// Splits off one page, at a line end unless that would waste half of the page.
fn split(text: &str) -> (&str, &str) {
    if text.len() <= BYTES {
        return (text, "");
    }
    let most = text.floor_char_boundary(BYTES);
    let line_end = text[..most].rfind('\n').filter(|&end| end > BYTES / 2);
    text.split_at(line_end.map_or(most, |end| end + 1))
}
