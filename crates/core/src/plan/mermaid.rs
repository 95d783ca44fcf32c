//! A plan's graph, as a Mermaid flowchart.

use super::Plan;
use super::ownership::Ownership;
use crate::base::scope::Scope;
use crate::text::one_line;

impl Plan {
    /// Draws the plan. An arrow is solid for `after`, and dotted where only shared files give the
    /// order.
    pub fn to_mermaid(&self, shared: &Scope) -> String {
        let ownership = Ownership::new(&self.packets.iter().collect::<Vec<_>>(), shared);
        let mut graph = String::from("flowchart TD\n");
        // Nodes are numbered, since an id may be a Mermaid keyword, such as `end`.
        for (node, packet) in self.packets.iter().enumerate() {
            let (id, title) = (escaped(packet.id.as_str()), escaped(&one_line(packet.title(), 60)));
            let kind = if packet.sweep { " (sweep)" } else { "" };
            graph += &format!("  p{node}[\"{id}{kind}<br>{title}\"]\n");
        }
        for node in 0..self.packets.len() {
            let needed = ownership.after(node);
            for earlier in needed {
                graph += &format!("  p{earlier} --> p{node}\n");
            }
            for earlier in ownership.waits_for(node).iter().filter(|p| !needed.contains(p)) {
                graph += &format!("  p{earlier} -.-> p{node}\n");
            }
        }
        graph
    }
}

/// Escapes a label, which is parsed as Mermaid, then as Markdown, then as HTML.
fn escaped(text: &str) -> String {
    let escape = |c: char| {
        let is_special = c.is_ascii_punctuation() && !"-.,/()'?".contains(c);
        if is_special { format!("#{};", u32::from(c)) } else { c.to_string() }
    };
    text.chars().map(escape).collect()
}
