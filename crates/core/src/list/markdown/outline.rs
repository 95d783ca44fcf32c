//! The headings and boxes of a Markdown file, and what belongs to each.

use std::ops::Range;

use super::line::{Checkbox, SourceLine, lines, normalise};
use crate::list::Edit;
use crate::text::diagnostic::Problems;

#[derive(Default)]
pub(super) struct Outline {
    pub headings: Vec<Heading>,
    pub entries: Vec<BoxEntry>,
    /// Each fenced block: its first line, and its content.
    pub code: Vec<(Range<usize>, String)>,
}

pub(super) struct Heading {
    pub line: Range<usize>,
    pub text: String,
    pub level: usize,
    /// The lines below it that belong to no box.
    pub prose: Vec<String>,
    parent: Option<usize>,
}

/// A box, with its text.
pub(super) struct BoxEntry {
    pub line: Range<usize>,
    pub text: String,
    pub details: Vec<String>,
    pub is_ticked: bool,
    pub is_in_progress: bool,
    pub is_optional: bool,
    /// Its bullet is a number.
    pub is_numbered: bool,
    /// It is indented below another box.
    pub is_nested: bool,
    pub heading: Option<usize>,
    state: Range<usize>,
    indent: usize,
}

impl BoxEntry {
    pub fn tick(&self) -> Edit {
        Edit { span: self.state.clone(), text: "x".into() }
    }
}

impl Outline {
    /// `None` if nothing in the text looks like a box.
    pub fn read(text: &str, problems: &Problems) -> Option<Self> {
        let lines: Vec<SourceLine> = lines(text).collect();
        if !lines.iter().any(|line| line.checkbox().is_some() || line.resembles_open_box()) {
            return None;
        }
        let mut reader = Reader { outline: Self::default(), within: Vec::new(), problems };
        let mut position = front_matter_length(&lines);
        reader.report_skipped_boxes(&lines[..position], "the front matter", true);
        while position < lines.len() {
            let follows_text = position > 0 && !lines[position - 1].text.is_empty();
            position += reader.read_block(&lines[position..], follows_text);
        }
        if reader.outline.entries.is_empty() {
            let first = lines.iter().find(|line| line.resembles_open_box())?;
            problems.error(first.span.clone(), || {
                "no box in this file is a task; write each as `- [ ] text`, outside code and \
                 comments"
                    .into()
            });
        }
        Some(reader.outline)
    }

    pub fn title(&self) -> Option<&str> {
        self.headings.first().filter(|first| first.level == 1).map(|first| first.text.as_str())
    }

    /// The nearest heading above the box for which `fits` is true.
    pub fn section(&self, entry: &BoxEntry, fits: impl Fn(&Heading) -> bool) -> Option<usize> {
        self.above(entry).find(|&heading| fits(&self.headings[heading]))
    }

    /// The headings that the box is under, the nearest first.
    pub fn above(&self, entry: &BoxEntry) -> impl Iterator<Item = usize> {
        std::iter::successors(entry.heading, |&heading| self.headings[heading].parent)
    }

    /// Each box that is a task, with the nested boxes after it that are not.
    pub fn tasks(&self, is_task: impl Fn(&BoxEntry) -> bool) -> Vec<(&BoxEntry, Vec<&BoxEntry>)> {
        let groups = self.entries.chunk_by(|_, next| next.is_nested && !is_task(next));
        let groups = groups.filter_map(<[BoxEntry]>::split_first);
        groups.map(|(own, steps)| (own, steps.iter().collect())).collect()
    }
}

/// The number of lines of front matter, or 0 if there is none.
fn front_matter_length(lines: &[SourceLine]) -> usize {
    let [first, key, rest @ ..] = lines else { return 0 };
    let has_key = key.text.starts_with(char::is_alphabetic) && key.text.contains(':');
    let end = rest.iter().position(|line| line.text == "---");
    end.filter(|_| first.text == "---" && has_key).map_or(0, |end| end + 3)
}

struct Reader<'a> {
    outline: Outline,
    /// The boxes that the next line may belong to, the outermost first.
    within: Vec<usize>,
    problems: &'a Problems<'a>,
}

impl Reader<'_> {
    /// Reads the block that begins with the first line, and returns its length in lines.
    fn read_block(&mut self, lines: &[SourceLine], follows_text: bool) -> usize {
        let [line, rest @ ..] = lines else { return 1 };
        if let Some(fence) = line.fence() {
            return self.code(lines, fence);
        }
        if line.text.starts_with("<!--") {
            let end = lines.iter().position(|line| line.text.contains("-->"));
            let length = end.map_or(lines.len(), |end| end + 1);
            self.report_skipped_boxes(&lines[..length], "a comment", end.is_some());
            return length;
        }
        if let Some(checkbox) = line.checkbox() {
            self.entry(line, &checkbox);
            return 1;
        }
        if line.resembles_open_box() {
            self.problems.warn(line.span.clone(), || {
                "this looks like an open box, but is not taken as a task; begin a line with \
                 `- [ ]` to make it one"
                    .into()
            });
        }
        let is_underlined = |mark| {
            !follows_text
                && !line.is_bullet()
                && rest.first().is_some_and(|next| next.is_only(mark))
        };
        if let Some((level, text)) = line.heading() {
            self.heading(line, level, text);
        } else if line.is_only('-') || line.is_only('*') {
            self.within.clear();
        } else if line.text.is_empty() {
            return 1;
        } else if is_underlined('=') || is_underlined('-') {
            self.heading(line, if is_underlined('=') { 1 } else { 2 }, line.text);
            return 2;
        } else {
            self.prose(line, follows_text, normalise(line.text));
        }
        1
    }

    fn code(&mut self, lines: &[SourceLine], fence: &str) -> usize {
        let closes =
            |line: &SourceLine| line.fence() == Some(line.text) && line.text.starts_with(fence);
        let end = lines.iter().skip(1).position(closes).map(|end| end + 1);
        let (first, content) = (&lines[0], &lines[1..end.unwrap_or(lines.len())]);
        self.report_skipped_boxes(&lines[..=content.len()], "a block of code", end.is_some());
        let indented =
            |line: &SourceLine| " ".repeat(line.indent.saturating_sub(first.indent)) + line.text;
        let code = content.iter().map(indented).collect::<Vec<_>>().join("\n");
        self.prose(first, false, format!("{}\n{code}\n{fence}", first.text));
        self.outline.code.push((first.span.clone(), code));
        content.len() + 2
    }

    fn report_skipped_boxes(&self, block: &[SourceLine], kind: &str, is_closed: bool) {
        let Some(open) = block.iter().find(|line| line.resembles_open_box()) else { return };
        if is_closed {
            self.problems.warn(open.span.clone(), || {
                format!("boxes in {kind} are not taken as tasks; move this one out if it is one")
            });
        } else {
            self.problems.error(block[0].span.clone(), || {
                format!("{kind} begins here and never ends, so it hides open tasks; close it")
            });
        }
    }

    fn heading(&mut self, line: &SourceLine, level: usize, text: &str) {
        let headings = &mut self.outline.headings;
        let parent = std::iter::successors(headings.len().checked_sub(1), |&h| headings[h].parent)
            .find(|&heading| headings[heading].level < level);
        let line = line.span.clone();
        headings.push(Heading { line, text: normalise(text), level, prose: Vec::new(), parent });
        self.within.clear();
    }

    fn entry(&mut self, line: &SourceLine, checkbox: &Checkbox) {
        let text = normalise(checkbox.text);
        if text.is_empty() {
            if !checkbox.is_ticked {
                let message = || "this box has no text, so it is left out; say what to do".into();
                self.problems.warn(line.span.clone(), message);
            }
            return;
        }
        // One extra space of indent is a typo, and two are a new level.
        self.close_boxes_from(line.indent.saturating_sub(1));
        self.outline.entries.push(BoxEntry {
            line: line.span.clone(),
            text,
            details: Vec::new(),
            is_ticked: checkbox.is_ticked,
            is_in_progress: checkbox.is_in_progress,
            is_optional: checkbox.is_optional,
            is_numbered: checkbox.is_numbered,
            is_nested: !self.within.is_empty(),
            heading: self.outline.headings.len().checked_sub(1),
            state: checkbox.state.clone(),
            indent: line.indent,
        });
        self.within.push(self.outline.entries.len() - 1);
    }

    fn prose(&mut self, line: &SourceLine, follows_text: bool, text: String) {
        // Kiro sometimes does not indent the details of a numbered task.
        let is_numbered =
            |&last: &usize| self.outline.entries[last].text.starts_with(char::is_numeric);
        let runs_on = !line.is_bullet() || self.within.last().is_some_and(is_numbered);
        if !(follows_text && runs_on) {
            self.close_boxes_from(line.indent);
        }
        match (self.within.last(), self.outline.headings.last_mut()) {
            (Some(&entry), _) => self.outline.entries[entry].details.push(text),
            (None, Some(heading)) => heading.prose.push(text),
            (None, None) => {}
        }
    }

    fn close_boxes_from(&mut self, indent: usize) {
        while self
            .within
            .pop_if(|&mut entry| self.outline.entries[entry].indent >= indent)
            .is_some()
        {}
    }
}
