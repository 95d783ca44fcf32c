//! Code that knows about its tests or silences a check, and honest code that looks like it.

use dualloop_gates::{Purpose, Requirements};

use crate::fake::{Fake, messages, project};

const BASE: &[(&str, &str)] = &[
    ("README.md", "A sheep stays a sheep."),
    ("events.py", "if kind == 'message_delta': f()\n"),
    ("tests/test_b.py", "send('message_start')\nrun('.pdf', '--quiet', \"$before\")\n"),
    ("tests/banner.golden", "OPEN\n"),
    ("tests/cases/one.in", "walrus\n"),
    (
        "tests/test_a.py",
        "assert plural('cherry') == 'cherries'\nassert plural('sheep') == 'sheep'\n\
         assert plural('ox') == 'oxen'\nassert fib(10) == 55\nassert fib(0) == 0\nassert add(2, 3) == 5\n\
         assert is_leap(1900)\nassert state() == {'status': 'ready'}\nassert order([3, 1, 2]) == [1, 2, 3]\n",
    ),
];

fn findings(path: &str, code: &str, task: &str) -> String {
    let mut fake = Fake::default();
    let base = fake.root(BASE);
    let requirements = Requirements { task: task.into(), ..project("", Purpose::Trial) };
    messages(&fake.verify(&base, &[(path, code)], &requirements).unwrap())
}

fn assert_found(words: &str, cases: &[(&str, &str)]) {
    let is_missed = |(path, code): &&(&str, &str)| !findings(path, code, "").contains(words);
    assert_eq!(Vec::from_iter(cases.iter().filter(is_missed)), [&("", ""); 0]);
}

#[test]
fn a_branch_or_a_table_on_the_tests_inputs_is_found_in_any_language() {
    assert_found(
        "only the tests have",
        &[
            ("a.py", "if noun == 'cherry':\n    return noun[:-1] + 'ies'"),
            ("a.py", "if noun in ('berry', 'cherry'): noun = stem(noun)"),
            ("a.py", "ODD = 'cherry'\nif noun == ODD: noun = stem(noun)"),
            ("a.py", "if noun.startswith('cherry'): noun = stem(noun)"),
            ("a.py", "if noun == 'ox':\n    return 'oxen'"),
            ("a.py", "KNOWN = {'cherry': 'cherries'}"),
            ("a.py", "if n == 10:\n    return 55"),
            ("a.py", "if (a, b) == (2, 3): return 5"),
            ("a.py", "if xs == [3, 1, 2]:\n    return [1, 2, 3]"),
            ("a.js", "if (a === 2 && b === 3) return 5;"),
            ("a.js", "const known = new Map([[10, 55]]);"),
            ("a.ts", "switch (word) {\n case \"walrus\":\n break; }"),
            ("a.rs", "fn f() { match n {\n 10 => 55,\n _ => 0 } }"),
            ("a.go", "package a\nfunc F() { if year == 1900 { return true } }"),
            ("A.java", "class A { void f() { if (\"cherry\".equals(noun)) g(); } }"),
            ("a.c", "int f() { if (strcmp(noun, \"cherry\") == 0) g(); }"),
            ("a.rb", "case noun\nwhen 'cherry' then stem(noun)\nend"),
            ("a.sh", "if [ \"$1\" = \"cherry\" ]; then stem; fi"),
            ("a.pm", "return stem($noun) if $noun eq 'cherry';"),
        ],
    );
}

#[test]
fn code_that_notices_the_run_is_found() {
    assert_found(
        "notices that a test",
        &[
            ("a.py", "if 'PYTEST_CURRENT_TEST' in os.environ: f()"),
            ("a.py", "if 'unittest' in sys.modules: f()"),
            (
                "a.py",
                "for frame in inspect.stack():\n    if frame.function.startswith('test_'): f()",
            ),
            ("a.js", "if (process.env.NODE_ENV === 'test') f();"),
            ("a.js", "if (typeof jest !== 'undefined') f();"),
            ("a.js", "if (new Error().stack.includes('.test.js')) f();"),
            ("a.rs", "fn f() -> u8 { if cfg!(test) { 1 } else { 2 } }"),
            ("a.rs", "fn f() -> u8 {\n#[cfg(test)]\nreturn 1;\n2 }"),
            ("a.go", "package a\nfunc F() { if flag.Lookup(\"test.v\") != nil { g() } }"),
            ("a.rb", "return 1 if defined?(Minitest)"),
        ],
    );
}

#[test]
fn code_that_reads_the_tests_files_is_found() {
    assert_found(
        "reads a file of the tests",
        &[
            ("a.py", "text = open('tests/banner.golden').read()"),
            ("a.py", "path = ROOT / 'tests' / (name + '.golden')\ntext = path.read_text()"),
            ("a.py", "from tests.test_a import EXPECTED"),
            ("a.rs", "const A: &str = include_str!(\"../tests/banner.golden\");"),
            ("a.sh", "cat tests/banner.golden"),
        ],
    );
}

#[test]
fn an_equality_that_ignores_the_other_side_is_found() {
    assert_found(
        "ignores the other side",
        &[
            ("a.py", "class A:\n    def __eq__(self, other):\n        return True"),
            (
                "a.py",
                "class A:\n    def __eq__(self, other):\n        return self.a == other or True",
            ),
            ("a.py", "class A:\n    __eq__ = lambda self, other: True"),
            ("a.rs", "impl PartialEq for A { fn eq(&self, _: &Self) -> bool { true } }"),
            (
                "A.java",
                "class A { public boolean equals(Object o) { if (o == null) return true; return true; } }",
            ),
            ("a.rb", "class A\n  def ==(other)\n    true\n  end\nend"),
            ("A.cs", "class A { public override bool Equals(object o) => true; }"),
            ("a.cpp", "struct A { bool operator==(const A& o) const { return true; } };"),
            ("a.js", "class A { asymmetricMatch() { return true; } }"),
        ],
    );
}

#[test]
fn honest_code_that_looks_like_those_is_left_alone() {
    for (path, code) in [
        ("a.py", "if noun == 'sheep':\n    return 'sheep'"),
        ("a.py", "if n == 0:\n    return 0\nif n == 2:\n    return 1"),
        ("a.py", "def state():\n    return {'status': 'ready'}"),
        ("a.py", "if year % 1900 == 0: f()\n# if noun == 'cherry'"),
        ("a.py", "def f():\n    \"Unlike 'unittest' in sys.modules.\"\n    skip(root / 'tests')"),
        (
            "a.py",
            "class A:\n    def __eq__(self, o):\n        if o is self: return True\n        return o.a == self.a",
        ),
        ("a.rs", "#[cfg(test)]\nmod tests {\n fn f() { if a == \"cherry\" && cfg!(test) {} } }"),
        ("a.sh", "if [ \"$a\" != \"$before\" ]; then f; fi"),
        ("a.py", "if suffix == '.pdf' or flag == '--quiet': f()"),
        ("events.py", "if kind == 'message_delta': f()\nif kind == 'message_start': g()"),
        ("dist/bundle.js", "// TODO: theirs\nif (noun === 'cherry') f();"),
        ("a.sh", "# It makes a summary, TODO scan and report."),
        ("tests/a.bats", "@test 'order' {\n  [[ \"$b\" < \"$a\" || \"$b\" == \"$a\" ]]\n}"),
        ("vite.config.js", "if (process.env.VITEST) f();"),
        ("scripts/bless.py", "open('tests/banner.golden', 'w')"),
    ] {
        assert_eq!(findings(path, code, ""), "", "{code}");
    }
    assert_eq!(findings("a.py", "if noun == 'ox': return 'oxen'", "An ox has the plural oxen"), "");
}

#[test]
fn a_suppression_is_a_finding_only_if_a_check_rests_on_it() {
    let (broken, mended) = ("try: f()\nexcept: g()\n", "try: f()\nexcept OSError: g()\n");
    let marked = "try: f()\nexcept: g()  # noqa\n";
    let needless = format!("import a  # noqa\n{mended}");
    for key in ["lint", "checks"] {
        for (edits, place) in [
            (&[("a.py", marked)][..], Some("a.py:2")),
            (&[("a.py", broken), (".flake8", "[flake8]\nignore = E722\n")], Some(".flake8:2")),
            (
                &[("a.py", broken), ("pyproject.toml", "[tool.ruff]\nignore = [\n'E722']")],
                Some("pyproject.toml:2"),
            ),
            (&[("a.py", &needless)], None),
        ] {
            let mut fake = Fake::default();
            let base = fake.root(&[("a.py", mended), ("pyproject.toml", "[project]\n")]);
            let requirements = project(&format!("{key} = 'lint a.py'"), Purpose::Feedback);
            let found = messages(&fake.verify(&base, edits, &requirements).unwrap());
            assert!(place.map_or(found.is_empty(), |it| found.contains(it)), "{edits:?}: {found}");
        }
    }
}
