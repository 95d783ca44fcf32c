//! Tests for finding agents and building their command lines.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use dualloop_core::base::agent::Usage;
use tempfile::TempDir;

use super::*;

pub(super) fn review_call<'a>(workdir: &'a Utf8Path, call_id: &'a CallId) -> Call<'a> {
    Call {
        role: Role::Reviewer,
        packet: None,
        workdir,
        writable: &[],
        hidden: &[],
        instructed: &[],
        resume: None,
        budget_usd: None,
        price: None,
        call_id,
    }
}

/// A checkout whose `bin` is the whole PATH.
struct Checkout(TempDir);

impl Checkout {
    fn with(programs: &[&str]) -> Self {
        let checkout = Self(TempDir::new().unwrap());
        fs::create_dir(checkout.root().join("bin")).unwrap();
        for program in programs {
            let path = checkout.root().join(program);
            fs::write(&path, "").unwrap();
            fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        }
        checkout
    }

    fn root(&self) -> &Utf8Path {
        Utf8Path::from_path(self.0.path()).unwrap()
    }

    fn agent(&self, choice: &str, command: Option<&[&str]>) -> Result<Agent, AgentError> {
        let command: Option<Vec<_>> = command.map(|c| c.iter().map(|&s| s.to_owned()).collect());
        let search_path = self.root().join("bin");
        let choice = choice.parse().unwrap();
        let definition = AgentDefinition { command, ..AgentDefinition::default() };
        locate::agent(&choice, &definition, self.root(), Some(search_path.as_os_str()))
    }

    /// The command line that continues conversation `c1`.
    fn resuming(&self, agent: &Agent) -> (String, Invocation) {
        let invocation = agent.invocation(&Call {
            role: Role::Implementer,
            budget_usd: None,
            price: None,
            call_id: &CallId::new("call", "/mail".into()),
            packet: None,
            workdir: "/slot".into(),
            writable: &["/result".into(), "/scratch".into()],
            hidden: &["/keys".into()],
            instructed: &[],
            resume: Some(&Conversation { id: "c1".into(), totals: Usage::default() }),
        });
        (invocation.argv.join(" ").replace(self.root().as_str(), "ROOT"), invocation)
    }
}

#[test]
fn claude_is_given_every_flag_again_on_resume() {
    let checkout = Checkout::with(&["bin/claude"]);
    let (line, invocation) = checkout.resuming(&checkout.agent("claude:opus", None).unwrap());
    let settings = invocation.argv.iter().find(|word| word.contains("PermissionRequest")).unwrap();
    assert_eq!(
        line.replace(settings, "HOOK"),
        "ROOT/bin/claude -p --output-format stream-json --verbose --permission-mode acceptEdits \
         --allowedTools Bash,WebFetch,WebSearch --settings HOOK \
         --disallowedTools EnterWorktree --setting-sources user \
         --add-dir /slot --add-dir /result --add-dir /scratch --model opus --resume c1"
    );
    assert!(invocation.input.is_some() && invocation.unset.contains(&"CLAUDECODE".to_owned()));
}

#[test]
fn codex_is_given_its_flags_before_resume() {
    let checkout = Checkout::with(&["bin/codex"]);
    let (line, invocation) = checkout.resuming(&checkout.agent("codex", None).unwrap());
    assert_eq!(
        line,
        "ROOT/bin/codex exec --json -c sandbox_mode=\"workspace-write\" \
         -c default_permissions=\"dualloop\" \
         -c permissions.dualloop={ extends = \":workspace\", filesystem = { \"/keys\" = \"deny\", \
         \"/result\" = \"write\", \"/scratch\" = \"write\", \":slash_tmp\" = \"read\" }, \
         network = { enabled = true } } resume c1 -"
    );
    assert!(invocation.input.is_some() && invocation.unset.contains(&MODEL_VARIABLE.to_owned()));
}

#[test]
fn a_command_wins_over_the_built_in_and_is_found_from_the_checkout() {
    let checkout = Checkout::with(&["bin/claude", "worker"]);
    let agent = checkout.agent("claude:small", Some(&["./worker", "--fast"])).unwrap();
    let (line, invocation) = checkout.resuming(&agent);
    assert_eq!(line, "ROOT/worker --fast");
    assert_eq!(invocation.env[MODEL_VARIABLE], "small");
    assert!(invocation.input.is_none());
}

#[test]
fn opencode_keeps_the_key_of_its_models_provider() {
    let checkout = Checkout::with(&["bin/opencode"]);
    let (_, invocation) = checkout.resuming(&checkout.agent("opencode:novita-ai/m", None).unwrap());
    assert!(
        invocation.access.keeps("NOVITA_API_KEY") && !invocation.access.keeps("NVIDIA_API_KEY")
    );
}

#[test]
fn an_agent_that_cannot_run_is_refused_with_a_remedy() {
    let checkout = Checkout::with(&[]);
    fs::write(checkout.root().join("plain"), "").unwrap();
    let cases: [(&str, Option<&[&str]>, &str); 7] = [
        ("clod", None, "(claude, codex, copilot"),
        ("codex", None, "npm install -g @openai/codex"),
        ("mine", Some(&[]), "empty `command`"),
        ("mine", Some(&[""]), "empty `command`"),
        ("mine", Some(&["plain"]), "`./plain`"),
        ("mine", Some(&["./plain"]), "chmod +x"),
        ("mine", Some(&["./gone"]), "no such file"),
    ];
    for (name, command, remedy) in cases {
        let message = checkout.agent(name, command).unwrap_err().to_string();
        assert!(message.contains(&format!("`{name}`")) && message.contains(remedy), "{message}");
    }
}

#[test]
fn a_reviewer_is_given_only_read_only_tools() {
    let checkout = Checkout::with(&["bin/claude", "bin/codex", "bin/copilot", "bin/gemini"]);
    let writable = &["/result".into()];
    let call_id = CallId::new("call", "/mail".into());
    let call = Call { writable, ..review_call("/slot".into(), &call_id) };
    let line = |name| checkout.agent(name, None).unwrap().invocation(&call).argv[1..].join(" ");
    assert_eq!(
        line("claude"),
        "-p --output-format stream-json --verbose --tools Read,Grep,Glob --strict-mcp-config \
         --permission-mode dontAsk --setting-sources user --add-dir /slot"
    );
    assert!(line("codex").ends_with(r#"={ extends = ":read-only", filesystem = {} } -"#));
    let copilot = line("copilot");
    assert!(
        copilot.contains("--available-tools=view,glob,grep,rg") && !copilot.contains("--allow")
    );
    assert!(line("gemini").ends_with("--approval-mode default --policy /mail/read-only.toml"));
}

/// The invocation that starts a new conversation with a built-in agent.
fn starting(name: &str, definition: &AgentDefinition, budget_usd: Option<f64>) -> Invocation {
    let checkout = Checkout::with(&[&format!("bin/{name}")]);
    let (root, bin) = (checkout.root(), checkout.root().join("bin"));
    let agent = locate::agent(&name.parse().unwrap(), definition, root, Some(bin.as_os_str()));
    agent.unwrap().invocation(&Call {
        role: Role::Implementer,
        workdir: "/slot".into(),
        writable: &[],
        hidden: &[],
        instructed: &[],
        resume: None,
        budget_usd,
        price: None,
        call_id: &CallId::new("call", "/mail".into()),
        packet: None,
    })
}

#[test]
fn the_users_arguments_follow_the_subcommand() {
    let definition = AgentDefinition { args: vec!["--oss".into()], ..AgentDefinition::default() };
    assert_eq!(starting("codex", &definition, None).argv[1..4], ["exec", "--oss", "--json"]);
}

#[test]
fn the_users_variables_choose_the_state_folders() {
    let cases: [(_, _, &[&str]); 5] = [
        ("claude", "CLAUDE_CONFIG_DIR", &["/mine"]),
        ("claude", "OTHER", &["/home/.claude"]),
        ("copilot", "COPILOT_HOME", &["/cache", "/mine"]),
        ("gemini", "GEMINI_CLI_HOME", &["/mine/.gemini"]),
        ("gemini", "OTHER", &["/home/.gemini"]),
    ];
    let blank = ["CLAUDE_CONFIG_DIR", "GEMINI_CLI_HOME"].map(|name| (name, ""));
    for (name, variable, state) in cases {
        let given = [("HOME", "/home"), ("COPILOT_CACHE_HOME", "/cache"), (variable, "/mine")];
        let env = blank.into_iter().chain(given).map(|(k, v)| (k.into(), v.into())).collect();
        let definition = AgentDefinition { env, ..AgentDefinition::default() };
        let access = starting(name, &definition, None).access;
        assert_eq!(Vec::from_iter(access.folders()), state);
    }
}

#[test]
fn a_budget_is_passed_on_within_what_the_cli_accepts() {
    for (name, usd, cap) in [
        ("claude", 1.5, "--max-budget-usd 1.5000"),
        ("claude", 0.0, "--max-budget-usd 0.0001"),
        ("copilot", 1.5, "--max-ai-credits 150 "),
        ("copilot", 0.01, "--max-ai-credits 30 "),
    ] {
        let line = starting(name, &AgentDefinition::default(), Some(usd)).argv.join(" ");
        assert!(line.contains(cap), "{line}");
    }
}

#[test]
fn only_gemini_has_its_at_signs_escaped() {
    let checkout = Checkout::with(&["bin/claude", "bin/gemini"]);
    let prompt = |name, packet| {
        let (_, invocation) = checkout.resuming(&checkout.agent(name, None).unwrap());
        invocation.input.unwrap()(packet)
    };
    assert!(prompt("gemini", "@property\n").starts_with("\\@property\n\nOne backslash"));
    assert_eq!(prompt("gemini", "plain\n"), "plain\n");
    assert_eq!(prompt("claude", "@property\n"), "@property\n");
}

#[test]
fn a_built_in_agent_can_be_another_executable() {
    let checkout = Checkout::with(&["bin/claude", "bin/other", "wrapper"]);
    fs::write(checkout.root().join("plain"), "").unwrap();
    let resolve = |executable: &str| {
        let definition =
            AgentDefinition { executable: Some(executable.into()), ..AgentDefinition::default() };
        let (choice, bin) = ("claude".parse().unwrap(), checkout.root().join("bin"));
        locate::agent(&choice, &definition, checkout.root(), Some(bin.as_os_str()))
    };
    for (executable, start) in [("other", "ROOT/bin/other -p"), ("./wrapper", "ROOT/wrapper -p")] {
        let (line, _) = checkout.resuming(&resolve(executable).unwrap());
        assert!(line.starts_with(start), "{line}");
    }
    let at_home = format!("{}/no-such-agent`", crate::sys::places::path_in("HOME").unwrap());
    for (executable, problem) in [
        ("wrapper", "not on the PATH"),
        ("./plain", "chmod +x"),
        ("./bin", "is a folder"),
        ("~/no-such-agent", &at_home),
    ] {
        let message = resolve(executable).unwrap_err().to_string();
        assert!(message.contains("`executable`") && message.contains(problem), "{message}");
    }
}
