//! Tests of parsing valid and invalid plans.

use proptest::prelude::*;

use super::*;
use crate::base::scope::tests::{scope, seeded};

fn packet(id: &str, more: &str) -> String {
    format!("[[packet]]\nid = '{id}'\ntask = 'Work'\nfiles = 'a'\n{more}\n")
}

fn errors(text: &str) -> String {
    Plan::parse("plan.toml", text).unwrap_err().to_string()
}

#[test]
fn every_key_is_read_and_survives_the_journal() {
    let text = r#"
        goal = "Harden"
        [[packet]]
        id = "b"
        task = "\n  Fold accents. \nAll of them."
        files = ["./src/", "*.md"]
        checks = "make test"
        criteria = ["Fast"]
        evidence = ["a.py", "./a.py:12", "a.py:12-20", "a.py:3:14"]
        after = ["a", "a"]
        sweep = true
        allow = ["stubs", "test-changes"]
        agent = "claude:opus"
    "#;
    let parsed = Plan::parse("plan.toml", &format!("{text}{}", packet("a", ""))).unwrap();
    assert!(parsed.warnings.is_empty());
    let plan = parsed.value;
    let plain = Packet::new(PacketId::new("a").unwrap(), "Work", scope(&["a"]));
    assert_eq!((plan.packets[0].title(), &plan.packets[1]), ("Fold accents.", &plain));
    let cited: Vec<String> = plan.packets[0].evidence.iter().map(Citation::to_string).collect();
    assert_eq!(cited, ["a.py", "a.py:12", "a.py:12-20", "a.py:3"]);
    let json = serde_json::to_string(&plan).unwrap();
    insta::assert_snapshot!(json, @r#"{"goal":"Harden","packets":[{"id":"b","task":"\n  Fold accents. \nAll of them.","files":["src/","*.md"],"checks":["make test"],"criteria":["Fast"],"evidence":[{"path":"a.py"},{"path":"a.py","lines":[12,12]},{"path":"a.py","lines":[12,20]},{"path":"a.py","lines":[3,3]}],"after":["a"],"sweep":true,"allow":["stubs","test-changes"],"agent":[{"name":"claude","model":"opus"}]},{"id":"a","task":"Work","files":["a"]}]}"#);
    assert_eq!(serde_json::from_str::<Plan>(&json).unwrap(), plan);
}

#[test]
fn all_errors_come_at_once_in_the_order_of_the_file() {
    let text = [
        packet("database", "chekcs = ['false']\nissue = 'x1'"),
        packet("../up", "after = 'databse'\nsweep = 'yes'"),
        "[[packet]]\nid = 'database'\nfiles = ['../x']\n".to_owned(),
    ];
    insta::assert_snapshot!(errors(&text.concat()), @r##"
    error: unknown key `chekcs`
     --> plan.toml:5:1
      |
    5 | chekcs = ['false']
      | ^^^^^^
      |
      = help: did you mean `checks`?

    error: `x1` is not an issue of this repository
     --> plan.toml:6:9
      |
    6 | issue = 'x1'
      |         ^^^^
      |
      = help: write its number, as in "#12"

    error: `../up` is not an id
     --> plan.toml:8:6
      |
    8 | id = '../up'
      |      ^^^^^^^
      |
      = help: an id has only letters, digits, `.`, `_` and `-`, not '/'

    error: no packet has the id `databse`
      --> plan.toml:11:9
       |
    11 | after = 'databse'
       |         ^^^^^^^^^
       |
       = help: did you mean `database`?

    error: `sweep` takes true or false, not text
      --> plan.toml:12:9
       |
    12 | sweep = 'yes'
       |         ^^^^^
       |
       = help: write `true` or `false`, with no quotes

    error: `task` is missing
      --> plan.toml:13:1
       |
    13 | [[packet]]
       | ^^^^^^^^^^
       |
       = help: add a line such as `task = "Say what to do."`

    error: the id `database` is already used on line 2
      --> plan.toml:14:6
       |
    14 | id = 'database'
       |      ^^^^^^^^^^
       |
       = help: give each packet its own

    error: `../x` has `..` in it
      --> plan.toml:15:10
       |
    15 | files = ['../x']
       |          ^^^^^^
       |
       = help: write it from the repository's root, and stay inside
    "##);
}

#[test]
fn each_error_names_its_cause() {
    for (text, cause) in [
        (String::new(), "no packets"),
        ("packet = []".into(), "no packets"),
        ("packet = [1]".into(), "`packet` takes a table, not a number"),
        ("[[packets]]".into(), "did you mean `packet`?"),
        ("[[packet]]\nid = 1".into(), "`id` takes text, not a number"),
        ("[[packet]]\ntask = ' '".into(), "`task` has empty text"),
        ("[[packet]]\nfiles = []".into(), "`files` is an empty list"),
        (packet("a", "checks = ['']"), "`checks` has empty text"),
        (packet("a", r#"checks = "a\u0000""#), "NUL"),
        (packet("a", "after = 'a'"), "cannot come after itself"),
        (packet("a", "after = 'zebra'"), "name a packet of this plan"),
        (packet("a", "sweep = true") + &packet("b", "after = 'a'"), "`a` is a sweep"),
        (packet("a", "depends_on = []"), "did you mean `after`?"),
        (packet("a", "allow = 'stub'"), "did you mean `stubs`?"),
        (packet("a", "agent = '--x'"), "is not an agent"),
        (packet("a", "evidence = 'a:0'"), "names no lines"),
        (packet("a", "evidence = 'a:9-2'"), "names no lines"),
        (packet("a", "evidence = 'a:99999999999'"), "names no lines"),
        (packet("a", "evidence = '*.py:1'"), "not one file"),
        (packet("a", "evidence = '/etc/passwd:1'"), "absolute"),
        (packet("a", "checks = “true”"), "curly quotes"),
        (packet("a", "checks\u{a0}= 'true'"), "non-breaking"),
        (packet("a", r#"checks = "src\main""#), "write a backslash"),
        (packet("a", "id = 'b'"), "each key"),
        (format!("a = {}", "[".repeat(100_000)), "recurs"),
        (" ".repeat(MAX_PLAN_BYTES + 1), "at most 16 MB"),
        ("[[packet]]\n".repeat(MAX_PACKETS + 1), "10001 packets"),
    ] {
        let errors = errors(&text);
        assert!(errors.contains(cause) && errors.contains("plan.toml"), "{cause}: {errors}");
    }
}

#[test]
fn separate_syntax_errors_come_at_once() {
    insta::assert_snapshot!(errors("[[packet]]\nid = 'a\ntask = work\nfiles ="), @r#"
    error: invalid literal string, expected `'`
     --> plan.toml:2:8
      |
    2 | id = 'a
      |        ^
      |
      = help: this file is TOML, with lines such as `key = "text"` and `key = ["a", "b"]`

    error: string values must be quoted, expected literal string
     --> plan.toml:3:8
      |
    3 | task = work
      |        ^^^^
      |
      = help: this file is TOML, with lines such as `key = "text"` and `key = ["a", "b"]`

    error: string values must be quoted, expected literal string
     --> plan.toml:4:8
      |
    4 | files =
      |        ^
      |
      = help: this file is TOML, with lines such as `key = "text"` and `key = ["a", "b"]`
    "#);
}

#[test]
fn each_cycle_is_named_in_full() {
    let links = [("in", "a"), ("a", "c"), ("b", "a"), ("c", "b"), ("x", "y"), ("y", "x")];
    let errors = errors(&links.map(|(id, on)| packet(id, &format!("after = '{on}'"))).concat());
    assert!(errors.contains(": `a` after `c` after `b` after `a`\n"), "{errors}");
    assert!(errors.contains(": `x` after `y` after `x`\n"), "{errors}");
}

#[test]
fn a_cycle_as_long_as_the_largest_plan_is_found() {
    let link =
        |n: usize| packet(&format!("p{n}"), &format!("after = 'p{}'", (n + 1) % MAX_PACKETS));
    assert!(errors(&(0..MAX_PACKETS).map(link).collect::<String>()).contains("`p9999` after `p0`"));
}

#[test]
fn errors_past_the_limit_are_counted_not_shown() {
    let errors = errors(&packet("twin", "").repeat(1001));
    assert_eq!(errors.matches("error:").count(), 50);
    assert!(errors.ends_with("and 950 more problems"));
}

#[test]
fn errors_are_short_and_safe_to_print() {
    let long = "ö".repeat(100_000);
    let line = format!(r#"evidence = ["a{long}", "\u001b[2J"] # {long}"#);
    for more in [line, format!("agent = '{long} '"), "\x1b]0;x\x07\u{202e} = 1".into()] {
        let errors = errors(&packet("a", &more));
        assert!(errors.len() < 2000 && !errors.contains(['\x1b', '\x07', '\u{202e}']), "{errors}");
    }
}

#[test]
fn syntax_from_other_tools_gets_a_warning() {
    let text = "[[packet]]\nid = 'a'\ntask = 't'\nfiles = ['*.{ts,js}', '!a', 'a, b', '{id}/[x]']";
    let warnings = Plan::parse("plan.toml", text).unwrap().warnings.to_string();
    assert_eq!(warnings.matches("warning:").count(), 3, "{warnings}");
}

#[test]
fn any_text_gives_a_plan_or_an_error_that_names_the_file() {
    let parts = [
        "[[packet]]",
        "\n",
        "\r",
        "id",
        "files",
        "=",
        "'",
        "\"",
        "\"\"\"",
        "[",
        "]",
        "{",
        ",",
        ".",
        "一",
        "\u{301}",
        "\t",
        "\\",
        "\0",
        "1",
        " ",
        "#",
    ];
    let text = prop::collection::vec(prop::sample::select(parts.to_vec()), 0..16);
    proptest!(seeded(2000), |(text in text)| {
        if let Err(errors) = Plan::parse("plan.toml", &text.concat()) {
            prop_assert!(errors.to_string().contains("plan.toml"));
        }
    });
}
