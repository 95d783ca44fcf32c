//! The real daemon. No test waits for a minute to come: each puts the last firing in the past.

use dualloop_core::task::{Execution, ExecutionOutcome, MissReason, Missed};
use jiff::Timestamp;
use rusqlite::Connection;
use rustix::process::Signal;

use crate::harness::{World, assert_mentions, eventually};

const REPORTS: &str = r#"echo x >> report.md; report '{"status": "done", "summary": "All green"}'"#;

/// A yearly task, whose firings have been dealt with up to three years ago.
pub fn overdue(keys: &str, script: &str) -> World {
    let world = World::new();
    world.commit("echo 'Sum up.' > skill.md");
    world.settings(&format!(
        "notify = ['sh', '-c', 'cat >> ../notified']\n\
         [tasks.report]\nschedule = '@yearly'\nskill = 'skill.md'\nwrites = ['report.md']\n{keys}"
    ));
    world.script("report", &[script]);
    world.dualloop("task list").exits(0).says(&["@yearly", "never", "No daemon"]);
    rewind(&world);
    world
}

fn rewind(world: &World) {
    let year = Timestamp::now().to_zoned_datetime(jiff::tz::TimeZone::UTC).year() - 3;
    let cursor = format!(r#"{{"schedule": "@yearly", "handled": "{year}-01-01T00:00:00Z"}}"#);
    let db = Connection::open(world.path(".git/dualloop/tasks.db")).unwrap();
    db.execute("REPLACE INTO cursors VALUES ('report', ?)", [cursor]).unwrap();
}

fn outcomes(world: &World) -> Vec<ExecutionOutcome> {
    let json = world.sh("dualloop task history report --json");
    serde_json::from_str::<Vec<Execution>>(&json).unwrap().iter().map(|e| e.outcome).collect()
}

fn missed(world: &World) -> Vec<(u64, MissReason)> {
    let json = world.sh("dualloop task history report --missed --json");
    let missed: Vec<Missed> = serde_json::from_str(&json).unwrap();
    missed.iter().map(|missed| (missed.count, missed.reason)).collect()
}

/// Runs `count` daemons during `meanwhile`, which can wait for text in their logs. Returns the
/// logs.
fn with_daemons(world: &World, count: usize, meanwhile: impl FnOnce(&dyn Fn(&str))) -> String {
    let logs: Vec<_> = (0..count).map(|number| format!("../daemon-{number}.log")).collect();
    logs.iter().for_each(|log| world.write(log, ""));
    let daemons: Vec<_> = logs.iter().map(|log| world.start(&format!("daemon 2>>{log}"))).collect();
    for log in &logs {
        eventually("a daemon's first look", || world.read(log).contains("next at").then_some(()));
    }
    let said = || logs.iter().map(|log| world.read(log)).collect::<String>();
    meanwhile(&|words| eventually(words, || said().contains(words).then_some(())));
    for daemon in daemons {
        daemon.signal(Signal::TERM);
        daemon.wait().exits(130);
    }
    said()
}

#[test]
fn two_daemons_catch_up_once_and_record_the_rest() {
    let world = overdue("", REPORTS);
    let said = with_daemons(&world, 2, |hear| hear("report: done. All green"));
    assert_eq!(said.matches("started for").count(), 1, "{said}");
    assert_eq!(world.read("report.md"), "x\n");
    assert_eq!(outcomes(&world), [ExecutionOutcome::Done]);
    assert_eq!(missed(&world), [(2, MissReason::Away)]);
    world.dualloop("task history report").exits(0).says(&["missed  2 firings", "All green"]);
}

#[test]
fn without_catching_up_every_firing_is_recorded() {
    let world = overdue("catch_up = false", REPORTS);
    with_daemons(&world, 1, |_| {});
    assert_eq!((outcomes(&world), missed(&world)), (vec![], vec![(3, MissReason::Away)]));
}

#[test]
fn a_firing_whose_daemon_died_before_starting_it_is_recorded() {
    let world = overdue("", REPORTS);
    let killed = world.spawn("DUALLOOP_FAILPOINT=firing-claimed:1 exec dualloop daemon").wait();
    assert_eq!(killed.code(), None);
    with_daemons(&world, 1, |_| {});
    assert_eq!(outcomes(&world), []);
    assert_eq!(missed(&world), [(2, MissReason::Away), (1, MissReason::Interrupted)]);
}

#[test]
fn an_execution_outlives_a_killed_daemon_and_is_not_repeated() {
    let world = overdue("", &format!("await go; {REPORTS}"));
    let killed = world.spawn("DUALLOOP_FAILPOINT=firing-started:1 exec dualloop daemon").wait();
    assert_eq!(killed.code(), None);
    with_daemons(&world, 1, |_| {
        world.announce("go");
        eventually("the execution", || outcomes(&world).pop());
    });
    assert_eq!(outcomes(&world), [ExecutionOutcome::Done]);
    assert_eq!(missed(&world), [(2, MissReason::Away)]);
}

#[test]
fn a_signal_ends_the_execution_cleanly() {
    let world = overdue("", "echo x > report.md; announce working; await never");
    with_daemons(&world, 1, |_| world.await_event("working"));
    assert_eq!(outcomes(&world), [ExecutionOutcome::Incomplete]);
    assert!(!world.path("report.md").exists());
}

#[test]
fn invalid_settings_leave_the_old_ones_in_force_for_executions_too() {
    let world = overdue("", REPORTS);
    with_daemons(&world, 1, |hear| hear("report: done"));
    let said = with_daemons(&world, 1, |hear| {
        world.commit("sed -i s/@yearly/@never/ dualloop.toml");
        hear("the old ones stay");
        rewind(&world);
        hear("report: done");
        world.commit("sed -i s/schedule.*// dualloop.toml");
        hear("No task has a `schedule`");
    });
    assert_eq!(said.matches("the old ones stay").count(), 1, "{said}");
    assert_eq!(world.read("report.md"), "x\nx\n");
}

#[test]
fn repeated_failure_backs_off_and_tells_the_user_until_a_success() {
    let world = overdue("skip_if = 'test -e ../fixed || no-such-program'", REPORTS);
    for _ in 0..2 {
        world.dualloop("task run report").exits(2);
    }
    with_daemons(&world, 1, |hear| {
        hear("failed 3 times in a row");
        rewind(&world);
        hear("backing off after failures");
    });
    assert_eq!(outcomes(&world), [ExecutionOutcome::Failed; 3]);
    assert_eq!(world.read("../notified").matches("task_failing").count(), 1);
    assert_mentions(&world.sh("cat .dualloop/agenda/*"), &["Task report: backing off"]);
    world.dualloop("task list").exits(0).says(&["failed 3 times in a row"]);
    world.sh("touch ../fixed; dualloop task run report");
    assert_mentions(&world.sh("dualloop task list --json"), &[r#""backoff": null"#]);
}

#[test]
fn the_service_has_the_path_and_no_secret() {
    let world = World::new();
    let given = r#"API_KEY=hush PATH="$PATH:.:/a 100%\"<b>" dualloop daemon install"#;
    let agent = world.sh(&format!("{given} --print --manager launchd"));
    assert_mentions(&agent, &["/bin:/a 100%&quot;&lt;b&gt;</string>"]);
    world.spawn(given).wait().exits(0).says(&["systemctl --user enable --now dualloop-repo-"]);
    let unit = world.sh("cat ~/.config/systemd/user/*.service");
    let folder = format!("WorkingDirectory={}", world.path(""));
    assert_mentions(&unit, &[r#"/bin:/a 100%%\"<b>""#, "/bin/dualloop\" daemon", &folder]);
    assert!(!(unit + &agent).contains("hush"));
    world.dualloop("daemon uninstall").exits(0).says(&["Removed"]);
    assert_eq!(world.sh("ls ~/.config/systemd/user"), "");
}
