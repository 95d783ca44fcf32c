//! Detects Go modules. `vet` and `gofmt` come with the language, so `go.mod` is evidence enough.

use super::{Detected, Folder};

pub(super) fn detect(folder: &Folder) -> Option<Detected> {
    if !folder.has("go.mod") || !folder.with_prefix("").any(|name| name.ends_with(".go")) {
        return None;
    }
    let mut found = Detected::needing("go");
    if folder.has("go.sum") && !folder.has("vendor/modules.txt") {
        found.setup.push("go mod download".into());
    }
    found.checks.push("go test ./...".into());
    if folder.with_prefix(".golangci.").next().is_some() {
        found.programs.insert("golangci-lint");
        found.lint.push("golangci-lint run".into());
    } else {
        found.lint.push("go vet ./...".into());
    }
    found.fix.push("go fmt ./...".into());
    Some(found)
}
