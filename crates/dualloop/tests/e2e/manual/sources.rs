//! The paths and identifiers in the maintainers' pages exist in the source.

use std::fs;

use super::pages::{Page, Span, assert_no_faults, root};

const FOLDERS: &[&str] = &[".ci/", ".github/", "crates/", "docs/", "examples/", "scripts/"];

fn is_path(span: &Span) -> bool {
    let is_ours = span.text.ends_with(".rs") || FOLDERS.iter().any(|f| span.text.starts_with(f));
    is_ours && !span.text.contains(' ') && !span.text.contains("NAME")
}

fn is_identifier(span: &Span) -> bool {
    span.text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

#[test]
fn the_paths_that_maintainers_are_sent_to_exist() {
    let pages = ["CONTRIBUTING.md", "docs/architecture.md", "docs/compatibility.md"];
    let paths: Vec<_> =
        pages.into_iter().flat_map(|page| Page::read(page).spans).filter(is_path).collect();
    assert!(!paths.is_empty());
    let missing = paths.iter().filter(|path| !root().join(&path.text).exists());
    assert_no_faults(missing.map(|path| format!("{}: there is no {}", path.place, path.text)));
}

#[test]
fn the_names_in_each_step_for_contributors_are_in_the_files_that_it_names() {
    let spans = Page::read("CONTRIBUTING.md").spans;
    let steps = spans.chunk_by(|a, b| a.item == b.item).filter(|step| step[0].item.is_some());
    let mut faults = Vec::new();
    for step in steps {
        let files = step.iter().filter(|span| is_path(span));
        let source: String =
            files.filter_map(|file| fs::read_to_string(root().join(&file.text)).ok()).collect();
        let words: Vec<_> = source.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
        let lost = step.iter().filter(|s| is_identifier(s) && !words.contains(&s.text.as_str()));
        faults.extend(lost.map(|name| format!("{}: no file has `{}`", name.place, name.text)));
    }
    assert_no_faults(faults);
}
