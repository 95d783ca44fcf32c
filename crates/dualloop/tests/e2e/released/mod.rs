//! Every later release can open what an earlier one stored. Add a folder for each release, and
//! never edit one.
//!
//! A folder has `git fast-export --all` of a repository, and a dump of each of its databases.

use std::fs;

use camino::Utf8Path;
use rusqlite::Connection;
use rustix::fs::{FlockOperation, fcntl_lock};
use serde_json::{Value, json};

use crate::harness::{State, World};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/released");
const DATABASES: &[&str] =
    &["actions", "beside/task-daily/journal", "journal", "learning", "tasks"];

/// One packet is merged and its action is pending, one waits with a question and half its work,
/// and a task has given the same lesson and friction three times.
fn as_released() -> World {
    restored("0.1.0", DATABASES)
}

fn restored(sample: &str, databases: &[&str]) -> World {
    let (world, folder) = (World::without_repository(), Utf8Path::new(FOLDER).join(sample));
    world.sh(&format!("git init -q; git fast-import --quiet < '{folder}/repository.fast-import'"));
    world.sh("git reset -q --hard");
    let checkout = world.sh("pwd");
    for name in databases {
        let dump = fs::read_to_string(folder.join(format!("{name}.sql"))).unwrap();
        execute(&world, name, &dump.replace("@CHECKOUT@", &checkout));
    }
    world
}

fn open(world: &World, database: &str) -> Connection {
    let path = world.path(&format!(".git/dualloop/{database}.db"));
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    Connection::open(path).unwrap()
}

fn execute(world: &World, database: &str, sql: &str) {
    open(world, database).execute_batch(sql).unwrap();
}

/// That field of each entry, in a list that a command prints.
fn each(world: &World, command: &str, list: &str, field: &str) -> Value {
    let printed: Value = serde_json::from_str(&world.sh(&format!("dualloop {command}"))).unwrap();
    let entries = printed.pointer(list).and_then(Value::as_array).unwrap();
    entries.iter().map(|entry| entry[field].clone()).collect()
}

#[test]
fn a_run_goes_on_from_its_kept_work_and_its_action_is_still_pending() {
    let world = as_released();
    assert_eq!(world.status().cost_usd, Some(0.5));
    assert_eq!(world.packet("landed").state, State::Done);
    assert_eq!(world.packet("asks").reason(), "Which colour?");

    world.dualloop("approve 1").exits(0);
    world.dualloop("answer asks Teal").exits(0);
    world.dualloop("resume").exits(0);

    assert_eq!(world.read("../note"), "Kept.");
    assert_eq!(world.read("asks.txt"), "half\nhalf\n");
    assert_eq!(world.merged(), ["landed", "asks"]);
}

#[test]
fn with_no_journal_the_trailers_tell_what_is_done() {
    let world = as_released();
    world.sh("rm -r .git/dualloop");
    world.dualloop("run plan.toml").exits(3);
    assert_eq!(world.packet("landed").state, State::Done);
    assert_eq!(world.merged(), ["landed"]);
}

#[test]
fn a_task_adds_to_its_history_its_lessons_and_its_friction() {
    let world = as_released();
    let skill = world.read("daily/SKILL.md");

    world.dualloop("task run daily").exits(0);

    assert_eq!(
        each(&world, "task history daily --json", "", "summary"),
        json!(vec!["All quiet."; 4])
    );
    assert_eq!(each(&world, "lessons --json", "", "count"), json!([4]));
    assert_eq!(each(&world, "status --json", "/escalations", "count"), json!([4]));
    assert_eq!(world.read("daily/SKILL.md"), skill);
}

#[test]
fn friction_of_format_1_survives_the_migration() {
    let world = as_released();
    let undo = "DROP TABLE lessons; DROP TABLE confirmations; PRAGMA user_version = 1";
    execute(&world, "learning", undo);

    world.dualloop("lessons add 'Use UTC.'").exits(0);

    assert_eq!(each(&world, "lessons --json", "", "text"), json!(["Use UTC."]));
    assert_eq!(each(&world, "status --json", "/escalations", "count"), json!([3]));
}

#[test]
fn a_newer_format_is_refused_and_left_alone() {
    let world = as_released();
    execute(&world, "learning", "PRAGMA user_version = 999");
    let stored = || fs::read(world.path(".git/dualloop/learning.db")).unwrap();
    let before = stored();

    world.dualloop("lessons add 'Use UTC.'").exits(1).says(&["format 999", "Upgrade dualloop"]);

    assert!(stored() == before);
}

/// Both runs were killed with a merge in the journal: of the branch, and of the list's tick. The
/// second had that tick refused once, and overtaken once.
#[test]
fn a_run_that_was_killed_in_mid_merge_finishes_it() {
    for sample in ["0.1.0-mid-merge", "0.1.0-mid-tick"] {
        for is_half_written in [false, true] {
            let world = restored(sample, &["journal"]);
            let query = "SELECT substr(event, instr(event, '\"to\":') + 6, 40) FROM events ORDER BY seq DESC";
            let merging: String =
                open(&world, "journal").query_row(query, [], |row| row.get(0)).unwrap();
            if is_half_written {
                world.sh(&format!("git restore --source {merging} -- ."));
            }
            world.dualloop("resume").exits(0);

            world.sh(&format!("git merge-base --is-ancestor {merging} main"));
            assert_eq!(world.read("TODO.md").matches("[x]").count(), 2, "{sample}");
            assert_eq!(world.read("a.txt") + &world.read("b.txt"), "done\ndone\n");
            assert_eq!((world.merged().len(), world.sh("git status --porcelain")), (2, "".into()));
        }
    }
}

#[test]
fn each_run_gets_its_kind() {
    let samples = [
        ("0.1.0", "journal", "plan"),
        ("0.1.0", "beside/task-daily/journal", "skill"),
        ("0.1.0-mid-merge", "beside/errand-1/journal", "query"),
    ];
    for (sample, journal, kind) in samples {
        let world = restored(sample, &[journal]);
        world.dualloop("clean").exits(0);

        let query = "SELECT group_concat(DISTINCT origin ->> 'kind') FROM runs";
        assert_eq!(
            open(&world, journal).query_row(query, [], |row| row.get(0)),
            Ok(kind.to_owned())
        );
    }
}

#[test]
fn a_journal_is_not_migrated_under_the_supervisor_that_writes_it() {
    let world = restored("0.1.0-mid-merge", &["journal"]);
    let lock = fs::File::create(world.path(".git/dualloop/supervisor.lock")).unwrap();
    fcntl_lock(&lock, FlockOperation::NonBlockingLockExclusive).unwrap();
    world.dualloop("status").exits(2).says(&["an older dualloop"]);
    let format = open(&world, "journal").pragma_query_value(None, "user_version", |row| row.get(0));
    assert_eq!(format, Ok(1));

    drop(lock);
    world.dualloop("status").exits(0);
}
