//! Every link resolves, and every page is listed in the README.

use super::pages::{self, Page, assert_no_faults, root};

fn fault(page: &Page, target: &str) -> Option<&'static str> {
    if target.contains("://") {
        return None;
    }
    let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
    let path = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
    if !root().join(&path).exists() {
        return Some("no such file");
    }
    let is_there = anchor.is_empty() || Page::read(path.as_str()).anchors.contains(&anchor.into());
    (!is_there).then_some("no such heading")
}

#[test]
fn every_relative_link_and_anchor_resolves() {
    let pages = pages::all();
    let links = pages.iter().flat_map(|page| page.links.iter().map(move |link| (page, link)));
    assert_no_faults(links.filter_map(|(page, link)| {
        Some(format!("{}: {}: {}", link.place, link.target, fault(page, &link.target)?))
    }));
}

#[test]
fn a_broken_link_is_noticed() {
    let page = Page::read("docs/plans.md");
    assert_eq!(fault(&page, "../README.md#limits"), None);
    assert_eq!(fault(&page, "README.md"), Some("no such file"));
    assert_eq!(fault(&page, "#nowhere"), Some("no such heading"));
}

#[test]
fn every_page_is_in_the_readmes_table() {
    let links = Page::read("README.md").links;
    let is_listed = |page: &Page| links.iter().any(|l| l.is_in_table && page.path == l.target);
    let pages = pages::all().into_iter().filter(|page| page.path.starts_with("docs"));
    assert_no_faults(pages.filter(|page| !is_listed(page)).map(|page| page.path.into_string()));
}
