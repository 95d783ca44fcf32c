use crate::list::{List, ListContext, ListFormat};

fn parsed(text: &str) -> (List, String) {
    let parsed = List::parse("list", text).unwrap().unwrap();
    (parsed.value, parsed.warnings.to_string())
}

/// Each open item, as `id<after,after`.
fn order(text: &str) -> String {
    let plan = parsed(text).0.plan("list", &ListContext::default()).unwrap().plan;
    let packets = plan.packets.iter().map(|packet| {
        let after: Vec<_> = packet.after.iter().map(|id| id.as_str()).collect();
        format!("{}<{}", packet.id, after.join(",")).trim_end_matches('<').to_owned()
    });
    packets.collect::<Vec<_>>().join(" ")
}

fn error(text: &str) -> String {
    List::parse("list", text).unwrap().unwrap_err().to_string()
}

fn ticked(text: &str, ids: &[&str]) -> String {
    parsed(text).0.ticked(text, ids)
}

#[track_caller]
fn assert_says(message: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

const SUBTASKS: &str = r#"{"master": {"tasks": [
  {"id": 1, "title": "Größe", "status": "pending", "dependencies": null},
  {"id": "7", "title": "Store", "status": "in-progress", "dependencies": ["1"], "subtasks": [
    {"id": 1, "title": "Schema", "status": "review"},
    {"id": "7.2", "title": "Queries", "dependencies": [1]}]},
  {"id": 8, "title": "Serve", "dependencies": [7]},
  {"id": 9, "title": "Explain", "status": null, "dependencies": ["7.1"]}, // last
]}}"#;

#[test]
fn subtasks_take_the_place_of_their_parent() {
    assert_eq!(order(SUBTASKS), "1 7.1<1 7.2<1,7.1 8<1,7.1,7.2 9<7.1");
    assert_eq!(parsed(SUBTASKS).1, "");
}

#[test]
fn subtasks_may_have_subtasks() {
    let text =
        SUBTASKS.replace(r#""review""#, r#""review", "subtasks": [{"id": 4, "title": "a"}]"#);
    assert_eq!(order(&text), "1 7.1.4<1 7.2<1,7.1.4 8<1,7.1.4,7.2 9<7.1.4");
    let later = ticked(&text, &["7.1.4"]);
    assert!(later.contains("in-progress") && !later.contains("review"), "{later}");
}

#[test]
fn a_tick_changes_one_value_or_adds_it() {
    assert_eq!(ticked(SUBTASKS, &["1"]), SUBTASKS.replace("pending", "done"));
    assert_eq!(ticked(SUBTASKS, &["9"]), SUBTASKS.replace(r#"us": null"#, r#"us": "done""#));
    assert_eq!(ticked(SUBTASKS, &["8"]), SUBTASKS.replace("[7]", r#"[7], "status": "done""#));
}

#[test]
fn a_parent_is_ticked_with_its_last_subtask() {
    let one = ticked(SUBTASKS, &["7.1"]);
    assert_eq!(one, SUBTASKS.replace("review", "done"));
    let both = one.replace("in-progress", "done").replace("[1]}", r#"[1], "status": "done"}"#);
    assert_eq!(ticked(&one, &["7.2"]), both);
    assert_eq!(ticked(SUBTASKS, &["7.1", "7.2"]), both);

    let held = SUBTASKS.replace(r#""dependencies": [1]"#, r#""status": "deferred""#);
    assert_eq!(ticked(&held, &["7.1"]), held.replace("review", "done"));
}

#[test]
fn whatever_is_left_out_is_named() {
    let text = r#"{"tasks": [
      {"id": 1, "title": "a", "status": "deferred"},
      {"id": 2, "title": "b", "dependencies": [1]},
      {"id": 3, "title": "c", "status": "cancelled"},
      {"id": 4, "title": "d", "status": "wip", "dependencies": [3, 40]},
      {"id": 5, "title": "e", "status": "done", "subtasks": [{"id": 1, "title": "f"}]},
      {"id": 6, "title": "g", "subtasks": [{"id": 1, "title": "h", "status": "done"}]}]}"#;
    assert_eq!(order(text), "4");
    let warnings = parsed(text).1;
    assert_says(&warnings, &["`1` is left out, as it is deferred", "it waits for `1`"]);
    assert_says(&warnings, &["`3` is left out", "`5.1` is left out", "`6` is left out"]);
    assert_says(&warnings, &["`wip` counts as open", "no task has the id `40`", "list:5:"]);
}

#[test]
fn one_tag_is_taken_and_the_others_are_named() {
    let tag = |name, status| {
        format!(r#""{name}": {{"tasks": [{{"id": 1, "title": "a", "status": "{status}"}}]}}"#)
    };
    let text = format!("{{{}, {}}}", tag("api", "pending"), tag("master", "pending"));
    assert_eq!(order(&text), "1");
    assert_says(&parsed(&text).1, &["the tag `api` is left out, with 1 open task"]);
    let later = ticked(&text, &["1"]);
    assert_eq!(order(&later), "api-1");
    assert_eq!(ticked(&later, &["1"]), later);

    assert_eq!(order(&format!("{{{}}}", tag("api", "pending"))), "1");
    let unclear = format!("{{{}, {}}}", tag("api", "pending"), tag("web", "pending"));
    assert_says(&error(&unclear), &["several tags have open tasks: `api`, `web`"]);
}

const BEADS: &str = r#"{"id":"x-1","title":"Base","status":"open","priority":0,"acceptance_criteria":"- [ ] Fast\n- Small"}
{"id":"x-2","title":"Epic","status":"open","issue_type":"epic","dependencies":[{"depends_on_id":"x-1","type":"blocks"},{"depends_on_id":"y-3","type":"blocks"}]}
{"id":"x-2.1","title":"Dotted","status":"in_progress","dependencies":[{"depends_on_id":"x-9","type":"blocks"}]}
{"id":"y-3","title":"Child","status":"blocked","dependencies":[{"depends_on_id":"x-2","type":"parent_child"},{"depends_on_id":"x-4","type":"related"}]}

{"id":"x-4","title":"Last","status":"open","dependencies":[{"depends_on_id":"x-2","type":"waits-for"}]}
{"id":"x-9","status":"tombstone"}
"#;

#[test]
fn beads_follow_their_blocking_edges_and_are_never_written() {
    assert_eq!(order(BEADS), "x-1 x-2.1<x-1 y-3<x-1 x-4<x-1,x-2.1,y-3");
    let (list, warnings) = parsed(BEADS);
    assert_eq!((list.format, warnings.as_str()), (ListFormat::Beads, ""));
    assert_eq!(list.items[0].criteria, ["Fast", "Small"]);
    assert_eq!(ticked(BEADS, &["x-1"]), BEADS);
    assert_eq!(order(BEADS.lines().next().unwrap()), "x-1");
}

#[test]
fn stories_are_a_chain_by_priority() {
    let text = r#"{"project": "Shop", "userStories": [
      {"id": "US-3", "title": "c", "priority": 10, "passes": false},
      {"id": "US-2", "title": "b", "priority": "2", "passes": true},
      {"id": "US 1", "title": "a", "priority": 1, "acceptanceCriteria": ["Works"]}]}"#;
    let (list, _) = parsed(text);
    let first = &list.items[0];
    assert!(first.id.starts_with("US-1-") && first.criteria == ["Works"]);
    assert_eq!(order(text), format!("{0} US-3<{0}", first.id));
    assert_says(&parsed(&text.replace("10", r#""high""#)).1, &["`priority` is ignored"]);
    assert_eq!(ticked(text, &["US-3"]), text.replace("false", "true"));
}

#[test]
fn a_parallel_group_waits_for_the_one_before() {
    let text = r#"{"tasks": [
      {"title": "c", "completed": false, "parallel_group": 2}, {"title": "d"},
      {"title": "a", "parallel_group": 1}, {"title": "b", "parallel_group": 1}]}"#;
    let ids: Vec<_> = parsed(text).0.items.into_iter().map(|item| item.id).collect();
    let [a, b, c, d] = &ids[..] else { panic!("{ids:?}") };
    assert_eq!(order(text), format!("{a} {b} {c}<{a},{b} {d}<{c}"));
    assert_eq!(ticked(text, &[c]), text.replace("false", "true"));
}

#[test]
fn a_fence_or_a_decimal_point_changes_nothing() {
    let text = format!("```json\n{}\n```\n", SUBTASKS.replace("[7]", "[7.0]"));
    assert_eq!(order(&text), order(SUBTASKS));
    assert_eq!(ticked(&text, &["1"]), text.replace("pending", "done"));
}

#[test]
fn an_error_names_its_cause_and_line() {
    let cases = [
        (SUBTASKS.replace(r#""id": 8"#, r#""id": "1""#), ["names the task on line 2", "list:6:"]),
        (SUBTASKS.replace(r#""title": "Serve","#, ""), ["does not say what to do", "list:6:"]),
        (SUBTASKS.replace(r#""Serve","#, r#""Serve""#), ["expected comma", "list:6:"]),
        (SUBTASKS.replace(r#""id": 8"#, r#""id": 8, "id": 3"#), ["given twice", "list:6:"]),
        (format!("<<<<<<< HEAD\n{BEADS}"), ["merge conflict", "list:1:"]),
        (BEADS[..BEADS.len() - 6].to_owned(), ["cut short", "list:7:"]),
    ];
    for (text, parts) in cases {
        assert_says(&error(&text), &parts);
    }
}

#[test]
fn a_list_that_is_cut_anywhere_is_refused() {
    for (end, _) in SUBTASKS.char_indices().skip(1) {
        assert_says(&error(&SUBTASKS[..end]), &["JSON"]);
    }
}

#[test]
fn other_text_is_not_taken_for_a_list() {
    assert_says(&error(r#"{"name": "shop"}"#), &["not a list of Task Master"]);
    for text in ["{{ template }}", "[settings]\n", ""] {
        assert!(List::parse("list", text).is_none(), "{text}");
    }
}

#[test]
fn beads_that_are_no_work_are_left_out_with_what_waits_for_them() {
    for (fields, reason) in [
        (r#""issue_type": "gate""#, "`gate`"),
        (r#""pinned": true"#, "is pinned"),
        (r#""is_template": true"#, "is a template"),
        (r#""defer_until": "2031-01-01T00:00:00Z""#, "deferred until 2031"),
    ] {
        let text = format!(
            r#"[{{"id": "a", "title": "A", "status": "open", "defer_until": "2029-01-01T00:00:00Z"}},
                {{"id": "b", "title": "B", "status": "open", {fields}}},
                {{"id": "c", "title": "C", "status": "open", "dependencies": ["b"]}}]"#
        );
        let now = "2030-01-01T00:00:00Z".parse().unwrap();
        let parsed = List::parse_at("list", &text, now).unwrap().unwrap();
        assert_eq!(Vec::from_iter(parsed.value.items.iter().map(|item| &item.id)), ["a"]);
        assert_says(&parsed.warnings.to_string(), &[reason, "waits for `b`"]);
    }
}
