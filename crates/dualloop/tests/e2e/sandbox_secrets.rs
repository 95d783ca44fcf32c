//! The files and variables that workers and checks do not get.

use crate::harness::{World, in_each_tier, packet};

/// A script that fails unless it can read all of `open` and none of `closed`.
fn reads(open: &str, closed: &str) -> String {
    format!(
        "for path in {open}; do cat $path || exit 1; done; \
         for path in {closed}; do if cat $path 2>&-; then exit 1; fi; done"
    )
}

/// A script that fails unless all of `set` are set and none of `unset` is.
fn sees(set: &str, unset: &str) -> String {
    let is_set = set.split(' ').map(|name| format!("test -n \"${name}\" || exit 1"));
    let is_unset = unset.split(' ').map(|name| format!("test -z \"${name}\" || exit 1"));
    Vec::from_iter(is_set.chain(is_unset)).join("; ")
}

fn create(world: &World, paths: &str) {
    world.sh(&format!("for path in {paths}; do mkdir -p ${{path%/*}}; echo {{}} > $path; done"));
}

/// Adds lines to `[sandbox]`, and keeps the scripted worker's folder writable.
fn sandbox(world: &World, lines: &str, writable: &str) {
    let control = world.path("../control");
    world.settings(&format!("{lines}\nsandbox.writable = ['{control}', {writable}]"));
}

/// Plans one packet whose worker and check both run `script`.
fn plan(world: &World, script: &str) {
    world.plan([packet("a").check(script).does([&format!("{script}; touch a.txt")])]);
}

#[test]
fn no_command_reads_keys_logins_or_env_files() {
    in_each_tier(|world, _| {
        let repo = world.path("");
        world.commit("mkdir web; echo > web/.env.example; printf '.env\\n*.local\\n' > .gitignore");
        let open =
            format!("~/notes ~/.config/tool/rc ~/.npmrc ~/.codex/bin/codex {repo}/.env.local");
        let closed = format!(
            "~/.ssh/id_rsa ~/dotfiles/key ~/.aws/credentials ~/.config/gh/hosts.yml ~/.netrc \
         ~/.codex/auth.json ~/.claude.json ~/cluster.yml {repo}/.env {repo}/web/.env"
        );
        create(world, &format!("{open} {closed}"));
        world.sh("ln -s ../dotfiles/key ~/.ssh/linked");
        let script = reads(&format!("{open} {repo}/web/.env.example"), &closed);
        world.settings(&format!(
            "project = {{ copy = '.env.local', setup = '{script}', fix = '{script}' }}"
        ));
        plan(world, &script);
        world.sh("KUBECONFIG=/missing:$HOME/cluster.yml dualloop run ../plan.toml");
    });
}

#[test]
fn the_settings_open_and_hide_more() {
    in_each_tier(|world, _| {
        let open = "~/.aws/config ~/.ssh/known_hosts ~/clients/ours/a ~/.config/tool/rc";
        let closed = "~/.ssh/id_rsa ~/clients/theirs/a ~/.cache/private/a ~/.config/gh/hosts.yml";
        create(world, &format!("{open} {closed}"));
        let lines = "sandbox.readable = ['~/.aws', '~/.ssh/known_hosts', '~/clients/ours']
                 sandbox.hidden = ['~/clients', '~/.cache/private']";
        sandbox(world, lines, "'~/.config'");
        plan(world, &format!("{}; echo > ~/.config/tool/new", reads(open, closed)));
        world.run("").exits(0);
    });
}

#[test]
fn a_repository_works_inside_a_hidden_folder() {
    in_each_tier(|world, _| {
        world.sh("mkdir ~/clients; git clone -q . ~/clients/app; echo > ~/clients/other");
        world.settings("sandbox.hidden = ['~/clients']");
        plan(world, &format!("git show HEAD || exit 1; {}", reads("README", "~/clients/other")));
        let plan = world.path("../plan.toml");
        world.sh(&format!("cp dualloop.toml ~/clients/app; cd ~/clients/app; dualloop run {plan}"));
    });
}

#[test]
fn a_worker_cannot_read_a_plan_that_has_hidden_checks() {
    in_each_tier(|world, _| {
        let script = reads("$DUALLOOP_PACKET", world.path("../plan.toml").as_str());
        let work = format!("{script}; touch a.txt");
        world.plan([packet("a").with("hidden_checks", "test -e a.txt").does([&work])]);
        world.run("").exits(0);
    });
}

#[test]
fn a_denied_read_is_explained_and_the_advice_works() {
    in_each_tier(|world, _| {
        create(world, "~/.aws/config");
        world.settings("project.checks = 'cat ~/.aws/config'");
        world.plan([packet("a")]);
        world.run("").exits(2).says(&["The sandbox hides `~/.aws`", "add it to `readable`"]);

        world.settings("project.checks = 'cat ~/.aws/config'\nsandbox.readable = ['~/.aws']");
        world.run("").exits(0);
    });
}

#[test]
fn secret_variables_are_withheld_unless_something_needs_them() {
    let world = World::new();
    world.commit("echo '//registry.example.com/:_authToken=${OUR_NPM_TOKEN}' > .npmrc");
    world.settings("sandbox.env = ['SHOP_*']");
    let for_all = "SHOP_DB_PASSWORD OUR_NPM_TOKEN UV_INDEX_OURS_PASSWORD TOKEN_URL";
    let (for_agent, for_none) = ("MISTRAL_API_KEY", "STRIPE_API_KEY AWS_SECRET_ACCESS_KEY");
    let work = format!("{}; touch a.txt", sees(&format!("{for_all} {for_agent}"), for_none));
    world.plan([packet("a")
        .check(&sees(for_all, &format!("{for_agent} {for_none}")))
        .does([&work])]);
    world.sh(&format!(
        "for name in {for_all} {for_agent} {for_none}; do export $name=fake; done
         dualloop run ../plan.toml"
    ));
}

#[test]
fn an_agent_keeps_its_own_login_its_cloud_and_what_its_settings_name() {
    in_each_tier(|world, _| {
        world.stand_in_for("claude");
        let (own, others) = (
            "~/.claude/.credentials.json ~/.claude.json ~/.aws/config",
            "~/.codex/auth.json ~/.azure/a",
        );
        create(world, &format!("{own} {others} ~/login/a"));
        world.sh(r#"echo '{"env": {"CLAUDE_CODE_USE_BEDROCK": "1", "X": "$MCP_TOKEN"}}' > ~/.claude/settings.json"#);
        world.settings("agents.claude = { pass_env = ['PROXY_*'], state = ['~/login'] }");
        let kept = "ANTHROPIC_API_KEY AWS_SESSION_TOKEN MCP_TOKEN PROXY_PASSWORD";
        let work =
            [reads(own, others), sees(kept, "OPENAI_API_KEY"), "touch ~/login/b a.txt".into()];
        let check = [reads("README", own), sees("HOME", kept), "! touch ~/login/c 2>&-".into()];
        world.plan([packet("a")
            .with("agent", "claude")
            .check(&check.join("; "))
            .does([&work.join("; ")])]);
        world.sh(&format!(
        "for name in {kept} OPENAI_API_KEY; do export $name=fake; done; dualloop run ../plan.toml"
    ));
    });
}
