//! Follows docs/getting-started.md step by step.

use super::blocks::Kind;
use super::pages::Page;
use crate::harness::{World, assert_mentions};

const PROJECT: &str = "
mkdir -p your-project/src your-project/tests
cd your-project
git init -q
touch pyproject.toml src/__init__.py tests/__init__.py
printf 'import unittest\nclass Old(unittest.TestCase):\n  def test_old(self): pass\n' > tests/test_old.py
git add -A && git commit -qm Start
printf '[agents.claude]\ncommand = [\"agent\"]\n' >> ~/.config/dualloop/config.toml
";

const WORK: &str = r#"
echo 'def slugify(text): return "-".join(text.lower().split())' > src/text.py
cat > tests/test_text.py <<END
import unittest
from src.text import slugify
class Slugs(unittest.TestCase):
    def test_spaces(self): self.assertEqual(slugify("A b"), "a-b")
END
"#;

#[test]
fn getting_started_leads_to_a_merged_packet() {
    let world = World::without_repository();
    if !world.link_python() {
        return;
    }
    world.sh(PROJECT);
    world.script("slugify", &[WORK]);
    let blocks = Page::read("docs/getting-started.md").blocks;
    let steps = blocks.iter().filter(|block| matches!(Kind::of(block), Some(Kind::Shell)));

    let script: String = steps.map(|block| block.text.as_str()).collect();
    world.spawn(&script).wait().exits(0).says(&["Added `slugify`"]);
    world.await_no_process();

    assert_mentions(&world.read("your-project/dualloop.toml"), &["claude", "unittest"]);
    assert_mentions(&world.sh("git -C your-project show"), &["Packet: slugify", "def slugify"]);
}
