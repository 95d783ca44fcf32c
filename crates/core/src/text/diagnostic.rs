//! Errors and warnings about an input file, shown with the line that caused them.

use std::cell::RefCell;
use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use super::count;

/// How many errors, or warnings, are shown for one file. The rest are counted.
const MAX_SHOWN: usize = 50;
/// How many characters of a long line are shown before the error's position, and after it.
const EXCERPT_CHARS: (usize, usize) = (60, 100);

/// A valid value, with the warnings that came from parsing it.
#[derive(Clone, Debug, PartialEq)]
pub struct Parsed<T> {
    pub value: T,
    pub warnings: Diagnostics,
}

/// A list of errors or warnings. It displays as plain text in a compiler's style, safe to print on
/// a terminal.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Diagnostics {
    shown: Vec<Diagnostic>,
    left_out: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Diagnostic {
    level: Level<'static>,
    file: String,
    excerpt: Option<Excerpt>,
    cause: String,
    help: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Excerpt {
    line: usize,
    text: String,
    highlight: Range<usize>,
}

impl Diagnostics {
    /// An error about a file as a whole. `message` is as for [`Problems::error`].
    pub(crate) fn about_file(file: &str, message: &str) -> Self {
        Self { shown: vec![Diagnostic::new(Level::ERROR, file, None, message)], left_out: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.shown.is_empty()
    }

    /// Drops the source excerpts, for errors that were found after parsing and so have no line.
    pub(crate) fn without_lines(mut self) -> Self {
        self.shown.iter_mut().for_each(|diagnostic| diagnostic.excerpt = None);
        self
    }

    pub(crate) fn append(&mut self, other: Self) {
        self.shown.extend(other.shown);
        self.left_out += other.left_out;
    }
}

impl std::error::Error for Diagnostics {}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts: Vec<String> = self.shown.iter().map(Diagnostic::render).collect();
        if self.left_out > 0 {
            parts.push(format!("… and {}", count(self.left_out, "more problem")));
        }
        f.write_str(&parts.join("\n\n"))
    }
}

impl Diagnostic {
    fn new(level: Level<'static>, file: &str, excerpt: Option<Excerpt>, message: &str) -> Self {
        let (cause, help) =
            message.rsplit_once("; ").map_or((message, None), |(c, h)| (c, Some(h)));
        Self { level, file: visible(file), excerpt, cause: visible(cause), help: help.map(visible) }
    }

    fn render(&self) -> String {
        let group = Group::with_title(self.level.clone().primary_title(&self.cause));
        let group = match &self.excerpt {
            Some(Excerpt { line, text, highlight }) => group.element(
                Snippet::source(text)
                    .path(&self.file)
                    .line_start(*line)
                    .annotation(AnnotationKind::Primary.span(highlight.clone())),
            ),
            None => group.element(Origin::path(&self.file)),
        };
        let help = self.help.iter().map(|help| Level::HELP.message(help));
        // Excerpts are clipped already.
        Renderer::plain().term_width(1000).render(&[group.elements(help)])
    }
}

impl Excerpt {
    /// The first line of `span`, clipped around its start.
    fn new(source: &str, span: &Range<usize>) -> Self {
        let source = source.trim_end_matches('\n');
        let (before, after) = source.split_at(source.floor_char_boundary(span.start));
        let line = before.bytes().filter(|&byte| byte == b'\n').count() + 1;
        let before = before.rsplit('\n').next().unwrap_or_default();
        let after = after.split('\n').next().unwrap_or_default();

        let mut text = match before.char_indices().nth_back(EXCERPT_CHARS.0) {
            Some((cut, _)) => format!("…{}", visible(&before[cut..])),
            None => visible(before),
        };
        let after = crate::text::shorten(after, EXCERPT_CHARS.1);
        let (highlight, rest) = after.split_at(after.floor_char_boundary(span.len()));
        let start = text.len();
        text += &visible(highlight);
        let highlight = start..text.len();
        Self { line, text: text + &visible(rest), highlight }
    }
}

/// Replaces control characters with a visible mark. They are not dropped, since one of them may be
/// the cause of the error.
fn visible(text: &str) -> String {
    let is_unsafe =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let show = |c: char| match c {
        '\t' => ' ',
        c if is_unsafe(c) => char::REPLACEMENT_CHARACTER,
        c => c,
    };
    text.chars().map(show).collect()
}

/// Collects what is wrong with one file while it is read.
pub(crate) struct Problems<'a> {
    file: &'a str,
    source: &'a str,
    errors: RefCell<Diagnostics>,
    warnings: RefCell<Diagnostics>,
}

impl<'a> Problems<'a> {
    pub fn new(file: &'a str, source: &'a str) -> Self {
        Self { file, source, errors: RefCell::default(), warnings: RefCell::default() }
    }

    pub fn source(&self) -> &'a str {
        self.source
    }

    /// Records an error. The message has the form "cause; help", like this crate's error types, and
    /// is shown in those two parts. It is built only if it will be shown, so it may be costly.
    pub fn error(&self, span: Range<usize>, message: impl FnOnce() -> String) {
        self.add(&self.errors, Level::ERROR, &span, message);
    }

    pub fn warn(&self, span: Range<usize>, message: impl FnOnce() -> String) {
        self.add(&self.warnings, Level::WARNING, &span, message);
    }

    fn add(
        &self,
        list: &RefCell<Diagnostics>,
        level: Level<'static>,
        span: &Range<usize>,
        message: impl FnOnce() -> String,
    ) {
        let mut list = list.borrow_mut();
        if list.shown.len() == MAX_SHOWN {
            list.left_out += 1;
        } else {
            let excerpt = Excerpt::new(self.source, span);
            let line_of = |shown: &Diagnostic| shown.excerpt.as_ref().map(|excerpt| excerpt.line);
            let place = list.shown.partition_point(|shown| line_of(shown) <= Some(excerpt.line));
            list.shown.insert(place, Diagnostic::new(level, self.file, Some(excerpt), &message()));
        }
    }

    pub fn line_of(&self, span: &Range<usize>) -> usize {
        Excerpt::new(self.source, span).line
    }

    /// The value, unless there was an error.
    pub fn finish<T>(self, value: T) -> Result<Parsed<T>, Diagnostics> {
        let errors = self.errors.into_inner();
        if errors.is_empty() {
            Ok(Parsed { value, warnings: self.warnings.into_inner() })
        } else {
            Err(errors)
        }
    }
}
