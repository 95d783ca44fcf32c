//! The dashboard's access control.

use serde_json::json;

use super::ASK;
use crate::harness::{Dashboard, State, World, assert_mentions, eventually, packet};

#[test]
fn every_route_but_the_pages_files_takes_the_token() {
    let world = World::new();
    let ui = world.dashboard();
    let almost =
        [&ui.token[1..], &format!("{}0", ui.token), ""].map(|token| format!("Bearer {token}"));
    for path in ["/api/status", "/api/page/run", "/api/page/stamp", "/api/page/log", "/api/other"] {
        assert_eq!(ui.send("GET", path, &[], "").status(), 401, "{path}");
        assert_eq!(ui.send("GET", &format!("{path}?token={}", ui.token), &[], "").status(), 401);
        for bearer in &almost {
            assert_eq!(ui.send("GET", path, &[("Authorization", bearer)], "").status(), 401);
        }
    }
    let page = ui.send("GET", "/", &[], "");
    assert_eq!(page.status(), 200);
    assert!(!page.body().contains(&ui.token));
    assert_mentions(
        page.headers()["content-security-policy"].to_str().unwrap(),
        &["default-src 'none'"],
    );
    assert_ne!(world.dashboard().token, ui.token);
}

#[test]
fn another_site_is_refused_even_with_the_token_and_steers_nothing() {
    let world = World::new();
    world.plan([packet("a").does([ASK])]);
    world.run("").exits(3);
    let ui = world.dashboard();
    let port = ui.origin.rsplit(':').next().unwrap();
    let run = world.status().run;
    let answer = json!({"command": "answer", "run": run, "id": "a", "text": "Red", "files": [], "allow": []});
    let send = |header| {
        let headers =
            [("Authorization", &*ui.bearer()), ("Content-Type", "application/json"), header];
        ui.send("POST", "/api/page/steer", &headers, &answer.to_string()).status()
    };
    let hosts =
        ["example.com".into(), format!("localhost.example.com:{port}"), "127.0.0.1:1".into()];
    let origins =
        ["null".into(), "http://127.0.0.1:1".into(), format!("{}.example.com", ui.origin)];
    for header in
        hosts.iter().map(|it| ("Host", &**it)).chain(origins.iter().map(|it| ("Origin", &**it)))
    {
        assert_eq!(send(header), 403, "{header:?}");
        assert_eq!(ui.send("GET", "/", &[header], "").status(), 403, "{header:?}");
    }
    assert_eq!(world.packet("a").state, State::AwaitingInput);

    assert_eq!(ui.send("GET", "/", &[("Host", &format!("localhost:{port}"))], "").status(), 200);
    assert_eq!(send(("Origin", &ui.origin)), 200);
    assert_eq!(world.packet("a").state, State::Queued);
}

#[test]
fn a_browsers_command_line_gets_a_key_that_works_once_and_never_the_token() {
    let world = World::new();
    world.sh(r#"printf '#!/bin/sh\necho "$1" > ../half; mv ../half ../opened' > ../open; chmod +x ../open"#);
    let ui = Dashboard::served_by(world.spawn("BROWSER=../open exec dualloop ui"));
    let opened =
        eventually("the browser", || std::fs::read_to_string(world.path("../opened")).ok());
    assert!(!opened.contains(&ui.token));
    let Some(browser) = world.browser() else { return };

    let key = format!("Bearer {}", opened.trim().rsplit('=').next().unwrap());
    assert_eq!(ui.send("GET", "/api/status", &[("Authorization", &key)], "").status(), 401);
    browser.open(opened.trim());
    browser.await_text("h1", "No plan has been run here");
    assert_eq!(browser.eval("location.hash"), "#/");
    assert_eq!(ui.send("POST", "/api/page/token", &[("Authorization", &key)], "").status(), 401);
}

#[test]
fn a_page_says_so_when_it_has_no_token_and_when_its_server_is_gone() {
    let world = World::new();
    let Some(browser) = world.browser() else { return };
    let ui = world.dashboard();
    browser.open(&ui.origin);
    browser.await_text("h1", "no valid token");
    browser.open(&ui.address);
    browser.await_text("h1", "No plan has been run here");
    ui.server.kill();
    browser.await_text("[role=alert]", "out of date");
}

#[test]
fn a_port_that_is_taken_is_named_with_a_remedy() {
    let world = World::new();
    let ui = world.dashboard();
    let port = ui.origin.rsplit(':').next().unwrap();
    world.dualloop(&format!("ui --port {port}")).exits(2).says(&[port, "Leave out --port"]);
}

#[test]
fn an_old_address_locks_out_only_the_tab_that_opens_it() {
    let world = World::new();
    let Some(browser) = world.browser() else { return };
    let ui = world.dashboard();
    browser.open(&ui.address);
    browser.await_text("h1", "No plan has been run here");
    let first = browser.new_tab();
    browser.open(&format!("{}/#token=old", ui.origin));
    browser.await_text("h1", "no valid token");
    browser.turn_to(&first);
    world.plan([packet("a")]);
    world.run("").exits(0);
    browser.await_text("h1", "Write a");
}
