//! Tests of layered settings and of invalid ones.

use super::*;

#[test]
fn every_key_is_optional() {
    assert_eq!(Settings::parse(&[("dualloop.toml", "")]).unwrap().value, Settings::default());
}

#[test]
fn a_later_file_overrides_an_earlier_one_key_by_key() {
    let user = r#"
        agent = ["claude:haiku", "codex"]
        slots = 2
        attempts = 4
        reviewer = "codex"
        project = { setup = "make deps", checks = ["a", "b"], fix = "fmt", merge_checks = "c", exclusive = "a" }
        agents.mine.command = "./work --fast"
        agents.ours.command = "old"
        sandbox.writable = "~/data"
        remote = { server = "hub", credentials = "~/secret" }
    "#;
    let project = r#"
        slots = 8
        checkouts = 2
        review = "all"
        slot_folder = "~/slots"
        timeout = "1h30m"
        stall = "90s"
        check_timeout = "2m"
        budget = 2.5
        max_time = "8h"
        reviewer = "none"
        planner = "codex"
        council = ["codex"]
        project = { checks = [], copy = "./.env", core = "src", commit = "feat({id}): {title}" }
        agents.ours.command = ["work", ""]
        sandbox.mode = "off"
        remote.lost_after = "5s"
    "#;
    let strings = |words: &[&str]| words.iter().map(|&word| word.to_owned()).collect();
    let agent = |name: &str, words| {
        let command = Some(strings(words));
        (name.to_owned(), AgentDefinition { command, ..AgentDefinition::default() })
    };
    let expected = Settings {
        agent: vec!["claude:haiku".parse().unwrap(), "codex".parse().unwrap()],
        review: Review::All,
        slots: 8,
        checkouts: Some(2),
        slot_folder: Some("~/slots".into()),
        attempts: 4,
        timeout: Duration::from_mins(90),
        stall: Duration::from_secs(90),
        check_timeout: Duration::from_mins(2),
        budget: Some(2.5),
        max_time: Some(Duration::from_hours(8)),
        rules: Vec::new(),
        models: Models::default(),
        project: ProjectSettings {
            lint: Vec::new(),
            setup: strings(&["make deps"]),
            copy: vec![".env".parse().unwrap()],
            checks: vec![],
            merge_checks: strings(&["c"]),
            exclusive: strings(&["a"]),
            guidance: ProjectSettings::default().guidance,
            core: vec!["src".parse().unwrap()],
            fix: strings(&["fmt"]),
            shared: ProjectSettings::default().shared,
            commit: "feat({id}): {title}".into(),
            trailers: Vec::new(),
            hooks: true,
        },
        agents: [agent("mine", &["sh", "-c", "./work --fast"]), agent("ours", &["work", ""])]
            .into(),
        sandbox: SandboxSettings {
            mode: SandboxMode::Off,
            writable: strings(&["~/data"]),
            ..SandboxSettings::default()
        },
        remote: Remote {
            server: "nats://hub:4222".parse().ok(),
            credentials: Some("~/secret".into()),
            lost_after: Duration::from_secs(5),
            ..Remote::default()
        },
        reviewer: Reviewer::None,
        tasks: BTreeMap::new(),
        actions: BTreeMap::new(),
        merge: true,
        follow: FollowSettings::default(),
        notify: None,
        planner: vec!["codex".parse().unwrap()],
        council: vec!["codex".parse().unwrap()],
    };
    assert_eq!(Settings::parse(&[("user", user), ("project", project)]).unwrap().value, expected);
}

#[test]
fn the_errors_of_every_file_come_at_once() {
    let layers = [("config.toml", "solts = 2"), ("dualloop.toml", "slots = 0\ntimeout = 'soon'")];
    insta::assert_snapshot!(Settings::parse(&layers).unwrap_err(), @r"
    error: unknown key `solts`
     --> config.toml:1:1
      |
    1 | solts = 2
      | ^^^^^
      |
      = help: did you mean `slots`?

    error: `slots` is out of range
     --> dualloop.toml:1:9
      |
    1 | slots = 0
      |         ^
      |
      = help: use a number from 1 to 256

    error: `soon` is not a duration
     --> dualloop.toml:2:11
      |
    2 | timeout = 'soon'
      |           ^^^^^^
      |
      = help: write numbers with units: `90s`, `10m` or `1h30m`
    ");
}

#[test]
fn each_error_names_its_cause() {
    for (text, cause) in [
        ("attempts = -1", "from 1 to 1000"),
        ("slots = 99999999999999999999", "from 1 to 256"),
        ("slots = '2'", "takes a whole number, not text"),
        ("stall = 90", "has no unit"),
        ("agent = 'claude:'", "is not an agent"),
        ("[remote]\nlost_after = \"1s\"", "a healthy node can be silent for that long"),
        ("checks = 'x'", "below a `[project]` line"),
        ("guidance = 'AGENTS.md'", "below a `[project]` line"),
        ("[project]\nslots = 2", "top of the file"),
        ("project = 1", "takes a table"),
        ("project.copy = '../.env'", "has `..` in it"),
        ("project.commit = '{titel}'", "did you mean `{title}`?"),
        ("project.commit = '{id: x'", "is not a placeholder"),
        (r#"project.commit = "a\nb""#, "one line"),
        ("sandbox.mode = 'of'", "did you mean `off`?"),
        ("[agents.mine]", "`command` is missing"),
        ("tasks.a.limit = '1m'", "neither a `skill` nor a `plan`"),
        ("tasks.a = { skill = 's', plan = 'p' }", "both a `skill` and a `plan`"),
        ("tasks.a = { skill = 's', timezone = 'Europe/Berlim' }", "did you mean `Europe/Berlin`?"),
        ("tasks.a = { skill = 's', once_per = 'daily' }", "is not a period"),
        ("tasks.a = { skill = 's', branch = '-x' }", "is not a branch's name"),
        ("tasks.a.skill = '*.md'", "is not one file"),
        ("tasks.'a b'.skill = 's'", "cannot be a task's name"),
        (
            "tasks.a = { skill = 's', writes = 'r' }\ntasks.b = { skill = 's', writes = 'r/*.md' }",
            "`a` writes",
        ),
        ("budget = -1", "is not an amount"),
        ("budget = '5'", "takes US dollars"),
        ("agents.claude.key_env = 'KEY'", "only for an agent with a `url`"),
        ("agents.mine = { command = 'x', args = 'y' }", "only for a built-in agent"),
        ("agents.mine.url = 'localhost:8080'", "is not a web address"),
        ("agents.llama.key_env = 'sk-123'", "put the key in a variable"),
        ("agents.claude.env.'A B' = 'x'", "cannot be a variable's name"),
        ("agents.claude.model = '--help'", "is not an agent"),
        ("agents.mine.command = []", "empty list"),
        ("agents.mine.command = ['', 'x']", "empty text"),
        ("agents.'a:b'.command = 'x'", "cannot be an agent's name"),
        (&" ".repeat(MAX_SETTINGS_BYTES + 1), "at most 1 MB"),
    ] {
        let errors = Settings::parse(&[("dualloop.toml", text)]).unwrap_err().to_string();
        assert!(errors.contains(cause) && errors.contains("dualloop.toml"), "{cause}: {errors}");
    }
}

#[test]
fn a_built_in_agent_is_adjusted_key_by_key() {
    let user = "agents.claude = { executable = '/opt/claude', env = { A = '1', B = '1' } }";
    let project = "agents.claude = { slots = 2, args = '--bare', env = { B = '2' } }";
    let settings = Settings::parse(&[("user", user), ("project", project)]).unwrap().value;
    let expected = AgentDefinition {
        executable: Some("/opt/claude".into()),
        args: vec!["--bare".into()],
        env: [("A".into(), "1".into()), ("B".into(), "2".into())].into(),
        slots: Some(2),
        ..AgentDefinition::default()
    };
    assert_eq!(settings.agents["claude"], expected);
}
