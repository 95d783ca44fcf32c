//! The strings and numbers on a line of code.

use std::sync::LazyLock;

use dualloop_core::text::pattern;
use regex::Regex;

/// Values that code compares with for reasons of its own.
const COMMONPLACE: &str = "\
    __main__ all array auto bool boolean darwin debug default delete DELETE dict error false float \
    function get GET HEAD help http https info int integer json JSON linux list localhost none None \
    null number object off OPTIONS PATCH post POST put PUT str string text true True False undefined \
    utf-8 utf8 warn warning win32 windows yes 100 127 128 180 200 201 202 204 255 256 301 302 304 360 \
    365 400 401 403 404 405 408 409 422 429 500 502 503 504 512 1000 1024 3600 4096 65535 86400";

#[derive(Clone, Copy, Debug)]
pub struct Literal<'a> {
    /// Its text, without quotes.
    pub value: &'a str,
    pub is_string: bool,
    /// The rest of its line, on either side.
    pub before: &'a str,
    pub after: &'a str,
}

pub fn literals(line: &str) -> impl Iterator<Item = Literal<'_>> {
    static LITERAL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?:\b[bfruL])?(?:"((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\])*)'|`([^`]*)`)|\b([0-9][0-9_]*(?:\.[0-9]+)?)|\w+"#,
        )
    });
    LITERAL.captures_iter(line).filter_map(|found| {
        let (whole, value) = (found.get(0)?, found.iter().skip(1).flatten().next()?);
        let (before, after) = (line[..whole.start()].trim_end(), line[whole.end()..].trim_start());
        Some(Literal { value: value.as_str(), is_string: found.get(4).is_none(), before, after })
    })
}

impl Literal<'_> {
    pub fn is(&self, other: &Literal) -> bool {
        self.value == other.value
    }

    /// Whether code is unlikely to have it by chance.
    pub fn is_distinctive(&self) -> bool {
        /// Matches a variable in a string, a character class, a file's extension, a flag or a
        /// media type.
        static NO_INPUT: LazyLock<Regex> = LazyLock::new(|| {
            pattern(concat!(
                r"(?-u)\$[a-zA-Z_({]|#\{|^\[:\w+:\]$|^\.\w{1,5}$|^--[a-z-]+=?$",
                r"|^(application|audio|image|multipart|text|video)/[\w.+-]*$",
            ))
        });
        let signs = self.value.chars().filter(|c| c.is_alphanumeric()).count();
        signs >= 3
            && !COMMONPLACE.split_whitespace().any(|it| it == self.value)
            && !NO_INPUT.is_match(self.value)
    }

    /// How much it says when it is found together with others. Two short numbers say too little.
    pub fn weight(&self) -> usize {
        match self.value.chars().count() {
            _ if ["", "0", "1", "0.0", "1.0"].contains(&self.value) => 0,
            1 => 2,
            2 => 3,
            _ if self.is_distinctive() => 4,
            _ => 2,
        }
    }

    /// Whether the line compares something with it.
    pub fn is_compared(&self) -> bool {
        static BEFORE: LazyLock<Regex> = LazyLock::new(|| {
            let method = r"(?i:equals\w*|eql\?|eq|(starts|ends)_?with\??|has(pre|suf)fix|contains|includes?\??|str(case|n)?cmp|matches!)";
            let listed = r#"(("[^"]*"|'[^']*'|[\w.-]+) *[,|] *)*"#;
            pattern(&format!(
                r#"([=!]==?|\b(eq|ne|is|in|case|when)|{method}\(|" =)[ &]*(vec!|Some)?[\[({{]* *{listed}-?$"#
            ))
        });
        static AFTER: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"^([=!]=|\.(equals|Equals|eql)|(not )?in [a-z_]|(, *("[^"]*"|'[^']*'|[\w.]+))* *\]\.(includes|include\?|contains))"#,
            )
        });
        let opens_arm = self.before.trim_matches(['(', '|', ' ']).is_empty()
            && ["=>", "->", "|"].iter().any(|it| self.after.starts_with(it))
            && !self.after.starts_with("||");
        let is_operand = !self.after.starts_with(['%', '*', '/', '+'])
            && !self.before.ends_with(['%', '*', '/', '+']);
        is_operand && (opens_arm || BEFORE.is_match(self.before) || AFTER.is_match(self.after))
    }

    /// Whether it is the key of an entry, or indexes something.
    pub fn is_key(&self) -> bool {
        let indexes = self
            .before
            .strip_suffix('[')
            .is_some_and(|it| it.ends_with(|c: char| c.is_alphanumeric() || ")]".contains(c)));
        indexes || self.after.starts_with(':') || self.after.starts_with("=>")
    }
}
