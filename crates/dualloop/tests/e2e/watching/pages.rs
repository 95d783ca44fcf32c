//! What the dashboard shows, in a real browser.

use serde_json::json;

use super::ASK;
use crate::harness::{World, held, packet};

const MARKUP: &str = "<img src=x onerror=alert(1)>";
const ESCAPE: &str = "\u{e00c}";
const RIGHT: char = '\u{e014}';
const ENTER: char = '\u{e007}';

#[test]
fn each_attempt_has_all_that_it_left_and_an_agents_text_stays_text() {
    let world = World::new();
    let Some(browser) = world.browser() else { return };
    world.commit("echo old > a.txt");
    let first = format!(
        r#"echo 'log {MARKUP}'; printf 'file {MARKUP}\342\200\256\n' > a.txt; report '{{"summary": "said {MARKUP}"}}'"#
    );
    let a =
        packet("a").with("task", format!("task {MARKUP}")).check("cat a.txt; grep -q right a.txt");
    world.plan([a.does([&first, "echo right > a.txt"])]);
    world.run("").exits(0);
    let ui = world.dashboard();
    browser.open(&ui.address);

    browser.click(".timeline a.bad", "a");
    let stays_text = |selector, prefix: &str| {
        browser.await_text(selector, &format!("{prefix} {MARKUP}"));
        assert_eq!(browser.count("main img"), 0);
    };
    stays_text("h1", "task");
    stays_text(".call", "said");
    stays_text(".log", "log");
    stays_text(".finding pre", "file");
    browser.await_text(".finding", "CRITICAL");
    browser.click(".tabs a", "Changes");
    stays_text(".diff .added", "file");
    browser.await_text(".diff .added", "⟨U+202E⟩");
    browser.await_text(".diff .removed:has([data-old='1'])", "old");
    browser.click(".tabs a", "Result");
    stays_text(".part", "said");
    browser.click(".tabs a", "Packet");
    stays_text(".part", "task");
    browser.click(".calls a", "Attempt 2");
    browser.await_text(".part", "CRITICAL");
    browser.click(".tabs a", "Checks");
    browser.await_text(".part .good", "passed");
    browser.await_text(".part pre", "right");

    let foreign =
        "performance.getEntriesByType('resource').filter(it => !it.name.startsWith(origin))";
    assert_eq!(browser.eval(foreign), json!([]));
    browser.assert_no_console_errors();
}

#[test]
fn a_slots_activity_and_its_log_grow_as_the_worker_goes() {
    let world = World::new();
    let Some(browser) = world.browser() else { return };
    world.plan([packet("a").does(["echo Reading; await on; echo Editing; await go; touch a.txt"])]);
    let (ui, run) = (world.dashboard(), world.start_run(""));
    browser.open(&ui.address);
    browser.await_text("[aria-label='Busy slots']", "Reading");

    browser.click(".graph .implementing", "a");
    browser.await_text(".log", "Reading");
    world.announce("on");
    browser.await_text(".log", "Editing");
    world.announce("go");
    browser.await_text(".heading", "done");
    assert_eq!(browser.count(".log li"), 2);
    run.wait().exits(0);
    browser.assert_no_console_errors();
}

#[test]
fn the_planner_is_watched_as_it_splits_a_packet_and_the_graph_follows() {
    let world = World::new();
    let Some(browser) = world.browser() else { return };
    world.settings("planner = 'scripted'");
    let part = |id: &str| json!({"id": id, "task": "Write", "files": [format!("{id}.txt")]});
    let parts = json!({"packets": [part("one"), part("two")]});
    world.script("planner", &[format!("echo Pondering; await on; report '{parts}'")]);
    let big = packet("big").files(["one.txt", "two.txt"]).does([ASK]);
    world.plan([big, packet("last").after("big")]);
    let (ui, run) = (world.dashboard(), world.start_run(""));
    browser.open(&ui.address);
    browser.click("[aria-label='Busy slots'] a", "planner");
    browser.await_text("h1", "Replan big");
    browser.await_text(".log", "Pondering");
    world.announce("on");
    run.wait().exits(0);

    let vertex = |wave, after: &[usize]| json!({"wave": wave, "after": after, "behind": []});
    let big_last_one_two = [vertex(0, &[]), vertex(2, &[3]), vertex(0, &[]), vertex(1, &[2])];
    assert_eq!(ui.get("/api/page/run")["graph"], json!(big_last_one_two));
    browser.assert_no_console_errors();
}

#[test]
fn a_flood_of_warnings_hides_no_output_and_a_diff_shows_what_cannot_be_seen() {
    let world = World::new();
    let Some(browser) = world.browser() else { return };
    world.commit("echo same > a.txt");
    let work = r"n=0; while [ $((n += 1)) -le 5000 ]; do echo $n >&2; done; echo Finished; printf 'same\r\n' > a.txt; chmod +x a.txt";
    world.plan([packet("a").does([work])]);
    world.run("").exits(0);
    let ui = world.dashboard();
    browser.open(&ui.address);
    browser.click(".graph a", "a");
    browser.await_text(".log .printed", "Finished");
    browser.await_text(".log .gap", "left out");
    browser.click(".tabs a", "Changes");
    browser.await_text(".diff .added", "same⟨U+000D⟩");
    browser.await_text(".diff > button", "was: file, is: executable");
}

#[test]
fn costs_runs_tasks_and_lessons_are_reached_by_keys_and_fit_a_narrow_screen() {
    let world = World::new();
    let Some(browser) = world.browser() else { return };
    world.commit("echo Look. > skill.md");
    world.settings("[tasks.daily]\nskill = 'skill.md'\nschedule = '0 9 * * *'");
    world.script("daily", &[r#"report '{"summary": "All green", "lessons": ["Look twice."]}'"#]);
    world.dualloop("task run daily").exits(0);
    world.plan([packet("early")]);
    world.run("").exits(0);
    let long = "a".repeat(60);
    let dear = packet("dear").does([r#"touch dear.txt; report '{"cost_usd": 1.5}'"#]);
    world.plan([dear, packet(&long).after("dear").does([ASK])]);
    world.run("").exits(3);
    let ui = world.dashboard();
    browser.resize(360);
    browser.open(&ui.address);
    browser.await_text(".need", "Which colour?");

    for (keys, selector, words) in [
        ("2", ".diff", "dear.txt"),
        ("3", "[aria-label='Cost by model']", "$1.50"),
        ("", "[aria-label='Cost by packet'] tbody tr:first-child", "dear"),
        ("4", "[aria-label='Past runs'] tbody tr:nth-child(2)", "Write early"),
        ("5", "[aria-label='Executions of daily']", "All green"),
        ("", ".banner", "No daemon"),
        ("6", "[aria-label='Lessons of daily']", "Look twice."),
        ("1", ".need", "Which colour?"),
    ] {
        browser.type_keys(keys);
        browser.await_text(selector, words);
        browser.await_true("document.documentElement.scrollWidth <= innerWidth");
    }
    browser.eval("document.querySelector('.graph a[tabindex=\"0\"]').focus()");
    browser.type_keys(&format!("{RIGHT}{ENTER}"));
    browser.await_text("h1:focus", &long);
    browser.await_true("document.documentElement.scrollWidth <= innerWidth");
    browser.type_keys("k");
    browser.await_text("h1:focus", "Write dear");
    browser.type_keys(ESCAPE);
    browser.await_text(".graph", "dear");

    browser.type_keys("4");
    browser.click("a", "Write early");
    browser.await_text(".graph .done", "early");
    browser.type_keys("5");
    browser.click("[aria-label='Executions of daily'] a", "");
    browser.await_text("h1", "daily");
    browser.assert_no_console_errors();
}

#[test]
fn a_thousand_packets_are_all_in_the_graph_and_can_be_searched() {
    let world = World::new();
    let Some(browser) = world.browser() else { return };
    // Half of them in one wave, and half in a chain.
    let earlier = |number: usize| format!("p{}", if number < 500 { 0 } else { number - 1 });
    let waiting = (1..1000).map(|number| packet(&format!("p{number}")).after(&earlier(number)));
    world.plan([held("p0")].into_iter().chain(waiting));
    let (ui, run) = (world.dashboard(), world.start_run(""));
    browser.open(&ui.address);
    browser.await_text(".legend", "999 queued");
    assert_eq!(browser.count(".graph a"), 1000);
    assert_eq!(browser.count("table[aria-label=Packets] tbody tr"), 100);

    browser.await_true("document.querySelector('.graph svg').clientWidth < innerWidth");

    browser.click("table[aria-label=Packets] a", "p99");
    browser.await_text("h1", "Write p99");
    browser.type_keys(ESCAPE);
    browser.await_true("document.querySelector('.graph') && scrollY > innerHeight");
    browser.type_keys("/p987");
    browser.await_text("table[aria-label=Packets] tbody tr:only-child", "Write p987");
    browser.assert_no_console_errors();
    world.dualloop("stop").exits(0);
    run.wait().exits(130);
}

#[test]
fn it_is_light_or_dark_as_the_system_is_unless_the_user_chooses() {
    let world = World::new();
    let Some(browser) = world.browser() else { return };
    let ui = world.dashboard();
    browser.open(&ui.address);
    let is_dark =
        "getComputedStyle(document.documentElement).backgroundColor.match(/\\d+/)[0] < 128";
    browser.await_true(&format!("!({is_dark})"));
    let dark = json!({"features": [{"name": "prefers-color-scheme", "value": "dark"}]});
    browser.devtools("Emulation.setEmulatedMedia", &dark);
    browser.await_true(is_dark);
    browser.click("button", "Theme: auto");
    browser.await_true(&format!("!({is_dark})"));
}
