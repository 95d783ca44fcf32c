//! Analyses a check's shell line for the programs and test reports involved, and defines the
//! variables that make test runners verbose.

/// Variables that make a quiet runner name its tests.
///
/// Each value goes before the user's own, with a space between, so that the user's flags win.
/// `-test.v`, unlike `-v`, leaves `go build` and `go vet` as they are.
pub const VERBOSITY: &[(&str, &str)] = &[("GOFLAGS", "-test.v"), ("PYTEST_ADDOPTS", "-rpxXEf")];

/// Whether the output is pytest's refusal of its option in [`VERBOSITY`].
pub fn refuses_verbosity(output: &str) -> bool {
    let mut refused = output.lines().filter_map(|line| line.split_once("unrecognized arguments:"));
    refused.any(|(_, options)| VERBOSITY.iter().any(|(_, ours)| options.contains(ours)))
}

/// Programs that neither run the project's code nor start another program. `diff` and `cmp` are not
/// among them: comparing with an expected output is a test.
const UTILITIES: &[&str] = &[
    ":", "[", "[[", "cat", "cd", "cut", "echo", "egrep", "exit", "false", "fgrep", "grep", "head",
    "jq", "ls", "mkdir", "printf", "pwd", "rg", "sleep", "sort", "stat", "tail", "test", "touch",
    "tr", "true", "uniq", "wc",
];

/// Words after which a command follows.
const PREFIXES: &[&str] =
    &["!", "{", "if", "then", "elif", "else", "while", "until", "do", "exec", "time"];
/// The shell's own words, which start no program and change nothing about finding one.
const BUILT_INS: &[&str] = &[
    ":", "[", "[[", "}", "break", "command", "continue", "done", "echo", "exit", "false", "fi",
    "for", "printf", "pwd", "read", "set", "test", "trap", "true", "type", "ulimit", "umask",
    "unset", "wait",
];
/// Commands after which a word's meaning can be known only by running the line.
const CONTEXT_CHANGING: &[&str] =
    &[".", "alias", "case", "cd", "eval", "export", "pushd", "source"];

/// Options whose value is a file of JUnit XML.
const REPORT_OPTIONS: &[&str] = &[
    "--junitxml",
    "--junit-xml",
    "--junitfile",
    "--outputFile",
    "--outputFile.junit",
    "--test-reporter-destination",
    "JEST_JUNIT_OUTPUT_FILE",
    "mochaFile",
    "output",
];

/// Whether the line may run tests. False only if it plainly consists of utilities such as `test`
/// and `grep`.
pub fn may_run_tests(command: &str) -> bool {
    let substitutes = ["$(", "`", "<(", ">("].iter().any(|mark| command.contains(mark));
    substitutes || !simple_commands(command).into_iter().all(is_utility)
}

/// Whether the line may take long enough to be worth a checkout of its own.
pub fn may_be_slow(command: &str) -> bool {
    may_run_tests(command) || command.contains("sleep")
}

/// A test runner's command without what only changes how it is started or what it prints, so that
/// `python -m pytest -q` equals `pytest`. Any other line is returned whole.
pub(crate) fn essence(command: &str) -> Vec<String> {
    const LAUNCHERS: &str = "python python3 -m uv poetry run --no-sync npx";
    const RUNNERS: &str = "pytest unittest cargo go npm pnpm yarn jest vitest mocha rspec";
    const MANNERS: &str =
        "-q -qq -v -vv -x --quiet --verbose --silent --no-fail-fast --no-header --";
    let is_among = |words: &str, word: &str| words.split(' ').any(|it| it == word);
    let is_simple = simple_commands(command).len() == 1;
    let words = shlex::split(command).filter(|_| is_simple).unwrap_or_default();
    let mut words = words.iter().map(|word| word.trim_start_matches(".venv/bin/"));
    let Some(runner) = words.find(|it| !is_among(LAUNCHERS, it)).filter(|it| is_among(RUNNERS, it))
    else {
        return vec![command.into()];
    };
    let is_manner =
        |word: &str| is_among(MANNERS, word) || word.starts_with("--tb=") || word == "2>&1";
    [runner].into_iter().chain(words.filter(|word| !is_manner(word))).map(Into::into).collect()
}

/// Whether the line may change a file's content. False only for utilities that just read.
pub fn may_write(command: &str) -> bool {
    // `sort -o` and `uniq` write to a file that they are given, and `rg --pre` starts a program.
    let is_writer = |word: &str| matches!(word, "sort" | "uniq" | "rg");
    may_run_tests(command)
        || command.contains('>')
        || command.split(|c: char| !c.is_alphanumeric()).any(is_writer)
}

/// The JUnit XML files that the line asks a runner to write, as in `--junitxml=PATH`.
pub fn report_files(command: &str) -> Vec<String> {
    let mut files = Vec::new();
    for words in simple_commands(command).into_iter().filter_map(shlex::split) {
        let joined = words.iter().filter_map(|word| word.split_once('='));
        let separate =
            words.iter().zip(words.iter().skip(1)).map(|(a, b)| (a.as_str(), b.as_str()));
        for (option, path) in joined.chain(separate) {
            if REPORT_OPTIONS.contains(&option) && path.ends_with(".xml") {
                files.push(path.to_owned());
            }
        }
    }
    files.sort();
    files.dedup();
    files
}

/// Returns the programs that the line plainly starts, and whether that list is complete.
pub fn programs(command: &str) -> (Vec<String>, bool) {
    let mut programs = Vec::new();
    let is_plain = |simple: &str| {
        let Some(words) = shlex::split(simple) else { return false };
        let mut words = words.into_iter().skip_while(|word| {
            PREFIXES.contains(&word.as_str()) || (word.contains('=') && !word.starts_with("PATH="))
        });
        let Some(word) = words.next().filter(|word| !BUILT_INS.contains(&word.as_str())) else {
            return true;
        };
        let is_literal = word.chars().all(|c| c.is_alphanumeric() || "/._-+@ ".contains(c));
        let is_program = is_literal && !CONTEXT_CHANGING.contains(&word.as_str());
        programs.extend(is_program.then_some(word));
        is_program
    };
    // Splitting is unsound past a substitution, a function, a here-document or a comment, and
    // what follows `||` may never be needed.
    let marks = ["$(", "`", "()", "<<", " #", "||"];
    let end = marks.iter().filter_map(|mark| command.find(mark)).min();
    let (plain, rest) = command.split_at(end.unwrap_or(command.len()));
    let mut simple = simple_commands(plain);
    if rest.starts_with("()") || rest.starts_with("||") {
        simple.pop();
    }
    let is_complete = simple.into_iter().all(is_plain) && rest.is_empty();
    (programs, is_complete)
}

fn is_utility(command: &str) -> bool {
    shlex::split(command).is_some_and(|words| {
        let is_syntax =
            |word: &str| matches!(word, "!" | "{" | "}" | "if" | "then" | "else" | "fi");
        let program = words.iter().map(String::as_str).find(|word| !is_syntax(word));
        // After a closing parenthesis there may be a redirection and nothing else.
        let only_redirects = words.len() == 1 && command.trim_start().starts_with('>');
        only_redirects || program.is_none_or(|program| UTILITIES.contains(&program))
    })
}

/// Splits at the shell's operators, where they are not quoted.
pub(super) fn simple_commands(line: &str) -> Vec<&str> {
    let mut quote = None;
    let mut escaped = false;
    let mut previous = ' ';
    let is_operator = |c: char| {
        let redirects = matches!(std::mem::replace(&mut previous, c), '>' | '<');
        match (quote, c) {
            _ if escaped => escaped = false,
            (None | Some('"'), '\\') => escaped = true,
            (None, '\'' | '"') => quote = Some(c),
            (None, ';' | '|' | '\n' | '(' | ')') => return true,
            (None, '&') => return !redirects,
            (Some(open), _) if open == c => quote = None,
            _ => {}
        }
        false
    };
    line.split(is_operator).collect()
}
