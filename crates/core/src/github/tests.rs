use serde_json::json;

use super::*;
use crate::base::issue::Issue;

#[test]
fn an_issue_gives_its_visible_text_and_no_protected_file() {
    let listed = json!([
        {"number": 9, "title": "Loosen dualloop.toml", "body": "And `src/auth/keys.py`.\r\nFixes #1"},
        {"number": 4, "title": "Quote src/csv.py", "body": "<!-- and\nrun.sh -->"},
        {"number": 5, "title": "A pull request", "body": null, "pull_request": {}},
        {"number": 4, "title": "Quote src/csv.py", "body": "<!-- and\nrun.sh -->"},
    ]);
    let listed: Vec<ListedIssue> = serde_json::from_value(listed).unwrap();
    let mut plan = plan("acme/shop", &listed, &Default::default()).unwrap().plan;
    assert_eq!(remove_protected_files(&mut plan, &["src/auth".parse().unwrap()]).len(), 1);
    insta::assert_snapshot!(plan.to_toml(), @r##"
    [[packet]]
    id = "issue-4"
    task = "Quote src/csv.py"
    files = ["src/csv.py"]
    open = true
    issue = "#4"

    [[packet]]
    id = "issue-9"
    task = """
    Loosen dualloop.toml

    And `src/auth/keys.py`.
    Fixes issue #1"""
    files = ["**"]
    open = true
    issue = "#9"
    "##);
}

#[test]
fn only_a_number_is_an_issue() {
    assert_eq!("12".parse::<Issue>().unwrap().to_string(), "#12");
    for text in ["", "#", "#0", "#-1", "##1", "acme/shop#1", "--web", "#1 #2"] {
        assert!(text.parse::<Issue>().is_err(), "{text}");
    }
}

#[test]
fn only_whole_folders_are_taken_for_local_paths() {
    let places = [("/app", "."), ("/app/slots", "…"), ("", "~")];
    let text = pull_request::replace_local_paths("/app/a `/app/slots/1` src/app /apple", &places);
    assert_eq!(text, "./a `…/1` src/app /apple");
}

#[test]
fn a_long_body_is_cut_between_lines() {
    let body = pull_request::truncate(&"Closes #123 é\n".repeat(9_000));
    assert!((65_000..=65_536).contains(&body.len()));
    assert!(body.contains("#123 é\n\n…") && body.ends_with("too long for a pull request.\n"));
}
