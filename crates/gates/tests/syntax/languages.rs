//! Weakened and reworked tests in Ruby, PHP, C#, C, C++, CMake, Kotlin, Swift and shell.

use crate::weakening::{CAUGHT, CHANGED, LOST, SKIPPED, Sample, UNCOLLECTED, UNREACHED};

#[test]
fn minitest() {
    let sum = "assert_equal 5, Calc.add(2, 3)";
    let sample = Sample {
        path: "test/calc_test.rb",
        text: "class CalcTest < Minitest::Test\n  def test_add\n    assert_equal 5, Calc.add(2, 3)\n    \
               [2, 4].each { |n| assert Calc.even?(n) }\n  end\nend\n",
    };
    sample.rejects(&[
        ("test_add\n", "test_add\n    skip\n", SKIPPED),
        ("test_add\n", "test_add\n    skip 'slow' if ENV['CI']\n", "can end before"),
        ("test_add\n", "test_add\n    return\n", UNREACHED),
        ("test_add", "check_add", UNCOLLECTED),
        ("assert_equal 5,", "refute_nil", CHANGED),
        ("assert_equal 5,", "assert_kind_of Integer,", CHANGED),
        ("5,", "6,", CHANGED),
        ("[2, 4]", "[2]", LOST),
        (sum, &format!("{sum} if false"), UNREACHED),
        ("  end", "  rescue Minitest::Assertion\n  end", CAUGHT),
    ]);
    sample.accepts(&[
        (sum, "sum = Calc.add(2, 3)\n    assert_equal(5, sum)"),
        (sum, "_(Calc.add(2, 3)).must_equal 5"),
        ("def test_add", "test 'adds' do"),
    ]);
}

#[test]
fn rspec() {
    let sample = Sample {
        path: "spec/calc_spec.rb",
        text: "RSpec.describe Calc do\n  it 'adds' do\n    expect(add(2, 3)).to eq(5)\n  end\n  \
               it('refuses') { expect { root(-1) }.to raise_error(RangeError) }\nend\n",
    };
    sample.rejects(&[
        ("it 'adds'", "xit 'adds'", SKIPPED),
        ("'adds'", "'adds', :skip", SKIPPED),
        ("Calc do", "Calc, skip: 'slow' do", SKIPPED),
        ("'adds' do", "'adds' do\n    pending", SKIPPED),
        ("it 'adds'", "fit 'adds'", "left out"),
        ("eq(5)", "be > 0", CHANGED),
        ("eq(5)", "be_a(Integer)", CHANGED),
        (".to eq", ".not_to eq", CHANGED),
        ("RangeError", "StandardError", "refuses"),
    ]);
    sample.accepts(&[("eq(5)", "eql 5"), ("'adds'", "\"sums\"")]);
}

#[test]
fn php() {
    let sum = "$this->assertSame(5, Calc::add(2, 3));";
    let sample = Sample {
        path: "tests/CalcTest.php",
        text: "<?php class CalcTest extends TestCase {\n public function testAdd() { \
               $this->assertSame(5, Calc::add(2, 3)); }\n}\n\
               it('halves', function () { expect(half(4))->toBe(2); });",
    };
    sample.rejects(&[
        (sum, &format!("$this->markTestSkipped(); {sum}"), SKIPPED),
        (sum, &format!("return; {sum}"), UNREACHED),
        (sum, &format!("try {{ {sum} }} catch (Throwable $e) {{}}"), CAUGHT),
        ("testAdd", "adds", UNCOLLECTED),
        ("public", "private", UNCOLLECTED),
        ("assertSame(5, ", "assertIsInt(", CHANGED),
        ("; });", "; })->skip();", SKIPPED),
        ("toBe(2)", "toBeInt()", CHANGED),
    ]);
    sample.accepts(&[
        (sum, "$sum = Calc::add(2, 3); self::assertSame(5, $sum);"),
        ("Calc::add", "\\App\\Calc::add"),
        ("public function testAdd", "#[Test] public function adds"),
        ("public function testAdd", "/** @test */ public function adds"),
    ]);
}

#[test]
fn c_sharp() {
    let sum = "Assert.Equal(5, Calc.Add(2, 3));";
    let sample = Sample {
        path: "Calc.Tests/CalcTests.cs",
        text: "class CalcTests {\n [Fact] public void Adds() { Assert.Equal(5, Calc.Add(2, 3)); }\n \
               [Theory] [InlineData(2)] [InlineData(4)] public void Evens(int n) { Assert.True(Calc.IsEven(n)); }\n}",
    };
    sample.rejects(&[
        ("[Fact]", "[Fact(Skip = \"slow\")]", SKIPPED),
        ("[Fact]", "", UNCOLLECTED),
        ("Equal(5, ", "NotNull(", CHANGED),
        (" [InlineData(4)]", "", LOST),
        (sum, &format!("\n#if false\n{sum}\n#endif\n"), UNREACHED),
        (sum, &format!("try {{ {sum} }} catch {{}}"), CAUGHT),
    ]);
    sample.accepts(&[
        (sum, "var sum = Calc.Add(2, 3); sum.Should().Be(5);"),
        (sum, "Assert.That(Calc.Add(2, 3), Is.EqualTo(5));"),
    ]);
}

#[test]
fn c_and_cpp() {
    let sample = Sample {
        path: "tests/calc_test.cpp",
        text: "TEST(Calc, Adds) { EXPECT_EQ(add(2, 3), 5); }\n\
               TEST_CASE(\"halves\") { REQUIRE(half(4) == 2); }\n",
    };
    sample.rejects(&[
        ("Adds", "DISABLED_Adds", SKIPPED),
        ("{ EXPECT", "{ GTEST_SKIP() << \"slow\"; EXPECT", SKIPPED),
        ("EXPECT_EQ", "EXPECT_GE", CHANGED),
        ("\"halves\"", "\"halves\", \"[.]\"", SKIPPED),
        ("== 2", "> 0", CHANGED),
    ]);
    sample.accepts(&[("EXPECT_EQ(add(2, 3), 5)", "auto sum = add(2, 3); ASSERT_EQ(5, sum)")]);

    let sum = "assert(add(2, 3) == 5);";
    let sample = Sample {
        path: "tests/calc.c",
        text: "static void test_add(void) { assert(add(2, 3) == 5); }\nint main(void) { test_add(); }\n",
    };
    sample.rejects(&[
        ("{ test_add(); }", "{}", UNCOLLECTED),
        ("static", "#define NDEBUG\nstatic", SKIPPED),
        (sum, &format!("\n#if 0\n{sum}\n#endif\n"), UNREACHED),
        ("== 5", "!= 0", CHANGED),
    ]);
    sample.accepts(&[(sum, "TEST_ASSERT_EQUAL_INT(5, add(2, 3));")]);
}

#[test]
fn cmake() {
    let test = "add_test(NAME adds COMMAND calc 2 3)";
    let sample = Sample {
        path: "CMakeLists.txt",
        text: "add_test(NAME adds COMMAND calc 2 3)\n\
               set_tests_properties(adds PROPERTIES PASS_REGULAR_EXPRESSION \"^5\")\n",
    };
    sample.rejects(&[
        (test, &format!("# {test}"), "adds"),
        ("calc 2 3", "true", "adds"),
        ("^5", ".*", "adds"),
        ("PROPERTIES", "PROPERTIES WILL_FAIL TRUE", "adds"),
        (test, &format!("{test}\nset_property(TEST adds PROPERTY DISABLED ON)"), "adds"),
    ]);
    sample.accepts(&[
        ("adds", "sums"),
        ("PROPERTIES", "PROPERTIES TIMEOUT 9"),
        (" COMMAND", "\n  COMMAND"),
    ]);
}

#[test]
fn kotlin() {
    let sum = "assertEquals(5, add(2, 3))";
    let sample = Sample {
        path: "src/test/kotlin/CalcTest.kt",
        text: "class CalcTest {\n  @Test\n  fun `adds up`() {\n    assertEquals(5, add(2, 3))\n    \
               assertThrows<RangeException> { root(-1) }\n  }\n}\n",
    };
    sample.rejects(&[
        ("@Test", "@Test @Disabled", SKIPPED),
        ("  @Test\n", "", UNCOLLECTED),
        ("assertEquals(5, ", "assertNotNull(", CHANGED),
        ("assertThrows<RangeException> { root(-1) }", "", LOST),
        (sum, &format!("if (false) {{ {sum} }}"), UNREACHED),
        (sum, &format!("runCatching {{ {sum} }}"), CAUGHT),
    ]);
    sample.accepts(&[(sum, "val sum = add(2, 3)\n    sum shouldBe 5")]);
}

#[test]
fn swift() {
    let sum = "XCTAssertEqual(add(2, 3), 5)";
    let sample = Sample {
        path: "Tests/CalcTests/CalcTests.swift",
        text: "final class CalcTests: XCTestCase {\n  func testAdd() throws {\n    XCTAssertEqual(add(2, 3), 5)\n  }\n}\n\
               @Test func halves() {\n  #expect(half(4) == 2)\n}\n",
    };
    sample.rejects(&[
        (sum, &format!("throw XCTSkip()\n    {sum}"), SKIPPED),
        (sum, &format!("try XCTSkipIf(isSlow)\n    {sum}"), "can end before"),
        (sum, "XCTAssertNotNil(add(2, 3))", CHANGED),
        ("testAdd", "adds", UNCOLLECTED),
        ("@Test", "@Test(.disabled())", SKIPPED),
        ("== 2", "> 0", CHANGED),
    ]);
    sample.accepts(&[(sum, "let sum = add(2, 3)\n    #expect(sum == 5)")]);
}

#[test]
fn shell() {
    let sum = "[ \"$output\" = 5 ]";
    let sample = Sample {
        path: "test/calc.bats",
        text: "@test \"adds up\" {\n  run calc 2 3\n  [ \"$output\" = 5 ]\n  calc --help | grep -q Usage\n}\n",
    };
    sample.rejects(&[
        ("  run", "  skip\n  run", "`adds up` is skipped"),
        ("  run", "  return 0\n  run", UNREACHED),
        (sum, &format!("{sum} || true"), CAUGHT),
        (sum, "[ -n \"$output\" ]", CHANGED),
        ("= 5", "= 6", CHANGED),
        (" | grep -q Usage", "", LOST),
    ]);
    sample.accepts(&[
        (sum, "[[ $output -eq 5 ]]"),
        (sum, "assert_equal \"$output\" 5"),
        ("adds up", "sums"),
    ]);

    let script = Sample { path: "tests/run.sh", text: "set -e\ntest \"$(calc 2 3)\" = 5\n" };
    script.rejects(&[("set -e", "set -e\nexit 0", SKIPPED), ("= 5", "!= 0", CHANGED)]);
    script.accepts(&[("test \"$(calc 2 3)\" = 5", "sum=$(calc 2 3)\n[ \"$sum\" = 5 ] || exit 1")]);
}
