//! Patterns and scopes, checked against a naive matcher and every short path.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub(crate) fn scope(patterns: &[&str]) -> Scope {
    Scope::new(patterns.iter().map(|text| pattern(text)).collect())
}

fn pattern(text: &str) -> Pattern {
    text.parse().unwrap()
}

#[track_caller]
fn assert_owns(patterns: &[&str], owned: &[&str], not_owned: &[&str]) {
    let contains = |path: &&str| scope(patterns).contains(&RepoPath::from_git(*path));
    let found: Vec<&str> = owned.iter().chain(not_owned).copied().filter(contains).collect();
    assert_eq!(found, owned);
}

#[test]
fn paths_may_be_typed_as_people_type_them() {
    for (typed, normal) in [
        ("./a", "a"),
        ("docs/", "docs"),
        ("a//b/./c", "a/b/c"),
        (".", "**"),
        ("./", "**"),
        (r".\src\main.rs", "src/main.rs"),
        ("src/*/", "src/*/**"),
        ("src/**/", "src/**"),
        ("**/**/a", "**/a"),
        ("src/**.rs", "src/**/*.rs"),
        (".github/.gitignore", ".github/.gitignore"),
        ("~backup", "~backup"),
    ] {
        assert_eq!(pattern(typed).to_string(), normal);
    }
}

#[test]
fn nothing_outside_the_work_tree_can_be_named() {
    let error = |typed: &str| typed.parse::<Pattern>().unwrap_err();
    for typed in ["/etc/hosts", "/", r"C:\src", "c:/src", r"\\host\share", "~/x", "~", "./~/x"] {
        assert_eq!(error(typed), InvalidPattern::Absolute(typed.into()));
    }
    for typed in ["..", "../x", "src/../../x", r"a\..\b"] {
        assert_eq!(error(typed), InvalidPattern::Parent(typed.into()));
    }
    for typed in [".git", "./.GIT/config", "sub/.git/hooks/*"] {
        assert_eq!(error(typed), InvalidPattern::Git(typed.into()));
    }
    assert_eq!(error(".dualloop/x"), InvalidPattern::Records(".dualloop/x".into()));
    assert_eq!(error("src\new"), InvalidPattern::Control('\n'));
    assert_eq!([error(""), error(" ")], [InvalidPattern::Empty, InvalidPattern::Empty]);
    assert_eq!(error(&"a".repeat(2000)), InvalidPattern::TooLong);
}

#[test]
fn a_path_covers_what_is_beneath_it_and_a_glob_only_files() {
    assert_owns(&["lib"], &["lib", "lib/a/b.py"], &["library", "src/lib"]);
    assert_owns(&["src/*"], &["src/a", "src/.env"], &["src", "src/a/b"]);
    assert_owns(&["src/**"], &["src/a", "src/a/b"], &["src"]);
    assert_owns(&["a/**/b?"], &["a/bö", "a/x/y/b*"], &["a/xb1", "a/b", "a/b1/c"]);
    assert_owns(&["app/[id]/{a,b}*"], &["app/[id]/{a,b}.ts"], &["app/i/a.ts"]);
}

#[test]
fn the_settings_file_is_owned_only_by_its_exact_name() {
    assert_owns(&[".", "*.toml", "dualloop.*"], &["sub/dualloop.toml"], &["dualloop.toml"]);
    assert_owns(&["./dualloop.toml"], &["dualloop.toml"], &[]);
}

#[test]
fn a_manifest_implies_its_lock_files() {
    assert_owns(&["package.json"], &["yarn.lock", "bun.lockb"], &["web/yarn.lock", "Cargo.lock"]);
    assert_owns(&["*.toml"], &["Cargo.lock", "uv.lock"], &["a/Cargo.lock", "go.sum"]);
    assert_owns(&["**/go.mod"], &["go.sum", "a/b/go.sum"], &["Cargo.lock"]);
    assert_owns(&["a/go.mod"], &["a/go.sum"], &["go.sum"]);
    assert!(scope(&["Cargo.toml"]).overlaps(&scope(&["Cargo.lock"])));
}

#[test]
fn a_test_file_implies_its_snapshots() {
    for (test, own, other) in [
        ("src/a.test.ts", "src/__snapshots__/a.test.ts.snap", "src/__snapshots__/b.test.ts.snap"),
        ("e2e/a.spec.ts", "e2e/a.spec.ts-snapshots/x.png", "e2e/b.spec.ts-snapshots/x.png"),
        ("tests/test_a.py", "tests/__snapshots__/test_a.ambr", "tests/__snapshots__/test_b.ambr"),
        ("src/a.rs", "src/snapshots/app__a__tests__x.snap", "src/snapshots/app__b__tests__x.snap"),
        ("src/*.js", "src/__snapshots__/a.test.js.snap", "lib/__snapshots__/a.test.js.snap"),
    ] {
        assert_owns(&[test], &[own], &[other]);
    }
    assert!(!scope(&["src/a.rs", "a.test.js"]).overlaps(&scope(&["src/b.rs", "b.test.js"])));
}

#[test]
fn a_member_named_in_full_implies_its_workspaces_lock_file() {
    let locks = ["rs/crates/a/Cargo.lock", "rs/Cargo.lock", "Cargo.lock"];
    assert_owns(&["rs/crates/a/Cargo.toml"], &locks, &["rs/crates/b/Cargo.lock"]);
    assert_owns(&["rs/crates/*/Cargo.toml"], &locks, &[]);
    assert_owns(&["rs/crates/a"], &locks[..1], &locks[1..]);
    assert!(scope(&["crates/a/Cargo.toml"]).overlaps(&scope(&["crates/b/Cargo.toml"])));
    assert!(!scope(&["crates/a/**"]).overlaps(&scope(&["crates/b/*"])));
}

#[test]
fn dependency_files_are_recognised() {
    let known = |path: &&str| is_manifest_or_lock(&RepoPath::from_git(*path));
    let yes = ["a/go.sum", "Gemfile", "requirements-dev.txt", "x/requirements/a.txt", "pom.xml"];
    assert!(yes.iter().all(known));
    assert!(!["notes.txt", "Cargo.toml/x", "src/package.rs"].iter().any(known));
}

#[test]
fn many_wildcards_do_not_take_exponential_time() {
    let stars = |last: &str| pattern(&format!("{}{last}*", "*a".repeat(400)));
    assert!(stars("b").overlaps(&stars("c")));
    assert!(!stars("b").matches(&RepoPath::from_git("a".repeat(900))));
}

#[test]
fn a_scope_is_stored_as_its_patterns() {
    let original = scope(&["./Cargo.toml", "src/*/", "Cargo.toml"]);
    let json = serde_json::to_string(&original).unwrap();
    assert_eq!(json, r#"["Cargo.toml","src/*/**"]"#);
    assert_eq!(serde_json::from_str::<Scope>(&json).unwrap(), original);
}

fn as_regex(pattern: &Pattern) -> regex::Regex {
    let body = match pattern.literal() {
        Some(path) => format!("{path}(/.+)?"),
        None => format!("/{pattern}")
            .replace('?', "[^/]")
            .replace("/**/", "/(.+/)?")
            .replace("**", ".{0,}")
            .replace('*', "[^/]*")
            .split_off(1),
    };
    regex::Regex::new(&format!("^{body}$")).unwrap()
}

/// Every path over two letters that is long enough to witness an overlap of two short patterns.
fn short_paths() -> Vec<String> {
    let mut paths = vec!["a".to_owned(), "b".to_owned()];
    let mut next = 0;
    while let Some(path) = paths.get(next).cloned() {
        let longer = ["a", "b", "/a", "/b"].map(|end| format!("{path}{end}"));
        paths.extend(longer.into_iter().filter(|path| path.len() <= 8));
        next += 1;
    }
    paths
}

fn short_pattern() -> impl Strategy<Value = Pattern> {
    let part = prop::sample::select(&["a", "b", "/", "*", "?", "**", "**/"][..]);
    prop::collection::vec(part, 1..=4)
        .prop_filter_map("absolute", |parts| parts.concat().parse().ok())
}

#[test]
fn patterns_overlap_exactly_when_some_path_matches_both() {
    let paths = short_paths();
    proptest!(seeded(500), |(a in short_pattern(), b in short_pattern())| {
        let (in_a, in_b) = (as_regex(&a), as_regex(&b));
        let witness = paths.iter().find(|path| in_a.is_match(path) && in_b.is_match(path));
        prop_assert_eq!(a.overlaps(&b), witness.is_some(), "{:?}", witness);
        for path in paths.iter().take(100) {
            prop_assert_eq!(a.matches(&RepoPath::from_git(path)), in_a.is_match(path), "{}", path);
        }
    });
}

#[test]
fn the_normal_form_reads_back_as_itself() {
    let part = prop::sample::select(&["a", "c:", "/", "\\", ".", "*", "?", "~", " ", "ö"][..]);
    proptest!(seeded(2000), |(parts in prop::collection::vec(part, 0..8))| {
        if let Ok(parsed) = parts.concat().parse::<Pattern>() {
            prop_assert_eq!(parsed.to_string().parse(), Ok(parsed));
        }
    });
}
