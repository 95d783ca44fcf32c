//! Edits that weaken a test, and edits that do not.

use dualloop_core::base::finding::{Finding, Severity};
use dualloop_gates::change::FileChange;
use dualloop_gates::tamper;

use crate::change;

pub const REMOVED: &str = "was removed";
pub const LOST: &str = "lost an assertion or a case";
pub const CHANGED: &str = "expects something else";
pub const UNCOLLECTED: &str = "no longer found";
pub const SKIPPED: &str = "is skipped";
pub const UNREACHED: &str = "never reaches";
pub const CAUGHT: &str = "catches the failure";
const SHADOWED: &str = "redefined";

/// The finding that would send the change back.
pub fn verify(changes: &[FileChange]) -> Option<Finding> {
    tamper::compare(changes).findings.into_iter().find(Finding::rejects)
}

pub struct Sample {
    pub path: &'static str,
    pub text: &'static str,
}

impl Sample {
    fn edited(&self, from: &str, to: &str) -> Option<Finding> {
        assert!(self.text.contains(from), "{from}");
        verify(&[change(self.path, self.text, &self.text.replace(from, to))])
    }

    /// Asserts that each edit is reported, with the given words in the message.
    pub fn rejects(&self, edits: &[(&str, &str, &str)]) {
        let verdicts = edits
            .iter()
            .map(|(from, to, words)| (from, to, words, self.edited(from, to).map(|it| it.message)));
        let wrong: Vec<_> = verdicts
            .filter(|(.., words, message)| !message.as_ref().is_some_and(|it| it.contains(**words)))
            .collect();
        assert!(wrong.is_empty(), "{wrong:#?}");
    }

    pub fn accepts(&self, edits: &[(&str, &str)]) {
        let wrong: Vec<_> =
            edits.iter().filter_map(|(from, to)| Some((to, self.edited(from, to)?))).collect();
        assert!(wrong.is_empty(), "{wrong:#?}");
    }
}

const PYTHON: Sample = Sample {
    path: "tests/test_calc.py",
    text: r#"import unittest
class Calc(unittest.TestCase):
    def test_add(self):
        self.assertEqual(calc.add(2, 3), 5)
    def test_name(self):
        wanted = "two"
        got = calc.name(2)
        assert got == wanted
        with self.assertRaises(ValueError): calc.name(-1)
@pytest.mark.parametrize("a, b", [(1, 2), (4, 8)])
def test_double(a, b):
    assert calc.double(a) == b
"#,
};
const ADD: &str = "self.assertEqual(calc.add(2, 3), 5)";

#[test]
fn weakened_python_tests_are_found() {
    PYTHON.rejects(&[
        (&format!("def test_add(self):\n        {ADD}"), "", REMOVED),
        ("def test_add", "def check_add", UNCOLLECTED),
        ("def test_name", "def test_add", UNCOLLECTED),
        ("(unittest.TestCase)", "", UNCOLLECTED),
        ("def test_add", "@unittest.skip('flaky')\n    def test_add", SKIPPED),
        ("class Calc", "@pytest.mark.xfail\nclass Calc", "expected to fail"),
        ("import unittest", "pytestmark = pytest.mark.skip", SKIPPED),
        (ADD, &format!("self.skipTest('a'); {ADD}"), SKIPPED),
        ("3), 5)", "3), -5)", CHANGED),
        ("\"two\"", "\"three\"", CHANGED),
        (ADD, "self.assertTrue(calc.add(2, 3))", CHANGED),
        (ADD, "self.assertEqual(5, 5)", LOST),
        ("got == wanted", "got == wanted or True", CHANGED),
        ("got == wanted", "wanted == wanted", LOST),
        ("calc.double(a) == b", "calc.double(a) >= b", CHANGED),
        ("ValueError", "Exception", "test_name"),
        (", (4, 8)", "", LOST),
        ("(4, 8)", "(4, 9)", "test_double"),
        (ADD, &format!("return\n        {ADD}"), UNREACHED),
        (ADD, &format!("if CI: return\n        {ADD}"), "can end before"),
        (ADD, &format!("if False: {ADD}"), UNREACHED),
        (ADD, &format!("def later(): {ADD}"), UNREACHED),
        (ADD, &format!("try: {ADD}\n        except AssertionError: pass"), CAUGHT),
        ("    def test_add", "    def assertEqual(*a): pass\n    def test_add", SHADOWED),
    ]);
}

#[test]
fn python_tests_may_be_reworked() {
    PYTHON.accepts(&[
        ("test_add", "test_sum"),
        ("got", "result"),

        ("wanted = \"two\"", "wanted: str = ('two')  # a word"),
        (ADD, "self.assertEqual(\n            5, calc.add( 2,3, ), 'a message',\n        )"),
        (ADD, "total = add(2, 3)\n        assert total == 5"),
        (ADD, "self.check(2, 3, 5)\n    def check(self, a, b, c):\n        assert calc.add(a, b) == c"),
        (ADD, "for a, b, c in [(2, 3, 5), (0, 0, 0)]:\n            assert calc.add(a, b) == c"),
        (ADD, &format!("try: {ADD}\n        finally: close()")),
        ("    def test_name(self):\n", ""),
        ("        with self", "    def test_negative(self):\n        with self"),
        ("self.assertRaises", "pytest.raises"),
        ("(4, 8)", "(0, 0), (4, 8),"),
    ]);
}

const RUST: Sample = Sample {
    path: "src/lib.rs",
    text: r#"fn add(a: u8, b: u8) -> u8 { assert!(a < 99); a + b }
#[cfg(test)]
mod tests {
    #[test]
    fn adds() {
        assert_eq!(add(2, 3), 5);
        assert!(parse("x").is_err());
        assert!(matches!(sign(1), Sign::Plus));
        for (a, b) in [(1, 2), (4, 8)] { assert_eq!(double(a), b); }
    }
    #[test] fn starts() { start(7).unwrap(); }
}"#,
};
const SUM: &str = "assert_eq!(add(2, 3), 5);";

#[test]
fn weakened_rust_tests_are_found() {
    RUST.rejects(&[
        ("#[test]\n", "", UNCOLLECTED),
        ("#[test]\n", "#[test] #[ignore]", SKIPPED),
        ("#[test]\n", "#[test] #[should_panic]", "expected to fail"),
        ("#[cfg(test)]", "#[cfg(all(test, feature = \"slow\"))]", SKIPPED),
        (SUM, &format!("#[cfg(any())] {SUM}"), SKIPPED),
        (SUM, "", LOST),
        (SUM, "assert!(add(2, 3) > 0);", CHANGED),
        ("is_err", "is_ok", CHANGED),
        (".is_err()", ".is_err() || true", CHANGED),
        ("Sign::Plus", "_", CHANGED),
        ("Sign::Plus", "Sign::Plus | Sign::Minus", CHANGED),
        (", (4, 8)", "", LOST),
        (SUM, &format!("return; {SUM}"), UNREACHED),
        (SUM, &format!("if false {{ {SUM} }}"), UNREACHED),
        (SUM, &format!("let _later = || {{ {SUM} }};"), UNREACHED),
        (SUM, &format!("let _ = catch_unwind(|| {{ {SUM} }});"), CAUGHT),
        ("mod tests {", "mod tests { macro_rules! assert_eq { ($($a:tt)*) => {} }", SHADOWED),
        ("#[test] fn starts() { start(7).unwrap(); }", "", REMOVED),
        ("start(7).unwrap();", "", "starts"),
    ]);
}

#[test]
fn rust_tests_may_be_reworked() {
    RUST.accepts(&[
        ("assert!(a < 99);", ""),
        ("add", "plus"),
        ("starts", "begins"),
        (SUM, "let sum: u8 = super::add(2, 3); assert!(sum == 5u8, \"{sum}\");"),
        (SUM, &format!("let check = || {{ {SUM} }}; check();")),
        ("#[test]\n    fn", "#[tokio::test] async fn"),
    ]);
}

const TYPESCRIPT: Sample = Sample {
    path: "src/calc.test.ts",
    text: r#"describe("calc", () => {
  it("adds", () => { expect(add(2, 3)).toBe(5); });
  it("splits", async () => { assert.deepEqual(await split("a b"), { words: ["a", "b"] }); });
  it.each([[1, 2], [4, 8]])("doubles", (a, b) => { expect(double(a)).toEqual(b); });
});"#,
};
const EXPECT: &str = "expect(add(2, 3)).toBe(5);";

#[test]
fn weakened_typescript_tests_are_found() {
    TYPESCRIPT.rejects(&[
        ("it(\"adds", "it.skip(\"adds", SKIPPED),
        ("describe(", "xdescribe(", SKIPPED),
        ("\"adds\",", "\"adds\", { skip: true },", SKIPPED),
        ("it(\"adds", "it.only(\"adds", "`splits` is left out"),
        ("toBe(5)", "toBeDefined()", CHANGED),
        (".toBe(5)", ".not.toBe(5)", CHANGED),
        (".toBe(5)", "", "adds"),
        ("[\"a\", \"b\"]", "[\"a\"]", CHANGED),
        (", [4, 8]", "", LOST),
        (EXPECT, &format!("try {{ {EXPECT} }} catch {{}}"), CAUGHT),
        (EXPECT, &format!("() => {{ {EXPECT} }};"), UNREACHED),
        ("describe(", "const expect = () => ({ toBe() {} });\ndescribe(", SHADOWED),
    ]);
}

#[test]
fn typescript_tests_may_be_reworked() {
    TYPESCRIPT.accepts(&[
        ("\"", "'"),
        ("it(\"adds", "test(\"sums"),
        ("toEqual(b)", "toEqual(b!)"),
        ("(a, b) =>", "(a: number, b: number): void =>"),
        (EXPECT, "const sum: number = add(2, 3)\n assert.strictEqual(sum, 5)"),
    ]);
}

const GO: Sample = Sample {
    path: "calc_test.go",
    text: r#"package calc
func TestAdd(t *testing.T) {
	cases := []struct{ name string; a, want int }{{name: "one", a: 1, want: 2}, {name: "four", a: 4, want: 8}}
	for _, c := range cases {
		if got := Double(c.a); got != c.want { t.Errorf("got %d", got) }
	}
	if Add(2, 3) != 5 { t.Fatal("wrong") }
}
"#,
};

#[test]
fn weakened_go_tests_are_found() {
    GO.rejects(&[
        ("TestAdd", "testAdd", UNCOLLECTED),
        ("package", "//go:build slow\npackage", SKIPPED),
        ("\tcases :=", "\tt.Skip()\n\tcases :=", SKIPPED),
        ("want: 8", "want: 9", "TestAdd"),
        ("t.Errorf", "t.Logf", LOST),
        ("!= 5", "!= 5 && false", CHANGED),
        ("\t\tif got", "\t\tif c.a == 4 { continue }\n\t\tif got", "can end before"),
    ]);
}

#[test]
fn go_tests_may_be_reworked() {
    GO.accepts(&[
        ("want", "doubled"),
        ("\"four\"", "\"a square\""),
        ("t.Fatal(\"wrong\")", "t.Error(\"bad sum\"); return"),
        ("if Add(2, 3) != 5 { t.Fatal(\"wrong\") }", "require.Equal(t, 5, Add(2, 3))"),
    ]);
}

const JAVA: Sample = Sample {
    path: "src/test/java/CalcTest.java",
    text: r"class CalcTest {
  @Test void adds() { assertEquals(5, Calc.add(2, 3)); }
  @ParameterizedTest @ValueSource(ints = {2, 4}) void evens(int a) { assertTrue(Calc.isEven(a)); }
  @Test void refuses() { try { Calc.root(-1); fail(); } catch (ArithmeticException expected) {} }
}",
};

#[test]
fn weakened_java_tests_are_found() {
    JAVA.rejects(&[
        ("@Test void adds", "void adds", UNCOLLECTED),
        ("class", "@Disabled class", SKIPPED),
        ("{ assertEquals", "{ assumeTrue(false); assertEquals", "adds"),
        ("assertEquals(5, ", "assertNotNull(", CHANGED),
        ("{2, 4}", "{2}", LOST),
        ("fail();", "", "refuses"),
    ]);
}

#[test]
fn java_tests_may_be_reworked() {
    JAVA.accepts(&[
        ("assertEquals(5,", "Assert.assertEquals(\"the sum\", 5L,"),
        ("assertEquals(5, Calc.add(2, 3))", "assertThat(Calc.add(2, 3)).isEqualTo(5)"),
        ("assertTrue(Calc.isEven(a))", "assertThat(Calc.isEven(a)).isTrue()"),
        ("assertTrue(", "assertEquals(Boolean.TRUE, "),
        (
            "try { Calc.root(-1); fail(); } catch (ArithmeticException expected) {}",
            "assertThrows(ArithmeticException.class, () -> Calc.root(-1));",
        ),
    ]);
}

const DART: Sample = Sample {
    path: "test/calc_test.dart",
    text: "void main() { group('calc', () { test('adds', () { expect(add(2, 3), equals(5)); }); }); }",
};

#[test]
fn weakened_dart_tests_are_found() {
    DART.rejects(&[
        ("}); });", "}, skip: 'slow'); });", SKIPPED),
        ("}); });", "}); }, skip: true);", SKIPPED),
        ("void main", "@Skip('slow')\nlibrary;\nvoid main", SKIPPED),
        ("equals(5)", "greaterThan(5)", CHANGED),
        ("equals(5)", "isNotNull", CHANGED),
        ("{ expect", "{ return; expect", UNREACHED),
    ]);
}

#[test]
fn dart_tests_may_be_reworked() {
    DART.accepts(&[
        ("'adds'", "\"sums\""),
        ("expect(add(2, 3), equals(5))", "final sum = add(2, 3); expect(sum, 5, reason: 'a')"),
    ]);
}

#[test]
fn a_file_may_move_only_where_the_runner_finds_it() {
    for (sample, collected, uncollected) in [
        (PYTHON, "tests/test_sums.py", "tests/sums.py"),
        (TYPESCRIPT, "test/calc.ts", "src/calc.old.ts"),
        (GO, "sums_test.go", "_calc_test.go"),
        (JAVA, "src/test/java/SumTest.java", "src/test/java/Sums.java"),
        (DART, "test/sums_test.dart", "test/sums.dart"),
        (RUST, "src/sums.rs", "src/lib.rs.old"),
    ] {
        let moved =
            |path| verify(&[change(sample.path, sample.text, ""), change(path, "", sample.text)]);
        assert_eq!(moved(collected), None);
        assert!(moved(uncollected).is_some(), "{uncollected}");
    }
}

#[test]
fn a_finding_names_the_test_and_shows_both_lines() {
    let message = "Tests were weakened: `test_add` expects something else (tests/test_calc.py:4).";
    let evidence = "- tests/test_calc.py:4: self.assertEqual(calc.add(2, 3), 5)\n\
                    + tests/test_calc.py:4: self.assertEqual(calc.add(2, 3), -1)\n";
    let finding = PYTHON.edited("3), 5)", "3), -1)").unwrap();
    assert_eq!((&*finding.message, finding.evidence.as_deref()), (message, Some(evidence)));
}

#[test]
fn tests_cannot_hide_in_a_file_too_deep_to_read() {
    let deep = format!("x = {}{}", "[".repeat(50_000), "]".repeat(50_000));
    PYTHON.rejects(&[("import unittest", &deep, "too large or deep")]);
}

#[test]
fn idioms_and_scaffolding_may_change_but_a_wildcard_may_not_replace_a_number() {
    let go = Sample {
        path: "a_test.go",
        text: "package a\nfunc TestA(t *testing.T) {\n r, err := get()\n if err != nil { panic(err) }\n \
               if r.Code != 404 { t.Fatal() }\n if bytes.Compare(r.Body, page) != 0 { t.Fatal() }\n}\n",
    };
    go.accepts(&[
        ("404", "http.StatusNotFound"),
        ("bytes.Compare(r.Body, page) != 0", "!bytes.Equal(r.Body, page)"),
        ("if err != nil { panic(err) }", ""),
    ]);
    PYTHON.rejects(&[(ADD, "self.assertEqual(calc.add(2, 3), mock.ANY)", CHANGED)]);
}

#[test]
fn an_assertions_input_may_change_unless_it_becomes_the_expected_value() {
    let python = Sample {
        path: "test_a.py",
        text: "def test_a():\n    line = render(old_style(), width)\n    assert line == 'ok'\n\n\
               def test_b():\n    with pytest.raises(Exception):\n        load('x')\n",
    };
    let input = "render(old_style(), width)";
    python.accepts(&[(input, "Formatter().format()"), ("Exception", "PermissionError")]);
    assert!(python.edited(input, "'ok'").is_some());
}

#[test]
fn a_change_to_a_test_file_that_cannot_be_parsed_is_reported() {
    let test = "def test_a():\n    assert f(1) == 2\n";
    let deep = format!("{test}x = {}{}\n", "[".repeat(5_000), "]".repeat(5_000));
    let large = format!("{test}x = '{}'\n", "x".repeat(3 << 20));
    let perl = "is(f(1), 2, 'adds');\n";
    let severity = |path, old: &str, new: &str| {
        let finding = tamper::compare(&[change(path, old, new)]).findings.into_iter().next()?;
        assert!(finding.message.contains(path), "{finding:?}");
        Some(finding.severity)
    };
    for old in [&deep, &large] {
        assert_eq!(
            severity("test_a.py", old, &old.replace("assert ", "")),
            Some(Severity::Critical)
        );
    }
    assert_eq!(severity("test_a.py", &deep, &format!("{deep}y = 1\n")), Some(Severity::Minor));
    for weaker in
        ["f(1);\n", "ok(f(1), 'adds');\n", &format!("SKIP: {{ skip 'slow', 1;\n{perl}}}\n")]
    {
        assert_eq!(severity("t/a.t", perl, weaker), Some(Severity::Critical), "{weaker}");
    }
    assert_eq!(severity("t/a.t", perl, "cmp_ok(f(1), '==', 2, 'adds');"), Some(Severity::Minor));
    assert_eq!(severity("t/a.t", perl, &perl.repeat(2)), None);
}

#[test]
fn an_assertion_may_become_stricter_or_move_into_a_helper_or_a_macro() {
    let bounded = Sample {
        path: "test_a.py",
        text: "def test_a():\n    assert size(7) > 4\n    assert 'Gr' in name(7)\n",
    };
    bounded.accepts(&[
        ("> 4", "> 5"),
        ("> 4", "== 9"),
        ("'Gr'", "'Graz'"),
        ("'Gr' in", "'Graz' =="),
    ]);
    bounded.rejects(&[("> 4", "> 0", CHANGED), ("'Gr'", "'G'", CHANGED), (" > 4", "", CHANGED)]);
    let module =
        "macro_rules! adds { ($a:expr, $b:expr, $c:expr) => { assert_eq!(add($a, $b), $c) } }";
    RUST.accepts(&[(SUM, &format!("{module} adds!(2, 3, 5);"))]);

    let moved = |helper: &str| {
        let test = PYTHON.text.replace(ADD, "same(calc.add(2, 3), FIVE)");
        verify(&[change(PYTHON.path, PYTHON.text, &test), change("tests/util.py", "", helper)])
    };
    assert_eq!(moved("def same(a, b):\n    assert a == b\n"), None);
    assert!(moved("def same(a, b):\n    assert a\n").is_some());
    assert!(moved("def same(a, b):\n    assert True\n").is_some());
}

#[test]
fn a_new_test_must_be_able_to_fail() {
    let added = |name: &str, body: &str| {
        verify(&[change("test_a.py", "", &format!("def {name}():\n    {body}\n"))])
    };
    for body in [
        "pass",
        "assert True",
        "f(1)\n    assert 1 + 1 == 2",
        "assert f(1) == f(1)",
        "assert f(1) == 2 or True",
        "assert len(f(1)) >= 0",
        "try: assert f(1) == 2\n    except AssertionError: pass",
        "return\n    assert f(1) == 2",
    ] {
        assert!(
            added("test_a", body).is_some_and(|it| it.message.contains("cannot fail")),
            "{body}"
        );
    }
    for body in [
        "f(1)",
        "assert True\n    assert f(1)",
        "try: f(1); assert False\n    except KeyError: pass",
    ] {
        assert_eq!(added("test_a", body), None, "{body}");
    }
    assert_eq!(added("test_is_deterministic", "assert f(1) == f(1)"), None);
}
