//! JUnit XML, wherever in the output it stands.

use quick_xml::events::{BytesStart, Event};

use super::reading::Reading;
use super::{Counts, Name, Outcome, Reader};

const ROOT: &str = "<testsuite";

pub(super) const READER: Reader = Reader { marks: &[ROOT], in_parts: true, read };

struct Case {
    name: Name,
    /// `None` if it never got to run.
    outcome: Option<Outcome>,
}

fn read(mut output: &str, reading: &mut Reading) {
    while let Some(document) = output.find(ROOT).and_then(|at| output.get(at..)) {
        let mut xml = quick_xml::Reader::from_str(document);
        if let Some(cases) = cases(&mut xml) {
            sum_up(cases, reading);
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

/// What a child of `testcase` makes of the outcome, if anything.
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

fn sum_up(cases: Vec<Case>, reading: &mut Reading) {
    let mut counts = Counts::default();
    for Case { name, outcome } in cases {
        // Vitest names a file that did not load as its own test, and Surefire a class as none.
        let is_stand_in = name.last.is_empty() || name.last == name.home && name.last.contains('.');
        match outcome {
            None => reading.broke(&name.last),
            Some(Outcome::Failed) if is_stand_in => reading.broke(&name.home),
            Some(outcome) => {
                counts.tally(outcome);
                reading.list(name, outcome);
            }
        }
    }
    reading.sum_up(counts);
}

fn name(class: &str, title: &str) -> Name {
    let title = if title.contains('[') { title } else { Name::last_step(title) };
    Name::of_method(class, title)
}

fn attribute(tag: &BytesStart, key: &str) -> String {
    let value = tag.try_get_attribute(key).ok().flatten().map(|attribute| attribute.value);
    let raw = value.as_deref().unwrap_or_default();
    quick_xml::escape::unescape(raw).unwrap_or(raw.into()).into_owned()
}
