//! Measures the dashboard with 1,000 packets: during the run, on opening, and when idle.
//! `docs/performance.md` has the method. It needs Linux and Chromium.

#![allow(clippy::print_stdout, clippy::print_stderr, clippy::unwrap_used)]

#[cfg(target_os = "linux")]
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../tests/e2e/harness/mod.rs"]
mod harness;

#[cfg(not(target_os = "linux"))]
fn main() {
    println!("This benchmark needs Linux.");
}

#[cfg(target_os = "linux")]
fn main() {
    use std::time::{Duration, Instant};

    use harness::{World, packet};
    use serde_json::json;

    const PACKETS: usize = 1_000;
    const WAVE: usize = 100;
    const IDLE_TIME: Duration = Duration::from_secs(30);

    let world = World::new();
    let Some(browser) = world.browser() else { return };
    world.plan((0..PACKETS).map(|number| {
        let plain =
            packet(&format!("p{number}")).does([&format!("sleep 0.2; touch p{number}.txt")]);
        number
            .checked_sub(WAVE)
            .into_iter()
            .fold(plain, |it, earlier| it.after(&format!("p{earlier}")))
    }));
    let ui = world.dashboard();
    browser.open(&ui.address);
    browser.await_text("h1", "No plan");
    browser.devtools("Performance.enable", &json!({"timeDomain": "threadTicks"}));

    let page_seconds = || {
        let all = browser.devtools("Performance.getMetrics", &json!({}))["metrics"].take();
        let tasks = all.as_array().unwrap().iter().find(|metric| metric["name"] == "TaskDuration");
        tasks.unwrap()["value"].as_f64().unwrap()
    };
    // CPU time of the whole process, including ended threads. Linux counts hundredths of a second.
    let server_seconds = || {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", ui.server.pid())).unwrap();
        stat.split(' ').skip(13).take(2).flat_map(str::parse::<f64>).sum::<f64>() / 100.0
    };
    let measure = |name: &str, during: &mut dyn FnMut()| {
        let (began, page, server) = (Instant::now(), page_seconds(), server_seconds());
        during();
        let (took, page, server) =
            (began.elapsed(), page_seconds() - page, server_seconds() - server);
        println!(
            "{name}: {took:.2?}, with {page:.3} s of CPU for the page and {server:.2} s for the server"
        );
    };

    measure("running", &mut || {
        let mut run = world.start_run("");
        while !run.has_ended() {
            std::thread::sleep(Duration::from_millis(100));
        }
        run.wait().exits(0);
    });
    browser.await_text(".heading", "merged into main");
    measure("idle", &mut || std::thread::sleep(IDLE_TIME));

    // A new server, which has to load the journal.
    let (fresh, began) = (world.dashboard(), Instant::now());
    browser.open(&fresh.address);
    browser.await_true(&format!("document.querySelectorAll('.graph .done').length === {PACKETS}"));
    println!("opening: {:.2?}", began.elapsed());
}
