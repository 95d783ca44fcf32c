//! Support for the `secrets` gate: identifies secret values, finds them, and redacts them.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::LazyLock;

use data_encoding::BASE64_NOPAD;
use dualloop_core::base::finding::{Finding, Gate, Severity};
use dualloop_core::base::path::RepoPath;
use dualloop_core::text::{code, list_some, one_line, pattern};
use regex::Regex;

use crate::syntax::is_source;

const MIN_LENGTH: usize = 12;
/// A longer value is matched by its first bytes only.
const MAX_LENGTH: usize = 512;
/// The longest match in bytes: enough for a value in any encoding, or the start of a private key.
pub const LONGEST_MATCH: usize = 4_096;
const REDACTED: &str = "[secret]";

const SECRET_WORDS: &[&str] = &[
    "auth",
    "authorization",
    "bearer",
    "credential",
    "credentials",
    "creds",
    "dsn",
    "key",
    "keys",
    "pass",
    "pat",
    "pw",
    "pwd",
    "salt",
    "tokens",
    "webhook",
];
/// Secret words that also count inside a longer word, as in `PGPASSWORD`.
const SECRET_PARTS: &[&str] =
    &["accesskey", "apikey", "passphrase", "passwd", "password", "privatekey", "secret"];
/// Last words of names that describe a secret and do not hold one, as in `TOKEN_URL`.
const METADATA_WORDS: &[&str] = &[
    "algorithm",
    "arn",
    "audience",
    "backend",
    "cmd",
    "command",
    "dir",
    "domain",
    "email",
    "endpoint",
    "env",
    "file",
    "header",
    "host",
    "issuer",
    "method",
    "mode",
    "name",
    "path",
    "prefix",
    "provider",
    "region",
    "scope",
    "sock",
    "type",
    "uri",
    "url",
    "user",
    "username",
];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Secret {
    /// A description, as in "the value of `API_KEY` from `.env`".
    pub what: String,
    pub value: String,
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.what)
    }
}

impl Secret {
    /// The strings to search for: the value, and the stable part of its Base64 at each alignment.
    pub fn forms(&self) -> [String; 4] {
        let encoded = |skipped: usize| {
            let bytes = self.value.as_bytes().get(skipped..).unwrap_or_default();
            BASE64_NOPAD.encode(&bytes[..bytes.len() / 3 * 3])
        };
        [self.value.clone(), encoded(0), encoded(1), encoded(2)]
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.forms().iter().any(|form| text.contains(form))
    }

    /// Redacts the secret in `text`, including a prefix of it that was left by truncation.
    pub fn hide_in(&self, text: &str) -> String {
        let text =
            self.forms().iter().fold(text.to_owned(), |text, form| text.replace(form, REDACTED));
        let hide_start = |piece: &str| {
            let before = piece.strip_suffix('…')?;
            let starts = (4..self.value.len()).rev().filter_map(|length| self.value.get(..length));
            starts
                .into_iter()
                .find_map(|start| Some(format!("{}{REDACTED}", before.strip_suffix(start)?)))
        };
        text.split_inclusive('…').map(|piece| hide_start(piece).unwrap_or(piece.into())).collect()
    }
}

pub fn is_secret_name(name: &str) -> bool {
    static CAMEL_CASE_BOUNDARY: LazyLock<Regex> = LazyLock::new(|| pattern("([a-z])([A-Z])"));
    let spaced = CAMEL_CASE_BOUNDARY.replace_all(name, "${1}_$2").to_lowercase();
    let words: Vec<_> =
        spaced.split(|c: char| !c.is_alphabetic()).filter(|w| !w.is_empty()).collect();
    let is_secret_word = |word: &&str| {
        SECRET_WORDS.contains(word)
            || word.ends_with("token")
            || SECRET_PARTS.iter().any(|part| word.contains(part))
    };
    words.iter().any(is_secret_word)
        && (words.last().is_some_and(|last| !METADATA_WORDS.contains(last))
            || words.contains(&"webhook"))
        && !words.iter().any(|word| ["public", "publishable"].contains(word))
        && name != "PWD"
        && !name.starts_with("GIT_CONFIG_KEY")
}

/// Finds the secrets in one setting. `source` says where it is from, as in "the environment". With
/// `is_key`, the value is secret whatever its name.
pub fn of_setting(name: &str, value: &str, source: &str, is_key: bool) -> Vec<Secret> {
    static LOGIN: LazyLock<Regex> = LazyLock::new(|| pattern(r"://[^/@:\s]*:([^/@\s]+)@"));
    static INNER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|[?&;: ])([\w.-]+)=([^&;\s]+)"));
    let mut values: Vec<_> =
        LOGIN.captures_iter(value).filter_map(|it| Some(it.get(1)?.as_str())).collect();
    // A URL's query and a connection string have names of their own.
    let inner = INNER.captures_iter(value).map(|it| it.extract().1);
    values.extend(inner.filter(|[name, _]| is_secret_name(name)).map(|[_, value]| value));
    values.extend(value.strip_prefix("Bearer ").filter(|token| !token.contains(' ')));
    if is_key || is_secret_name(name) {
        let lines = value.lines().flat_map(|line| line.split("\\n")).map(str::trim);
        values.extend(
            lines
                .filter(|line| !line.starts_with("-----"))
                .map(|it| it.trim_start_matches("Bearer ")),
        );
    }
    let what = format!("the value of {} from {source}", code(&one_line(name, 80)));
    let values =
        values.into_iter().filter(|it| it.chars().count() >= MIN_LENGTH && !it.starts_with("${"));
    values
        .map(|it| Secret {
            what: what.clone(),
            value: it[..it.floor_char_boundary(MAX_LENGTH)].into(),
        })
        .collect()
}

/// Whether a file may hold settings. Installed packages do not, nor does source code whose path
/// does not suggest settings.
pub fn may_hold_settings(path: &RepoPath) -> bool {
    let has = |words: &[&str]| words.iter().any(|word| path.as_str().to_lowercase().contains(word));
    let is_for_settings = || has(&["conf", "cred", "env", "key", "local", "secret", "setting"]);
    !has(&["node_modules/", "site-packages/", "vendor/"]) && (!is_source(path) || is_for_settings())
}

/// The secrets in a file of settings: dotenv, shell, INI, TOML, YAML, JSON, XML, `.netrc` or code.
pub fn of_file(path: &RepoPath, text: &str) -> Vec<Secret> {
    static SETTING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r#"([\w.-]+)["']?[ \t]*(?:=>|:=|[=:])[ \t]*(?:"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|([^\s"'{\[]\S*))"#,
            r"|\b(password)[ \t]+(\S+)",
        ))
    });
    static WHOLE_LINE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?m)^[ \t]*(?:export )?([\w.-]+)[ \t]*[=:][ \t]*([^\s"'#(][^#(\n]*)$"#)
    });
    // An XML element, PHP's `define`, .NET's `<add>`, and a YAML block.
    static STRUCTURED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"<([\w.-]+)>\s*([^<\s]+)\s*</",
            r#"|define\(\s*["'](\w+)["']\s*,\s*["']([^"'\n]*)"#,
            r#"|(?:key|name)="([\w.:-]+)"\s+value="([^"\n]*)"#,
            r"|([\w.-]+):[ \t]*[>|][+-]?\r?\n[ \t]+(\S+)",
        ))
    });
    static LIST: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"([\w.-]+)["']?[ \t]*[=:]\s*(\[\s*["'][^\]]*|(?:- [^\n]*\s*)+)"#)
    });
    let source = code(path.as_str());
    let mut secrets = Vec::new();
    for [name, items] in LIST.captures_iter(text).map(|it| it.extract().1) {
        let items = items.split([',', '\n']).map(|it| it.trim().trim_start_matches(['[', '-']));
        let items =
            items.map(|it| it.trim().trim_matches(['"', '\''])).filter(|it| !it.contains(' '));
        secrets.extend(items.flat_map(|item| of_setting(name, item, &source, false)));
    }
    for found in
        [&SETTING, &WHOLE_LINE, &STRUCTURED].into_iter().flat_map(|it| it.captures_iter(text))
    {
        let mut parts = found.iter().skip(1).flatten().map(|part| part.as_str());
        let (name, value) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        // Code that reads a secret from the environment is not a secret.
        if !["os.environ", "os.getenv", "process.env", "ENV["]
            .iter()
            .any(|it| value.starts_with(it))
        {
            secrets.extend(of_setting(name, value, &source, false));
        }
    }
    // The whole file is the value, as with Rails' `master.key`.
    if text.split_whitespace().count() == 1 && !text.trim_end().trim_end_matches('=').contains('=')
    {
        secrets.extend(of_setting(
            path.file_name(),
            text,
            &source,
            path.as_str().contains("secret"),
        ));
    }
    secrets.extend(private_keys(text));
    secrets
}

/// Finds private keys. Each line is a secret of its own, since keys of one kind begin alike.
pub fn private_keys(text: &str) -> Vec<Secret> {
    static KEY: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?:-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----|Private-Lines: [0-9]+)",
            r#"(?:[ \t\r\n"'`+,#*>]|\\[rn]?|[A-Z][A-Za-z-]+: [^\n\\]*)*"#,
            r#"((?:[A-Za-z0-9+/]{16,}=*(?:[ \t\r\n"'`+,#*>]|\\[rn]?)*)+)"#,
            r"|(AGE-SECRET-KEY-1[0-9A-Z]{58})",
        ))
    });
    static LINE: LazyLock<Regex> = LazyLock::new(|| pattern("[A-Za-z0-9+/]{16,512}"));
    if !["PRIVATE KEY", "Private-Lines", "AGE-SECRET"].iter().any(|mark| text.contains(mark)) {
        return Vec::new();
    }
    let bodies = KEY.captures_iter(text).filter_map(|found| found.get(1).or(found.get(2)));
    let mut secrets = Vec::new();
    for body in bodies.map(|body| body.as_str().replace("\\n", "\n")) {
        let secret = |line: &str| Secret { what: "a private key".into(), value: line.into() };
        secrets.extend(LINE.find_iter(&body).map(|line| secret(line.as_str())));
    }
    secrets
}

/// Finds the `known` secrets and any private key in these bytes, in wide encodings too.
pub fn find(known: &[Secret], bytes: &[u8]) -> Vec<Secret> {
    let mut text = String::from_utf8_lossy(bytes);
    if bytes.contains(&0) {
        text = text.replace('\0', "").into();
    }
    let mut found: Vec<_> = known.iter().filter(|secret| secret.is_in(&text)).cloned().collect();
    found.extend(private_keys(&text));
    found
}

/// The finding for added secrets, each given with the file that it was added to.
pub fn added(found: &[(RepoPath, Secret)]) -> Option<Finding> {
    let places: BTreeSet<_> = found
        .iter()
        .map(|(path, secret)| format!("{} holds {}", code(path.as_str()), secret.what))
        .collect();
    let message = format!(
        "A secret must not be committed: {}. Put a placeholder there. What is no secret needs the \
         allowance `secrets`.",
        list_some(places, 5)
    );
    (!found.is_empty()).then(|| Finding::new(Gate::Secrets, Severity::Critical, message))
}

#[cfg(test)]
mod tests {
    use super::*;

    const VALUE: &str = "fake-0123456789abcdef";

    fn values(name: &str, text: &str) -> BTreeSet<String> {
        let text = text.replace("VALUE", VALUE);
        of_file(&RepoPath::from_git(name), &text).into_iter().map(|secret| secret.value).collect()
    }

    #[test]
    fn a_value_is_secret_if_its_name_says_so_in_any_format() {
        for text in [
            "API_KEY=VALUE\r\n",
            "export DB_PASSWORD=\"VALUE\" # mine",
            "{\"db\": {\"clientSecret\": \"VALUE\", \"host\": \"a-long-name.example\"}}",
            "db:\n  token: VALUE",
            "//registry.example/:_authToken=VALUE",
            "DATABASE_URL=postgres://shop:VALUE@localhost/shop",
            "//localhost:4873/:_authToken=VALUE",
            "SERVICE_URL=https://a.example/?page=1&token=VALUE",
            "DB=Server=a;Password=VALUE;Pool=1",
            "AUTH_HEADER='Bearer VALUE'",
            "<server><password>VALUE</password></server>",
            "<add key=\"ApiKey\" value=\"VALUE\"/>",
            "define('DB_PASSWORD', 'VALUE');",
            "db:\n  password: >-\n    VALUE",
            "{\"api_keys\": [\"VALUE\"]}",
            "tokens:\n  - VALUE\nhost: a-long-name.example",
            "machine a.example login me password VALUE",
        ] {
            assert_eq!(values("settings", text), [VALUE.to_owned()].into(), "{text}");
        }
        assert_eq!(values("config/master.key", "VALUE\n").len(), 1);
        let harmless =
            "KEY=short\nTOKEN_URL=VALUE\nPUBLIC_KEY=VALUE\nAUTHOR=VALUE\nKEY=${OTHER_VARIABLE}\n";
        assert!(values(".env", harmless).is_empty());
    }

    #[test]
    fn a_secret_is_found_in_utf_16_and_in_base64_and_is_redacted_even_when_cut() {
        let known = of_setting("TOKEN", VALUE, "the environment", false);
        let wide: Vec<_> = VALUE.encode_utf16().flat_map(u16::to_be_bytes).collect();
        assert_eq!(find(&known, &wide), known);
        assert_eq!(
            find(&known, BASE64_NOPAD.encode(format!("k={VALUE}").as_bytes()).as_bytes()),
            known
        );
        assert_eq!(known[0].hide_in(&format!("{VALUE}, fake-0123… so")), "[secret], [secret] so");
    }

    #[test]
    fn a_private_key_is_known_by_its_body_and_not_by_its_heading() {
        let (heading, body) = (concat!("-----BEGIN RSA PRIVATE", " KEY-----"), "Fake".repeat(16));
        for key in [format!("{heading}\n{body}\n"), format!("{{\"k\": \"{heading}\\n{body}\\n\"}}")]
        {
            assert_eq!(private_keys(&key)[0].value, body);
        }
        assert!(
            private_keys(&format!("if line == \"{heading}\":\n    read_the_rest_of_the_key()"))
                .is_empty()
        );
    }
}
