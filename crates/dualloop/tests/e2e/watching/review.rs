//! Reviewing in the dashboard: true diffs, comments on lines, and the decisions.

use serde_json::Value;

use crate::harness::{Browser, Dashboard, World, assert_mentions, packet};

const TAB: char = '\u{e004}';
const ENTER: char = '\u{e007}';

fn paths(changes: &Value) -> Vec<&str> {
    changes["files"].as_array().unwrap().iter().map(|it| it["path"].as_str().unwrap()).collect()
}

fn a_days_work(world: &World, browser: &Browser, ui: &Dashboard) {
    world.commit(r"printf 'def f():\n    return 1\n' > a.py");
    world.settings("merge = false");
    let edits = ["sed -i 's/1/2 # two/' a.py", "sed -i 's/2 # two/3/' a.py"];
    world.plan([
        packet("a").files(["a.py"]).check("grep -q def a.py").does(edits),
        packet("b"),
        packet("c"),
    ]);
    world.run("").exits(0);
    browser.open(&ui.address);
    browser.click(".need a", "Review");
    browser.await_text(".caption", "3 files");
    browser.await_text(".added .keyword", "return");
    browser.await_text("aside", "grep -q def a.py");

    for (line, words) in [(".removed", "Why not one?"), (".added", "--make it three")] {
        browser.click(&format!("{line} button.gutter"), "");
        browser.await_true("document.activeElement.matches('.remark-box textarea')");
        browser.type_keys(words);
    }
    browser.click("button", "Send back with 2 comments");
    browser.click("button", "Resume");
    browser.await_text(".added .number", "3");
    assert_eq!(browser.count(".remark-box"), 0);
    let told = ["`a.py`, on removed line 2, `return 1`", "Why not one?", "--make it three"];
    assert_mentions(&world.dispatches("a")[1].packet, &told);
    assert_eq!(world.dispatches("a").len(), 2);

    for (id, button, then) in [("b", "Drop", "Bring back"), ("a", "Merge", "Undo")] {
        browser.click(".chooser a .id", id);
        browser.await_text("h1", &format!("Write {id}"));
        browser.click("aside button", button);
        browser.await_text("aside button", then);
    }
    assert_eq!(world.merged(), ["a"]);
    browser.click("aside button", "Undo");
    browser.await_text(".outcome", "Reverted");
    assert_mentions(&world.read("a.py"), &["return 1"]);

    world.sh("dualloop discard");
    for (tab, heading) in
        [("Cost", "Cost"), ("Past", "Past runs"), ("Tasks", "Scheduled"), ("Lessons", "Lessons")]
    {
        browser.click(".bar a", tab);
        browser.await_text("h1", heading);
    }
    browser.click(".bar a", "Run");
    browser.await_text(".graph", "b");
    browser.click(".add textarea", "");
    browser.type_keys(&format!("--help is to say more{TAB}{ENTER}"));
    browser.await_text("h1", "--help is to say more");
    browser.await_true("document.querySelector('.add textarea').value === ''");
    world.dualloop("stop").exits(0);
}

#[test]
fn work_is_commented_on_dropped_merged_undone_and_added_in_chromium() {
    let world = World::new();
    let Some(browser) = world.browser() else { return };
    let ui = world.dashboard();
    a_days_work(&world, &browser, &ui);
    browser.assert_no_console_errors();
}

#[test]
fn work_is_commented_on_dropped_merged_undone_and_added_in_firefox() {
    let world = World::new();
    let Some(browser) = world.firefox() else { return };
    a_days_work(&world, &browser, &world.dashboard());
}

#[test]
fn a_landed_attempt_shows_its_commit_even_after_a_clean_and_a_prune() {
    let world = World::new();
    world.settings("project.fix = 'sed -i s/raw/neat/ a.txt'");
    world.plan([packet("a").does(["echo raw > a.txt; echo stray > stray.txt"])]);
    world.run("").exits(0);
    let run = world.status().run.unwrap();
    world.sh("dualloop clean; git for-each-ref --format='delete %(refname)' refs/dualloop | git update-ref --stdin");
    world.sh("git reflog expire --expire=now --all; git gc -q --prune=now");
    let ui = world.dashboard();

    let changes = ui.get(&format!("/api/page/changes?run={run}&number=1&label=1"));
    assert_eq!(paths(&changes), ["a.txt"]);
    assert_eq!(changes["files"][0]["new"], world.sh("git rev-parse HEAD:a.txt"));
    assert_eq!(
        ui.get(&format!("/api/page/review?run={run}"))["changes"]["files"],
        changes["files"]
    );
}

#[test]
fn every_file_is_listed_by_its_real_name_however_large_the_others_are() {
    let world = World::new();
    let Some(browser) = world.browser() else { return };
    world.commit("echo same > 'old\"é.txt'");
    world.write("../big", "line\n".repeat(230_000));
    world.write("../long", "line\n".repeat(1_498));
    let (big, long) = (world.path("../big"), world.path("../long"));
    let script = format!(
        "cp {big} 0.txt; cp {long} 1.txt; echo 2 > 2.txt; echo 3 > 3.txt; mv old* 'new\"é.txt'"
    );
    world.plan([packet("a").files(["*.txt"]).with("allow", "large-files").does([&script])]);
    world.run("").exits(0);
    let ui = world.dashboard();
    browser.open(&ui.address);
    browser.click(".bar a", "Review");
    browser.await_text(".caption", "5 files");
    browser.await_text(".diff > button", "renamed from old\"é.txt");
    browser.await_true("document.querySelectorAll('.added').length === 1002");
    browser.click("button", "Show more lines");
    browser.await_true("document.querySelectorAll('.added').length === 1500");
    browser.click(".files button", "0.txt");
    browser.await_true("document.querySelectorAll('.added').length === 2500");
    browser.assert_no_console_errors();
}
