//! What the name of an assertion or a matcher means, in any framework.

use std::sync::LazyLock;

use dualloop_core::text::pattern;
use regex::Regex;

/// What a matcher means.
pub enum Meaning {
    Truth(bool),
    Comparison(&'static str),
    Contains,
    Null,
    Raises,
}

pub fn meaning(matcher: &str) -> Option<Meaning> {
    Some(match matcher {
        "true" | "ok" | "truthy" => Meaning::Truth(true),
        "false" | "falsy" => Meaning::Truth(false),
        "eq" | "eql" | "equal" | "equals" | "equalto" | "strictequal" | "deepequal"
        | "deepstrictequal" | "same" | "arrayequals" | "listequal" | "dictequal" | "tupleequal"
        | "setequal" | "sequenceequal" | "multilineequal" | "equalvalues" | "sameinstanceas"
        | "streq" | "contentequals" | "exactly" | "be" => Meaning::Comparison("=="),
        "ne" | "strne" => Meaning::Comparison("!="),
        "in" => Meaning::Comparison("in"),
        "contain" | "contains" | "include" | "includes" | "stringcontainsstring" => {
            Meaning::Contains
        }
        "lt" | "less" | "lessthan" => Meaning::Comparison("<"),
        "le" | "lessequal" | "lessthanorequal" => Meaning::Comparison("<="),
        "gt" | "greater" | "greaterthan" => Meaning::Comparison(">"),
        "ge" | "greaterequal" | "greaterthanorequal" => Meaning::Comparison(">="),
        "none" | "null" | "nil" | "undefined" | "noerror" => Meaning::Null,
        "raises" | "raisesregex" | "throw" | "throws" | "throwerror" | "throwsasync" | "raise"
        | "raiseerror" | "throwserror" | "throwsas" | "throwsexception" | "failswith"
        | "exception" => Meaning::Raises,
        _ => return None,
    })
}

/// Whether a function or macro of this name asserts.
pub fn is_assertion(name: &str) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"^((debug|prop|ck|g|static|mu)_)?assert|^refute|^XCTAssert|^expectException",
            r"|^((TEST|CU|BOOST|CPPUNIT)_)?(ASSERT|EXPECT|REQUIRE|CHECK)(_|$)|^(raises|warns)$",
        ))
    });
    NAME.is_match(name)
}

/// A matcher's bare name, for [`meaning`], and whether it is negated.
pub fn matcher(name: &str) -> (String, bool) {
    /// The words that may come first, in their order.
    const PREFIXES: &[&str] = &[
        "debug", "prop", "xct", "test", "ck", "cu", "boost", "cppunit", "assert", "expect",
        "require", "check", "refute", "should", "must", "wont", "not", "to", "are", "be", "is",
        "not",
    ];
    let words = name.split('_').map(str::to_lowercase);
    let is_type = |word: &String| ["int", "uint", "str", "string", "ptr"].contains(&word.as_str());
    let name = words.filter(|word| !is_type(word)).collect::<String>().replace("doesnot", "not");
    let (mut rest, mut is_negated, mut bare) = (name.as_str(), false, "true");
    for prefix in PREFIXES {
        if let Some(shorter) = rest.strip_prefix(prefix) {
            rest = shorter;
            is_negated ^= ["not", "refute", "wont"].contains(prefix);
            bare = if ["be", "is", "not"].contains(prefix) { "be" } else { bare };
        }
    }
    (if rest.is_empty() { bare } else { rest }.to_owned(), is_negated)
}
