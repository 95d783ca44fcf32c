//! Reads JUnit XML, wherever it appears in the output.

use quick_xml::events::{BytesStart, Event};

use super::builder::RunBuilder;
use super::{Counts, Name, Outcome, Reader};

const ROOT: &str = "<testsuite";

pub(super) const READER: Reader = Reader { marks: &[ROOT], has_no_total: true, read };

struct Case {
    name: Name,
    /// `None` if the test never ran.
    outcome: Option<Outcome>,
}

fn read(mut output: &str, builder: &mut RunBuilder) {
    while let Some(document) = output.find(ROOT).and_then(|at| output.get(at..)) {
        let mut xml = quick_xml::Reader::from_str(document);
        if let Some(cases) = cases(&mut xml) {
            add_cases(cases, builder);
        }
        let read = usize::try_from(xml.buffer_position()).unwrap_or(usize::MAX);
        output = document.get(read.max(1)..).unwrap_or_default();
    }
}

/// The cases of one document, unless it is malformed.
fn cases(xml: &mut quick_xml::Reader<&[u8]>) -> Option<Vec<Case>> {
    xml.config_mut().expand_empty_elements = true;
    let mut cases: Vec<Case> = Vec::new();
    let mut depth = 0_usize;
    // The depth of the open `testcase`'s children.
    let mut case_depth = None;
    loop {
        match xml.read_event().ok()? {
            Event::Start(tag) => {
                if tag.name().as_ref() == "testcase" {
                    let name = name(&attribute(&tag, "classname"), &attribute(&tag, "name"));
                    cases.push(Case { name, outcome: Some(Outcome::Passed) });
                    case_depth = Some(depth + 1);
                } else if let Some(case) = cases.last_mut().filter(|_| case_depth == Some(depth)) {
                    case.outcome = outcome(&tag).unwrap_or(case.outcome);
                }
                depth += 1;
            }
            Event::End(_) if depth <= 1 => return Some(cases),
            Event::End(_) => {
                case_depth.take_if(|inside| *inside == depth);
                depth -= 1;
            }
            Event::Eof => return None,
            _ => {}
        }
    }
}

/// The outcome that a child element of `testcase` sets, if any.
fn outcome(child: &BytesStart) -> Option<Option<Outcome>> {
    let did_not_load =
        |message: &str| message == "collection failure" || message.starts_with("failed on setup");
    match child.name().as_ref() {
        "skipped" => Some(Some(Outcome::Skipped)),
        "error" if did_not_load(&attribute(child, "message")) => Some(None),
        "error" | "failure" => Some(Some(Outcome::Failed)),
        _ => None,
    }
}

fn add_cases(cases: Vec<Case>, builder: &mut RunBuilder) {
    let mut counts = Counts::default();
    for Case { name, outcome } in cases {
        // After a load error, Vitest names the test after its file, and Surefire gives no name.
        let is_load_error =
            name.last.is_empty() || name.last == name.home && name.last.contains('.');
        match outcome {
            None => builder.add_load_error(&name.last),
            Some(Outcome::Failed) if is_load_error => builder.add_load_error(&name.home),
            Some(outcome) => {
                counts.tally(outcome);
                builder.add_result(name, outcome);
            }
        }
    }
    builder.add_summary(counts);
}

fn name(class: &str, title: &str) -> Name {
    let title = if title.contains('[') { title } else { Name::last_segment(title) };
    Name::of_method(class, title)
}

fn attribute(tag: &BytesStart, key: &str) -> String {
    let value = tag.try_get_attribute(key).ok().flatten().map(|attribute| attribute.value);
    let raw = value.as_deref().unwrap_or_default();
    quick_xml::escape::unescape(raw).unwrap_or(raw.into()).into_owned()
}
