//! Puts text into a Markdown page so that it is shown as it was written.

use super::printable;

/// The longest run of backticks that is kept as a code span. Renderers disagree about longer ones.
const LONGEST_DELIMITER: usize = 32;

/// One line of Markdown that shows the text: no tag, link, heading or mention in it takes effect.
///
/// Its code spans stay code spans, since our own messages use them and nothing in one is markup.
pub fn plain_line(text: &str) -> String {
    let text = printable(text).replace('\n', " ");
    let (mut line, mut rest) = (String::new(), text.trim());
    while let Some(c) = rest.chars().next() {
        let mut length = c.len_utf8();
        if c == '`' {
            let run = backticks(rest);
            let span = code_span(rest, run);
            line += &span.map_or_else(|| "\\`".repeat(run), str::to_owned);
            length = span.map_or(run, str::len);
        } else {
            let after = rest[length..].chars().next();
            line.extend(is_markup(c, &line, after).then_some('\\'));
            line.push(c);
            // GitHub takes no notice of a backslash before a mention.
            if c == '@' && !is_word(line.chars().nth_back(1)) && is_word(after) {
                line += "&#8203;";
            }
        }
        rest = &rest[length..];
    }
    line
}

/// [`plain_line`] for each line of the text.
pub fn plain_lines(text: &str) -> String {
    text.lines().map(plain_line).collect::<Vec<_>>().join("\n")
}

fn is_markup(c: char, before: &str, after: Option<char>) -> bool {
    match c {
        '\\' | '*' | '[' | ']' | '<' | '>' | '~' | '|' => true,
        // An amount of money opens no formula unless another sign closes it.
        '$' => !after.is_some_and(|after| after.is_ascii_digit()) || before.contains('$'),
        '&' => is_word(after) || after == Some('#'),
        '_' => !is_word(before.chars().next_back()) || !is_word(after),
        '#' => !is_word(after),
        '-' | '+' | '=' | ':' => before.is_empty(),
        '.' | ')' => {
            !before.is_empty() && before.bytes().all(|b| b.is_ascii_digit()) && !is_word(after)
        }
        _ => false,
    }
}

fn is_word(c: Option<char>) -> bool {
    c.is_some_and(char::is_alphanumeric)
}

fn backticks(text: &str) -> usize {
    text.len() - text.trim_start_matches('`').len()
}

/// The code span at the start of the text, if a run of `opening` backticks also closes it.
fn code_span(text: &str, opening: usize) -> Option<&str> {
    let mut end = opening;
    loop {
        end += text[end..].find('`')?;
        let run = backticks(&text[end..]);
        end += run;
        if run == opening {
            return (opening <= LONGEST_DELIMITER).then(|| &text[..end]);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

    use super::*;

    /// What a reader sees, or `None` if there is anything but text and code in paragraphs.
    fn rendered(markdown: &str) -> Option<String> {
        let options = Options::ENABLE_TABLES
            | Options::ENABLE_STRIKETHROUGH
            | Options::ENABLE_FOOTNOTES
            | Options::ENABLE_MATH;
        let text = |event| match event {
            Event::Text(text) | Event::Code(text) => Some(text.to_string()),
            Event::Start(Tag::Paragraph) | Event::End(TagEnd::Paragraph) | Event::SoftBreak => {
                Some(String::new())
            }
            _ => None,
        };
        Parser::new_ext(markdown, options).map(text).collect()
    }

    #[test]
    fn ordinary_prose_and_its_code_spans_are_left_alone() {
        let text = "Fixed parse_date (see #12) & `Vec<T>`, for $0.50: mail a@example.com.";
        assert_eq!(plain_line(text), text);
    }

    #[test]
    fn a_mention_notifies_nobody() {
        assert_eq!(plain_line("@acme/all and `@me`"), "@&#8203;acme/all and `@me`");
    }

    proptest! {
        #[test]
        fn any_text_is_shown_as_it_was_written(
            text in r"(<b>|<!--|&lt;|\[a\]\(b\)|---|1|a|[ \n]|[!-/:-?\[-`{-~]){0,24}"
        ) {
            let shown = rendered(&plain_lines(&text));
            let visible = |text: &str| text.replace(['`', ' ', '\n'], "");
            prop_assert_eq!(shown.as_deref().map(visible), Some(visible(&text)));
        }
    }
}
