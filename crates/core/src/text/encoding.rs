//! Turns the bytes of a file into text, and an edited text back into bytes.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::diagnostic::Diagnostics;

/// Reads UTF-8, or UTF-16 with a byte order mark. Every line of the result ends in LF.
pub fn decode(name: &str, bytes: &[u8]) -> Result<String, Diagnostics> {
    let refuse = |cause: &str| {
        Err(Diagnostics::about_file(name, &format!("{cause}; save it as UTF-8 text")))
    };
    let (text, encoding, is_damaged) = UTF_8.decode(bytes);
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    if text.contains('\0') {
        return refuse("this file is binary, UTF-32, or UTF-16 with no byte order mark");
    }
    if is_damaged {
        let line =
            text.chars().take_while(|&c| c != char::REPLACEMENT_CHARACTER).filter(|&c| c == '\n');
        let (line, encoding) = (line.count() + 1, encoding.name());
        return refuse(&format!(
            "line {line} is not {encoding}: it is damaged or in an older encoding"
        ));
    }
    Ok(text)
}

/// Decodes a project's file leniently, for the gates. `None` if it is binary. `is_text` says that
/// the file's name or old content shows it to be text, and then it never counts as binary.
pub fn readable(bytes: &[u8], is_text: bool) -> Option<String> {
    let zeros = bytes.iter().filter(|&&byte| byte == 0).count();
    // A byte order mark must not hide plain ASCII, whether that follows it or was appended.
    let text = match UTF_8.decode(bytes) {
        (text, _, false) if zeros > 0 => text,
        _ => String::from_utf8_lossy(bytes),
    };
    let (mut text, is_wide) = (text.into_owned(), zeros * 4 >= bytes.len());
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

/// Encodes `edited` the way `original` was saved: with the same encoding, byte order mark and
/// ending for each line.
pub fn encode_like(original: &[u8], edited: &str) -> Vec<u8> {
    let (saved, encoding, _) = UTF_8.decode(original);
    let mut endings = saved.match_indices(['\r', '\n']).filter_map(|(at, ending)| match ending {
        "\r" if saved[at..].starts_with("\r\n") => Some("\r\n"),
        "\n" if saved[..at].ends_with('\r') => None,
        _ => Some(ending),
    });
    let mut text = String::from_iter(Encoding::for_bom(original).map(|_| '\u{feff}'));
    let mut ending = "\n";
    for (index, line) in edited.split('\n').enumerate() {
        if index > 0 {
            ending = endings.next().unwrap_or(ending);
            text += ending;
        }
        text += line;
    }
    // `encoding_rs` does not write UTF-16.
    if encoding == UTF_16LE {
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    } else if encoding == UTF_16BE {
        text.encode_utf16().flat_map(u16::to_be_bytes).collect()
    } else {
        text.into_bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_unicode_form_gives_the_same_text() {
        let text = "\u{feff}a = 'größer 一 🦀'\r\nb\rc\n";
        let little = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [text.into(), text[3..].into(), little, big] as [Vec<u8>; 4] {
            assert_eq!(decode("f", &bytes).unwrap(), "a = 'größer 一 🦀'\nb\nc\n");
            assert_eq!(encode_like(&bytes, &decode("f", &bytes).unwrap()), bytes);
        }
    }

    #[test]
    fn text_is_readable_in_any_encoding_or_with_nul_bytes_but_an_image_is_not() {
        let wide: Vec<_> =
            "\u{feff}key = größer".encode_utf16().flat_map(u16::to_le_bytes).collect();
        let wider: Vec<_> = "key = 1".chars().flat_map(|c| u32::from(c).to_be_bytes()).collect();
        let padded = [&[0; 9_000][..], b"key = 1"].concat();
        for bytes in [&wide, &wider, &padded, &b"a\0b\0 and then key = 1!"[..], b"\xff\xfekey = 1 "]
        {
            assert!(readable(bytes, false).unwrap().contains("key = "), "{bytes:?}");
        }
        let appended = [b"\xff\xfea\0b\0\n\0", &b"key = 1"[..]].concat();
        assert!(readable(&appended, false).unwrap().contains("key = 1"));
        let picture: Vec<_> = (0..=255).collect();
        assert_eq!(readable(&picture, false), None);
    }

    #[test]
    fn anything_else_is_refused_with_its_cause() {
        for (bytes, cause) in [
            (&b"\x89PNG\r\n\x1a\n\x00\xff\x00"[..], "binary"),
            (b"a\0=\x001\0", "no byte order mark"),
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
