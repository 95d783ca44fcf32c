//! Replays what the real CLIs printed, with a scripted model behind them, through the reader.

use std::fs;

use dualloop_core::base::agent::{Conversation, OutageKind, Usage};
use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};
use serde_json::json;

use super::{AgentStatus, CLIS, CallId, Reader, Transcript};

const NOW: Timestamp = Timestamp::constant(1_798_185_600, 0);

fn sample(name: &str) -> String {
    recorded(&format!("{name}.jsonl"))
}

fn recorded(file: &str) -> String {
    fs::read_to_string(format!("{}/tests/samples/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// A reader for the CLI that `name` starts with.
fn reader(name: &str, resume: Option<&Conversation>) -> Reader {
    let cli = CLIS.iter().find(|cli| name.starts_with(cli.name)).unwrap();
    Reader::of_events(cli, resume).with_call_id(&CallId::new("call", "/absent".into()))
}

fn after_lines(name: &str, count: usize) -> Reader {
    let mut reader = reader(name, None);
    sample(name).split_inclusive('\n').take(count).for_each(|line| reader.feed(line.as_bytes()));
    reader
}

fn replay(name: &str, resume: Option<&Conversation>, success: bool) -> Transcript {
    let mut reader = reader(name, resume);
    reader.feed(sample(name).as_bytes());
    reader.finish(success, "", NOW)
}

/// Input tokens, output tokens, and the cost in millionths of a dollar.
fn figures(usage: Usage) -> (u64, u64, Option<i64>) {
    (usage.input_tokens, usage.output_tokens, usage.cost_usd.map(|usd| (usd * 1e6).round() as i64))
}

/// The sample's conversation as it stood after two calls.
fn two_calls_into(name: &str) -> Conversation {
    let totals = Usage {
        input_tokens: 400,
        cached_tokens: 0,
        output_tokens: 80,
        cost_usd: Some(0.0016),
        unpriced_calls: 0,
    };
    Conversation { totals, ..replay(name, None, false).conversation.unwrap() }
}

#[test]
fn a_good_call_gives_its_text_usage_and_conversation() {
    for (name, id, cost) in [("claude-ok", "841464b4-", Some(800)), ("codex-ok", "01a2ac28-", None)]
    {
        let transcript = replay(name, None, true);
        assert!(transcript.finished && transcript.outage.is_none() && transcript.failure.is_none());
        assert_eq!(transcript.final_text.as_deref(), Some("Edited a.txt."));
        assert_eq!(figures(transcript.usage), (200, 40, cost));
        assert!(transcript.conversation.unwrap().id.starts_with(id));
    }
}

#[test]
fn chunking_noise_and_a_missing_last_newline_change_nothing() {
    let noise = "\n[1]\n{\"type\":\"new\"}\n{\"type\":\"assis\nnot … JSON\r\n";
    for name in ["claude-ok", "claude-quota", "codex-ok", "codex-quota", "copilot-ok", "gemini-ok"]
    {
        let output = sample(name).trim_end().replace('\n', noise);
        for size in [1, 7, 500] {
            let mut reader = reader(name, None);
            output.as_bytes().chunks(size).for_each(|chunk| reader.feed(chunk));
            assert_eq!(reader.finish(false, "", NOW), replay(name, None, false));
        }
    }
}

#[test]
fn activity_names_the_tool_and_its_subject() {
    for (name, lines, activity) in [
        ("claude-ok", 2, "Bash: echo edited >> a.txt && cat a.txt"),
        ("claude-write", 2, "Write: /res/tool.json"),
        ("claude-ratelimit", 2, "Retrying: HTTP 429, rate limit"),
        ("codex-ok", 4, "Run: echo edited >> a.txt && cat a.txt"),
        ("codex-write", 3, "Edit b.txt, tool.json"),
        ("copilot-ok", 5, "bash: echo edited >> a.txt && cat a.txt"),
        ("copilot-ratelimit", 4, "Retrying: HTTP 429"),
        ("gemini-ok", 3, "run_shell_command: echo edited >> a.txt && cat a.txt"),
    ] {
        assert_eq!(after_lines(name, lines).activity(), Some(activity));
    }
}

#[test]
fn what_a_killed_call_spent_is_counted_once() {
    // Three requests of 100 tokens in and 20 out: one before the kill, two after it.
    for (cli, output, cost) in [("claude", 41, Some(1200)), ("codex", 60, None)] {
        let name = format!("{cli}-killed");
        let killed = replay(&name, Some(&two_calls_into(&name)), false);
        assert!(!killed.finished && killed.outage.is_none() && killed.failure.is_none());
        assert_eq!(killed.usage.cost_usd, None);
        let next = replay(&format!("{cli}-after-kill"), killed.conversation.as_ref(), true);
        assert_eq!(figures(killed.usage + next.usage), (300, output, cost));
    }
}

#[test]
fn a_new_conversation_replaces_the_requested_one_and_is_charged_in_full() {
    let ours = Conversation { id: "ours".into(), ..two_calls_into("codex-killed") };
    assert_eq!(
        replay("codex-after-kill", Some(&ours), true),
        replay("codex-after-kill", None, true)
    );
}

#[test]
fn outages_name_the_agent_and_the_remedy() {
    use OutageKind::{LimitUntil, NeedsUser, Passing};
    let local = TimeZone::system().to_timestamp(civil::datetime(2026, 12, 28, 17, 57, 0, 0));
    for (name, kind, words) in [
        ("claude-auth", NeedsUser, "claude auth login"),
        ("claude-logged-out", NeedsUser, "claude auth login"),
        ("claude-no-credit", NeedsUser, "no credit"),
        ("claude-unknown-model", NeedsUser, "claude:MODEL"),
        ("claude-quota", LimitUntil(Timestamp::constant(1_798_191_924, 0)), "5-hour limit"),
        ("claude-ratelimit", Passing, "429"),
        ("claude-offline", Passing, "no answer"),
        ("codex-auth", NeedsUser, "codex login"),
        ("codex-logged-out", NeedsUser, "codex login"),
        ("codex-no-key", NeedsUser, "SCRIPTED_API_KEY"),
        ("codex-no-credit", NeedsUser, "no credit"),
        ("codex-unknown-model", NeedsUser, "codex:MODEL"),
        ("codex-unsupported-model", NeedsUser, "(The 'nope' model"),
        ("codex-quota-days", LimitUntil(local.unwrap()), "usage limit"),
        ("codex-ratelimit", Passing, "429"),
        ("codex-offline", Passing, "waiting for network"),
        ("copilot-auth", NeedsUser, "copilot login"),
        ("copilot-unknown-model", NeedsUser, "copilot:MODEL"),
        ("copilot-ratelimit", Passing, "429"),
        ("gemini-auth", NeedsUser, "no valid login"),
        ("gemini-unknown-model", NeedsUser, "gemini:MODEL"),
        ("gemini-quota", Passing, "daily quota"),
        ("gemini-ratelimit", Passing, "exhausted"),
    ] {
        let outage = replay(name, None, false).outage.expect(name);
        assert_eq!(outage.kind, kind, "{name}");
        let agent = name.split('-').next().unwrap();
        assert!(outage.message.starts_with(agent) && outage.message.contains(words), "{outage:?}");
    }
}

#[test]
fn a_reset_that_is_past_still_pauses() {
    let late = Timestamp::constant(1_798_191_925, 0);
    let outage = after_lines("claude-quota", 4).finish(false, "", late).outage.unwrap();
    assert_eq!(outage.kind, OutageKind::Passing);
}

#[test]
fn only_a_login_refused_three_times_is_fatal() {
    let statuses = |name| [3, 4, 6].map(|lines| after_lines(name, lines).status());
    assert_eq!(
        statuses("claude-auth"),
        [AgentStatus::Working, AgentStatus::Fatal, AgentStatus::Finished]
    );
    assert_eq!(
        statuses("claude-ratelimit"),
        [AgentStatus::Working, AgentStatus::Working, AgentStatus::Finished]
    );
    let ended = after_lines("claude-auth", 4).finish(false, "", NOW);
    assert_eq!(ended.outage.unwrap().kind, OutageKind::NeedsUser);
}

#[test]
fn an_error_followed_by_progress_is_not_an_outage() {
    for (failing, work, line) in [("claude-auth", "claude-ok", 1), ("codex-offline", "codex-ok", 3)]
    {
        let mut reader = after_lines(failing, 3);
        reader.feed(sample(work).lines().nth(line).unwrap().as_bytes());
        assert_eq!(reader.finish(false, "", NOW).outage, None);
    }
}

#[test]
fn error_phrases_in_normal_output_are_not_an_outage() {
    let words = "Error: unexpected status 401 Unauthorized. Not logged in. Usage limit";
    for name in ["claude-killed", "codex-killed"] {
        let mut reader = reader(name, None);
        reader.feed(sample(name).replace("sleep 4", words).as_bytes());
        assert!(reader.activity().unwrap().contains("401"));
        assert_eq!(reader.finish(false, words, NOW).outage, None);
    }
}

#[test]
fn resuming_a_lost_or_too_long_conversation_fails() {
    let ours = Conversation { id: "ours".into(), totals: Usage::default() };
    let stderr = "warning: untrusted\nError: thread/resume: thread/resume failed: no rollout found";
    for transcript in [
        replay("claude-unknown-id", Some(&ours), false),
        replay("claude-too-long", Some(&ours), false),
        reader("codex", Some(&ours)).finish(false, stderr, NOW),
    ] {
        assert!(transcript.resume_failed);
        assert_eq!((transcript.conversation, transcript.outage), (None, None));
    }
    let fresh = replay("claude-too-long", None, false);
    assert!(!fresh.resume_failed && fresh.failure.unwrap().contains("Prompt is too long"));
}

#[test]
fn a_cli_that_cannot_start_needs_the_user_but_a_warning_does_not() {
    let outage = |stderr| reader("codex", None).finish(false, stderr, NOW).outage;
    let refused = outage("error: unexpected argument '--json' found\n\nUsage: codex").unwrap();
    assert_eq!(refused.kind, OutageKind::NeedsUser);
    assert!(refused.message.contains("unexpected argument"));
    assert_eq!(outage("warning: untrusted\n"), None);
}

#[test]
fn a_command_agent_shows_its_last_line_and_is_never_interpreted() {
    let mut reader = Reader::of_text();
    reader.feed(sample("claude-auth").as_bytes());
    reader.feed(b"10%\r\x1b[1m90%\x1b[0m\n\nunfini");
    assert_eq!((reader.activity(), reader.status()), (Some("90%"), AgentStatus::Working));
    assert_eq!(reader.finish(false, "error: 401", NOW), Transcript::default());
}

#[test]
fn stopping_at_the_cap_is_neither_success_nor_failure() {
    for (name, success) in [("claude-capped", false), ("copilot-capped", true)] {
        let transcript = replay(name, None, success);
        assert!(transcript.capped && !transcript.finished, "{name}");
        assert_eq!((transcript.failure, transcript.outage), (None, None));
    }
    assert_eq!(figures(replay("claude-capped", None, false).usage).2, Some(400));
}

#[test]
fn copilot_is_charged_the_increase_in_its_usage_file() {
    let mailbox = tempfile::tempdir().unwrap();
    let call = |usage: &str, resume: Option<&Conversation>| {
        fs::write(mailbox.path().join("usage.json"), usage).unwrap();
        let call_id = CallId::new("call", mailbox.path().to_str().unwrap().into());
        let mut reader = reader("copilot", resume).with_call_id(&call_id);
        reader.feed(sample("copilot-ok").as_bytes());
        reader.finish(true, "", NOW)
    };
    let first = call(&recorded("copilot-usage-first.json"), None);
    assert!(first.finished && first.final_text.as_deref() == Some("Edited a.txt."));
    assert_eq!(figures(first.usage), (200, 40, Some(400_000)));

    let torn = call("{\"modelMetrics\":", first.conversation.as_ref());
    assert_eq!((torn.usage, &torn.conversation), (Usage::default(), &first.conversation));
    let second = call(&recorded("copilot-usage-second.json"), torn.conversation.as_ref());
    assert_eq!(figures(second.usage), (200, 40, Some(400_000)));

    let unbilled = call(&recorded("copilot-usage-unbilled.json"), None);
    assert_eq!(figures(unbilled.usage), (30_100, 6020, None));
}

#[test]
fn gemini_answers_with_the_text_after_its_last_tool() {
    let output = sample("gemini-ok");
    let lines: Vec<_> = output.split_inclusive('\n').collect();
    let mut reader = reader("gemini", None);
    [0, 1, 4, 2, 3, 4, 4, 5].iter().for_each(|&line| reader.feed(lines[line].as_bytes()));
    let transcript = reader.finish(true, "", NOW);
    assert_eq!(transcript.final_text.unwrap(), "Edited a.txt.".repeat(2));
    assert_eq!(figures(transcript.usage), (200, 40, None));
}

#[test]
fn gemini_is_ended_at_its_fifth_failed_try_and_that_is_an_outage() {
    let mut reader = after_lines("gemini-cancelled", 2);
    let stderr = recorded("gemini-cancelled.stderr");
    let (early, late) = stderr.split_at(stderr.find("Attempt 5").unwrap());
    reader.feed_stderr(early.as_bytes());
    assert_eq!(reader.activity(), Some("Retrying: try 4 failed with status 429"));
    assert_eq!(reader.status(), AgentStatus::Working);
    reader.feed_stderr(late.as_bytes());
    assert_eq!(reader.status(), AgentStatus::Fatal);
    reader.feed(sample("gemini-cancelled").lines().last().unwrap().as_bytes());
    assert_eq!(reader.finish(false, &stderr, NOW).outage.unwrap().kind, OutageKind::Passing);
}

#[test]
fn standard_error_gives_the_status_only_of_an_api_error() {
    let stderr = recorded("gemini-refused.stderr");
    let outage = |lines| after_lines("gemini-refused", lines).finish(false, &stderr, NOW).outage;
    assert!(outage(3).unwrap().message.contains("no valid login"));
    assert_eq!(outage(2), None);
}

#[test]
fn a_missing_login_or_conversation_is_read_from_standard_error() {
    let ours = Conversation { id: "ours".into(), totals: Usage::default() };
    for cli in ["copilot", "gemini"] {
        let ended = |case| {
            reader(cli, Some(&ours)).finish(false, &recorded(&format!("{cli}-{case}.stderr")), NOW)
        };
        assert!(ended("logged-out").outage.unwrap().message.contains("no valid login"));
        assert!(ended("unknown-id").resume_failed);
    }
}

/// Claude's transcript if these events follow its first.
fn claude_after(events: &[serde_json::Value]) -> Reader {
    let mut reader = after_lines("claude-ok", 1);
    events.iter().for_each(|event| reader.feed(format!("{event}\n").as_bytes()));
    reader
}

#[test]
fn an_error_of_the_account_or_an_early_unknown_one_is_an_outage() {
    let says =
        json!({"type": "assistant", "message": {"content": [{"type": "text", "text": "Hi"}]}});
    let outage = |before: &[serde_json::Value], kind: &str| {
        let error = json!({"type": "assistant", "error": kind});
        let result = json!({"type": "result", "is_error": true, "result": "It went wrong"});
        let transcript = claude_after(&[before, &[error, result]].concat()).finish(false, "", NOW);
        transcript.outage.map(|outage| outage.kind)
    };
    let acted = [says];
    for kind in [
        "cloud_credential_error",
        "account_on_hold",
        "oauth_org_not_allowed",
        "verification_required",
    ] {
        assert_eq!(outage(&acted, kind), Some(OutageKind::NeedsUser), "{kind}");
    }
    assert_eq!(outage(&acted, "overloaded"), Some(OutageKind::Passing));
    assert_eq!(
        (outage(&[], "new_kind"), outage(&acted, "new_kind")),
        (Some(OutageKind::NeedsUser), None)
    );
}

#[test]
fn claude_is_still_working_if_a_subagent_goes_on_after_a_result() {
    let result = json!({"type": "result", "result": "Waiting for the subagent."});
    let progress = json!({"type": "system", "subtype": "task_progress"});
    assert_eq!(claude_after(&[result, progress]).status(), AgentStatus::Working);
}
