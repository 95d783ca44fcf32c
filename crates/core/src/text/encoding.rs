//! Turning the bytes of an input file into text, whichever editor saved it.

use super::diagnostic::Diagnostics;

type ReadUnit = fn([u8; 2]) -> u16;

/// Reads UTF-8 or UTF-16, with or without a byte order mark. Every line of the result ends in LF.
pub fn decode(name: &str, bytes: &[u8]) -> Result<String, Diagnostics> {
    let refuse = |cause: &str| {
        Err(Diagnostics::about_file(name, &format!("{cause}; save it as UTF-8 text")))
    };
    if bytes.starts_with(b"\xff\xfe\0\0") || bytes.starts_with(b"\0\0\xfe\xff") {
        return refuse("this file is in UTF-32");
    }
    let (decoded, encoding) = match utf16_order(bytes) {
        Some(read_unit) => (utf16(bytes, read_unit), "UTF-16"),
        None if bytes.contains(&0) => return refuse("this file is binary, not text"),
        None => (utf8(bytes), "UTF-8"),
    };
    match decoded {
        Ok(text) if text.contains('\0') => refuse("this file is binary, not text"),
        Ok(text) => Ok(unix_lines(text.trim_start_matches('\u{feff}'))),
        Err(valid_start) => {
            let line = unix_lines(&valid_start).matches('\n').count() + 1;
            refuse(&format!("line {line} is not {encoding}: it is damaged or in an older encoding"))
        }
    }
}

/// The text of a project's file, as well as it can be read. `None` if it is binary, which one that
/// `is_text` by its name or its past never is.
pub fn readable(bytes: &[u8], is_text: bool) -> Option<String> {
    let zeros = bytes.iter().filter(|&&byte| byte == 0).count();
    let has_mark = matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
    let is_wide = zeros * 4 >= bytes.len();
    let as_utf16 = utf16_order(bytes).filter(|_| zeros > 0 && (has_mark || is_wide));
    let mut text = (as_utf16.and_then(|read_unit| utf16(bytes, read_unit).ok()))
        .unwrap_or_else(|| String::from_utf8_lossy(bytes).into_owned());
    if is_wide {
        text.retain(|c| c != '\0');
    }
    let is_odd = |c: &char| {
        *c == char::REPLACEMENT_CHARACTER || c.is_control() && !"\0\t\n\r\x0c\x1b".contains(*c)
    };
    // A few odd bytes may be a damaged byte order mark, or another alphabet's letters.
    let is_binary = zeros > 0
        && text.chars().filter(is_odd).count().saturating_sub(4) * 10 > text.chars().count();
    (is_text || !is_binary).then(|| text.trim_start_matches('\u{feff}').to_owned())
}

/// Writes an edit of the text of `original` as that was saved: with its encoding, its byte order
/// mark and each line's own ending.
pub fn encode_like(original: &[u8], edited: &str) -> Vec<u8> {
    let order = utf16_order(original);
    let saved = order.map_or_else(|| utf8(original), |read_unit| utf16(original, read_unit));
    let saved = saved.unwrap_or_default();
    let mut endings = saved.match_indices(['\r', '\n']).filter_map(|(at, ending)| match ending {
        "\r" if saved[at..].starts_with("\r\n") => Some("\r\n"),
        "\n" if saved[..at].ends_with('\r') => None,
        _ => Some(ending),
    });
    let mut text: String = saved.chars().take_while(|&c| c == '\u{feff}').collect();
    let mut ending = "\n";
    for (index, line) in edited.split('\n').enumerate() {
        if index > 0 {
            ending = endings.next().unwrap_or(ending);
            text += ending;
        }
        text += line;
    }
    match order {
        // Swapping bytes is its own inverse.
        Some(read_unit) => text
            .encode_utf16()
            .flat_map(|unit| read_unit(unit.to_le_bytes()).to_le_bytes())
            .collect(),
        None => text.into_bytes(),
    }
}

/// Without a mark, UTF-16 shows in its ASCII characters, whose zero bytes are all on one side.
fn utf16_order(bytes: &[u8]) -> Option<ReadUnit> {
    let (units, odd_byte) = bytes.as_chunks::<2>();
    let zeros = |side: usize| units.iter().filter(|unit| unit[side] == 0).count();
    let mostly_on = |side: usize| odd_byte.is_empty() && zeros(side) > 2 * zeros(1 - side) + 1;
    match bytes {
        [0xff, 0xfe, ..] => Some(u16::from_le_bytes),
        [0xfe, 0xff, ..] => Some(u16::from_be_bytes),
        _ if mostly_on(1) => Some(u16::from_le_bytes),
        _ if mostly_on(0) => Some(u16::from_be_bytes),
        _ => None,
    }
}

/// The text or, as the error, what came before the first fault.
fn utf8(bytes: &[u8]) -> Result<String, String> {
    match bytes.utf8_chunks().next() {
        None => Ok(String::new()),
        Some(chunk) if chunk.invalid().is_empty() => Ok(chunk.valid().to_owned()),
        Some(chunk) => Err(chunk.valid().to_owned()),
    }
}

/// The text or, as the error, what came before the first fault.
fn utf16(bytes: &[u8], read_unit: ReadUnit) -> Result<String, String> {
    let (units, odd_byte) = bytes.as_chunks::<2>();
    let mut text = String::new();
    for character in char::decode_utf16(units.iter().copied().map(read_unit)) {
        let Ok(character) = character else { return Err(text) };
        text.push(character);
    }
    if odd_byte.is_empty() { Ok(text) } else { Err(text) }
}

fn unix_lines(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_unicode_form_gives_the_same_text() {
        for mark in ["", "\u{feff}"] {
            let text = format!("{mark}a = 'größer 一 🦀'\r\nb\rc\n");
            let little = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let big = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
            for bytes in [text.into_bytes(), little, big] {
                assert_eq!(decode("f", &bytes).unwrap(), "a = 'größer 一 🦀'\nb\nc\n");
                assert_eq!(encode_like(&bytes, &decode("f", &bytes).unwrap()), bytes);
            }
        }
    }

    #[test]
    fn the_gates_read_any_encoding_and_past_nul_bytes_but_no_picture() {
        let wide: Vec<_> =
            "\u{feff}key = größer".encode_utf16().flat_map(u16::to_le_bytes).collect();
        let wider: Vec<_> = "key = 1".chars().flat_map(|c| u32::from(c).to_be_bytes()).collect();
        let padded = [&[0; 9_000][..], b"key = 1"].concat();
        for bytes in [&wide, &wider, &padded, &b"a\0b\0 and then key = 1!"[..], b"\xff\xfekey = 1 "]
        {
            assert!(readable(bytes, false).unwrap().contains("key = "), "{bytes:?}");
        }
        let picture: Vec<_> = (0..=255).collect();
        assert_eq!(readable(&picture, false), None);
    }

    #[test]
    fn anything_else_is_refused_with_its_cause() {
        for (bytes, cause) in [
            (&b"\x89PNG\r\n\x1a\n\x00\xff\x00"[..], "binary"),
            (b"a = 1\0", "binary"),
            (b"a = 1\r\nb = 'gr\xf6\xdfer'", "line 2 is not UTF-8"),
            (b"\xff\xfea\0\n\0b", "line 2 is not UTF-16"),
            (b"\xff\xfe\0\xd8a\0", "line 1 is not UTF-16"),
            (b"\xff\xfe\0\0a\0\0\0", "UTF-32"),
        ] {
            let error = decode("plan.toml", bytes).unwrap_err().to_string();
            assert!(error.contains(cause) && error.contains("plan.toml"), "{error}");
        }
    }
}
