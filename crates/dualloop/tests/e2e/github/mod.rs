//! The real `gh`, against a stand-in for GitHub's API and a bare repository.

mod following;
mod issues;
mod pull_requests;
mod stand_in;
mod workflow;

use serde_json::Value;

use self::stand_in::StandIn;
use crate::harness::World;

/// Serves `../remotes/OWNER/NAME.git` in place of ssh.
const SSH: &str = "#!/bin/sh\ncd \"$HOME/../remotes\" && eval \"exec git ${2#git-}\"\n";

/// A checkout of `acme/shop`, whose `main` is pushed. `None` if `gh` is missing, to skip the test.
fn hosted() -> Option<(World, StandIn)> {
    let world = World::new();
    if !world.link_program("gh") {
        return None;
    }
    let github = StandIn::start();
    github.records().repository = world.path("../remotes/acme/shop.git").into();
    // Whatever host gh asks for, it reaches only the stand-in.
    let proxy = &github.url;
    world.sh("mv ../bin/gh ../bin/real-gh");
    world.write(
        "../bin/gh",
        format!(
            "#!/bin/sh\nexport GH_HOST=github.localhost HTTP_PROXY={proxy} HTTPS_PROXY={proxy}\n\
             export GH_NO_UPDATE_NOTIFIER=1 DO_NOT_TRACK=1\nexec real-gh \"$@\"\n"
        ),
    );
    world.write("../bin/local-ssh", SSH);
    world.write("../home/.config/gh/config.yml", "version: \"1\"\n");
    log_in(&world, stand_in::TOKEN);
    world.sh("chmod +x ../bin/gh ../bin/local-ssh
        git config --global core.sshCommand local-ssh
        git config --global ssh.variant simple
        git init -q --bare ../remotes/acme/shop.git
        git remote add origin git@github.localhost:acme/shop.git
        git push -qu origin main");
    Some((world, github))
}

fn log_in(world: &World, token: &str) {
    let hosts = format!("github.localhost:\n  user: tester\n  oauth_token: {token}\n");
    world.write("../home/.config/gh/hosts.yml", hosts);
}

/// Each action as "NAME STATE".
fn actions(world: &World) -> Vec<String> {
    let status: Value = serde_json::from_str(&world.sh("dualloop status --json")).unwrap();
    let brief = |action: &Value| format!("{} {}", action["name"], action["state"]).replace('"', "");
    status["actions"].as_array().unwrap().iter().map(brief).collect()
}

fn killed_at(world: &World, point: &str, arguments: &str) {
    let run = world.spawn(&format!("DUALLOOP_FAILPOINT={point}:1 exec dualloop {arguments}"));
    assert_eq!(run.wait().code(), None, "{point} was not passed");
}
