//! Ways in which a check could test the user's files, or older ones, in place of the packet's.

use crate::harness::{Packet, World, packet};

/// `dualloop run` with these variables.
#[track_caller]
fn run_with(world: &World, variables: &str, status: i32, phrases: &[&str]) {
    world
        .spawn(&format!("{variables} dualloop run ../plan.toml"))
        .wait()
        .exits(status)
        .says(phrases);
}

#[test]
fn search_paths_into_the_checkout_lead_to_the_slot() {
    let world = World::new();
    world.commit("mkdir bin lib; echo 'echo old' > bin/tool; chmod +x bin/tool; echo old > lib/x");
    world.sh("cp bin/tool bin/gone; git add .; git commit -qm More; ln -s repo ../alias");
    let check = "tool | grep new && grep new $NODE_PATH/x $PYTHONPATH/x && ! command -v gone";
    let script = "echo 'echo new' > bin/tool; rm bin/gone; echo new > lib/x";
    world.plan([packet("a").files(["bin/", "lib/"]).check(check).does([script])]);
    run_with(&world, "PATH=$PWD/bin:$PATH NODE_PATH=$PWD/lib PYTHONPATH=$PWD/../alias/lib", 0, &[]);
}

#[test]
fn a_copied_workspace_link_leads_to_the_slots_own_package() {
    let world = World::new();
    world.commit("echo node_modules > .gitignore; mkdir lib; echo old > lib/index.js");
    world.settings("[project]\ncopy = 'node_modules'");
    world.sh("mkdir node_modules; ln -s ../lib node_modules/near; ln -s $PWD/lib node_modules/far");
    let check = "grep new node_modules/near/index.js && grep new node_modules/far/index.js";
    world.plan([packet("a").files(["lib/"]).check(check).does(["echo new > lib/index.js"])]);
    world.run("").exits(0);
}

const SITE: &str = "$(echo .venv/lib/python*/site-packages)";
const ACTIVATED: &str = "VIRTUAL_ENV=$PWD/.venv PATH=$PWD/.venv/bin:$PATH";

/// A package in `src`, and a virtualenv in which the user has run `install`.
fn python_project(install: &str) -> Option<World> {
    let world = World::new();
    if !world.link_python() {
        return None;
    }
    world.commit("printf '.venv\\n__pycache__\\n' >.gitignore; mkdir -p src/app; echo N=1 >src/app/__init__.py");
    world.sh(&format!("python3 -m venv --without-pip .venv; site={SITE}; {install}"));
    Some(world)
}

fn change_checked_by(python: &str) -> Packet {
    let check = format!("{python} -c 'import app; assert app.N == 2'");
    packet("a").files(["src/"]).check(&check).does(["echo N=2 > src/app/__init__.py"])
}

#[test]
fn an_activated_editable_install_imports_from_the_slot() {
    let finder = "echo \"MAPPING: dict[str, str] = {'app': '$PWD/src/app'}\" > $site/__editable___app_finder.py";
    for install in ["echo $PWD/src > $site/app.pth", "echo $PWD/src > $site/app.egg-link", finder] {
        let Some(world) = python_project(install) else { return };
        world.plan([change_checked_by("python")]);
        run_with(&world, ACTIVATED, 0, &["PYTHONPATH"]);
    }
}

#[test]
fn a_module_that_the_work_deletes_is_not_found_in_the_users_checkout() {
    let Some(world) = python_project("echo $PWD/src > $site/app.pth") else { return };
    world.commit("touch src/util.py; .venv/bin/python -c 'import util'");
    world.settings("attempts = 1\n[project]\nchecks = \"python -c 'import util'\"");
    world.plan([packet("a").files(["src/"]).does(["rm src/util.py"])]);
    run_with(&world, ACTIVATED, 1, &["in a clean checkout"]);
}

#[test]
fn an_import_hook_that_cannot_be_overruled_is_refused_before_any_worker() {
    let hook = "echo \"install({'app': '$PWD/src/app/__init__.py'})\" > $site/_app_editable.py";
    let Some(world) = python_project(hook) else { return };
    world.plan([change_checked_by("python")]);
    run_with(&world, ACTIVATED, 2, &["_app_editable.py", "python3 -m venv"]);
    assert!(world.dispatches("a").is_empty());
}

#[test]
fn a_copied_virtualenv_is_moved_to_the_slot() {
    let script =
        "printf '#!%s\\nimport app; assert app.N == 2' $PWD/.venv/bin/python > .venv/bin/try";
    let install = format!("echo $PWD/src > $site/app.pth; {script}; chmod +x .venv/bin/try");
    let Some(world) = python_project(&install) else { return };
    world.settings("[project]\ncopy = '.venv'");
    world.plan([change_checked_by(".venv/bin/try && .venv/bin/python")]);
    world.run("").exits(0);
}

#[test]
fn a_setup_that_installs_into_a_shared_environment_is_refused() {
    let Some(world) = python_project("ln -s $PWD/$site $CONTROL/site") else { return };
    world.plan([change_checked_by("python")]);
    world.settings("[project]\nsetup = 'pip install -e .'");
    run_with(&world, ACTIVATED, 2, &["the same Python environment"]);
    let install = "project.setup = 'echo $PWD/src > $CONTROL/site/app.pth'";
    world.settings(&format!("{install}\nsandbox.mode = 'off'"));
    run_with(&world, ACTIVATED, 2, &["all slots share", "app.pth"]);
    assert!(world.dispatches("a").is_empty());
}

#[test]
fn an_installed_copy_of_the_project_is_made_again_when_its_source_changes() {
    let Some(world) = python_project("true") else { return };
    world.write(
        "install.sh",
        r#"mkdir -p .venv/app.dist-info; cp -r src/app .venv
           echo "{\"dir_info\": {}, \"url\": \"file://$PWD\"}" > .venv/app.dist-info/direct_url.json"#,
    );
    world.commit("true");
    world.settings("[project]\nsetup = 'sh install.sh'");
    world.plan([change_checked_by("PYTHONPATH=.venv python3")]);
    world.run("").exits(0).says(&["pip install -e"]);
}

#[test]
fn bytecode_of_another_commit_is_never_used() {
    let Some(world) = python_project("true") else { return };
    // Such bytecode is trusted like that of a source with the same size and second.
    let compile = "python3 -m compileall -q --invalidation-mode unchecked-hash src";
    let import = "PYTHONPATH=src python3 -c 'import app; print(app.N)'";
    world.settings(&format!("[project]\nchecks = \"{import} > $TMPDIR/n && {compile}\""));
    world.plan([change_checked_by("true").check("grep 2 $TMPDIR/n")]);
    world.run("").exits(0);
    assert_eq!(world.packet("a").attempts, 1);
}

#[test]
fn make_builds_again_when_a_checkout_goes_back_to_older_files() {
    let world = World::new();
    if !world.link_program("make") {
        return;
    }
    world.commit(
        "echo out > .gitignore; echo good > in; printf 'out: in\\n\\tcp in out\\n' > Makefile",
    );
    world.settings("slots = 1\nattempts = 1\n[project]\nchecks = 'make && grep good out'");
    world.plan([packet("bad").files(["in"]).does(["echo evil > in"]), packet("b")]);
    world.run("").exits(1);
    assert_eq!(world.merged(), ["b"]);
}
