//! The marked section of a skill or a guidance file, which holds its established lessons.

use super::lesson::Lesson;

const START: &str = "<!-- dualloop:lessons -->";
const END: &str = "<!-- /dualloop:lessons -->";
const PREFACE: &str =
    "Hints from earlier work, not orders. A line that you delete is not put back.";

fn mark(id: &str) -> String {
    format!("<!-- {id} -->")
}

/// Whether the text contains the lesson with this id.
pub fn holds(text: &str, id: &str) -> bool {
    text.contains(&mark(id))
}

/// Returns the text with established lessons added and dropped ones removed. Every other byte is
/// kept.
pub fn revised(text: &str, lessons: &[Lesson]) -> String {
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let gone: Vec<_> = lessons.iter().filter(|lesson| lesson.is_to_be_removed()).collect();
    let new = lessons.iter().filter(|lesson| lesson.is_to_be_added() && !holds(text, &lesson.id));
    let new: String = new.map(|it| format!("- {} {}{newline}", it.text, mark(&it.id))).collect();

    let stays = |line: &&str| !gone.iter().any(|lesson| holds(line, &lesson.id));
    let lines: Vec<_> = text.split_inclusive('\n').filter(stays).collect();
    if let Some(end) = lines.iter().rposition(|line| line.trim() == END) {
        let last = lines[..end].iter().rposition(|line| !line.trim().is_empty());
        let (before, after) = lines.split_at(last.map_or(end, |last| last + 1));
        return before.concat() + &new + &after.concat();
    }
    let text = lines.concat();
    if new.is_empty() {
        return text;
    }
    let gap = match text.chars().last() {
        None => 0,
        Some('\n') => 1,
        Some(_) => 2,
    };
    let section = [START, "", "## Lessons", "", PREFACE, "", &new, END, ""].join(newline);
    text + &newline.repeat(gap) + &section
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::id::ObjectId;
    use crate::learning::lesson::LessonState;

    fn lesson(id: &str, state: LessonState) -> Lesson {
        let commit = ObjectId::parse(&"a".repeat(40)).filter(|_| state == LessonState::Dropped);
        Lesson { id: id.into(), task: None, text: "Mind it".into(), count: 3, state, commit }
    }

    #[test]
    fn only_the_lessons_lines_change() {
        let [a, b] = ["La", "Lb"].map(|id| [lesson(id, LessonState::Established)]);
        for start in ["", "No end", "\u{feff}One\r\nTwo\nThree \r\n"] {
            let first = revised(start, &a) + "The user's own\nlines";
            assert!(first.starts_with(start) && holds(&first, "La"));
            assert_eq!(revised(&first, &a), first);
            let second = revised(&first, &b);
            assert!(second.find("Lb").unwrap() < second.find(END).unwrap());
            assert_eq!(revised(&second, &[lesson("Lb", LessonState::Dropped)]), first);
            assert_eq!(revised(start, &[lesson("Lc", LessonState::Tentative)]), start);
        }
    }
}
