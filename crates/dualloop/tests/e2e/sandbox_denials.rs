//! What the user is told when the sandbox stops something.

use crate::harness::{Tier, World, in_each_tier, packet};

/// A project whose one test fails without a word if this script does.
fn test_silently(world: &World, script: &str) {
    world.write("tests/quiet", format!("({script}) > /dev/null 2>&1\n"));
    world.commit("");
    world.settings("project.checks = 'tap'");
    world.plan([packet("a")]);
}

#[test]
fn a_denied_write_is_reported_once_and_the_advice_works() {
    in_each_tier(|world, _| {
        world.sh("mkdir ~/data");
        let worker = "mkdir -p ~/.tool || true; touch a.txt";
        world.plan([packet("a").check("test -e a.txt && echo > ~/data/out").does([worker])]);
        let output = world.run("").exits(1).says(&["add `~/.tool` to `writable`"]);
        assert_eq!(
            output.stderr.matches("add `~/data` to `writable`").count(),
            1,
            "{}",
            output.stderr
        );

        let control = world.path("../control");
        world.settings(&format!("[sandbox]\nwritable = ['{control}', '~/data', '~/.tool']"));
        assert!(!world.run("").exits(0).stderr.contains("denied a write"));
    });
}

#[test]
fn a_setup_that_is_denied_a_write_ends_the_run_with_the_advice() {
    in_each_tier(|world, _| {
        world.settings("project.setup = 'mkdir ~/.tool'");
        world.plan([packet("a")]);
        world.run("").exits(2).says(&["set-up failed", "add `~/.tool` to `writable`"]);
    });
}

#[test]
fn a_test_that_the_sandbox_fails_in_silence_excuses_nothing() {
    in_each_tier(|world, _| {
        world.sh("mkdir ~/data");
        test_silently(world, "cd ~/data; echo > out");
        world.run("").exits(2).says(&["the sandbox denied it", "add `~/data` to `writable`"]);
        assert!(world.dispatches("a").is_empty());
        world.sh("test ! -e ~/data/out");
    });
}

#[test]
fn a_test_that_fails_for_its_own_reasons_is_not_put_down_to_the_sandbox() {
    in_each_tier(|world, _| {
        let harmless = "mkdir -p ~/.config; rm -f ~/none; touch ~/no/such $TMPDIR/a";
        test_silently(world, &format!("{harmless}; false"));
        let told = world.run("").exits(0).says(&["already fails"]).stderr;
        assert!(!told.contains("sandbox"), "{told}");
    });
}

#[test]
fn a_tools_denied_write_to_its_own_settings_is_reported_and_stops_nothing() {
    in_each_tier(|world, _| {
        world.write("../runner", "touch ~/.runner-state");
        test_silently(world, "sh $CONTROL/../runner");
        world.run("").exits(0).says(&["already fails", "add `~/.runner-state` to `writable`"]);
    });
}

#[test]
fn a_silent_setup_and_a_silent_packet_check_are_explained_too() {
    in_each_tier(|world, _| {
        world.plan([packet("a").check("test -e a.txt && mkdir ~/.report 2>&-")]);
        world.run("").exits(1).says(&["add `~/.report` to `writable`"]);
        world.settings("project.setup = 'mkdir ~/.tool 2>&-'");
        world.run("").exits(2).says(&["set-up failed", "add `~/.tool` to `writable`"]);
    });
}

#[test]
fn a_hidden_file_or_withheld_variable_that_a_red_base_uses_is_named() {
    in_each_tier(|world, _| {
        world.sh("mkdir ~/.aws; touch ~/.aws/config ~/.netrc");
        test_silently(world, "cat ~/.aws/config; test -n \"$SHOP_PASSWORD\"");
        let run = world.spawn("SHOP_PASSWORD=fake OTHER_PASSWORD=fake dualloop run ../plan.toml");
        let said = ["add `SHOP_PASSWORD` to `env`", "hides `~/.aws`"];
        let told = run.wait().exits(0).says(&said).stderr;
        assert!(!told.contains("netrc") && !told.contains("OTHER"), "{told}");
    });
}

#[test]
fn a_tool_that_needs_tmp_is_given_the_line_to_add_where_that_is_closed() {
    let Some(world) = World::in_tier(Tier::LandlockAlone) else { return };
    test_silently(&world, "echo > /tmp/.attach$$ && rm /tmp/.attach$$");
    world.run("").exits(2).says(&["add `/tmp` to `writable`"]);

    let control = world.path("../control");
    world.settings(&format!("project.checks = 'tap'\nsandbox.writable = ['{control}', '/tmp']"));
    assert!(!world.run("").exits(0).stderr.contains("already fails"));
}

#[test]
fn dotnet_is_not_left_to_hang_where_tmp_is_closed() {
    let Some(world) = World::in_tier(Tier::LandlockAlone) else { return };
    world.commit("touch App.csproj Lib.csproj");
    world.settings("project.checks = 'dotnet build'");
    world.plan([packet("a")]);
    world.run("").exits(2).says(&["`dotnet` hangs", "add `/tmp` to `writable`"]);
}

#[test]
fn doctor_runs_the_checks_in_the_sandbox_only_when_asked() {
    in_each_tier(|world, tier| {
        world.sh("mkdir ~/data");
        let project =
            "[project]\nsetup = 'touch made'\nchecks = ['test -e made', 'touch ~/data/a']";
        world.settings(project);
        let level = if tier == Tier::LandlockAlone { "alone" } else { "with namespaces" };
        world.dualloop("doctor").exits(0).says(&["not run", level]);
        let said = ["`test -e made`: passed", "sandbox denied it", "add `~/data` to `writable`"];
        world.dualloop("doctor --checks").exits(1).says(&said);

        world.settings(&format!("{project}\n[sandbox]\nwritable = ['~/data']"));
        world.dualloop("doctor --checks").exits(0).says(&["`touch ~/data/a`: passed"]);
        assert_eq!(world.sh("git status --porcelain"), "");
    });
}
