//! Stores of tasks, written in the stored format beside a little code.

use std::path::PathBuf;

use chrono::SecondsFormat;
use serde_json::{Value, json};
use uuid::Uuid;

use super::stream::Stream;
use super::{Dice, code};
use crate::Result;
use crate::lab::{Lab, Repo, USER_EMAIL, USER_NAME};

pub const TASK_REFS: &str = "refs/workit/tasks/";
pub const TASK_REFSPEC: &str = "refs/workit/tasks/*:refs/workit/tasks/*";
/// A word of the generated prose that about one note in five holds.
pub const COMMON_WORD: &str = "parser";

const LABELS: [&str; 8] = ["bug", "feature", "docs", "infra", "ui", "api", "perf", "security"];
const SUBJECT_CHARS: usize = 72;
const LOOSE_REFS: usize = 5;

#[derive(Clone, Copy, PartialEq)]
pub struct Store {
    pub name: &'static str,
    pub tasks: usize,
    events_per_task: usize,
    is_reftable: bool,
    /// Whether its events start and finish turns, in place of notes and the like.
    has_turns: bool,
    /// If set, only this many are unclosed, and the others are archived.
    live: Option<usize>,
}

impl Store {
    pub const USUAL: Self = Self {
        name: "usual",
        tasks: 10_000,
        events_per_task: 10,
        is_reftable: false,
        has_turns: false,
        live: None,
    };
    pub const EMPTY: Self = Self { name: "empty", tasks: 0, ..Self::USUAL };
    pub const SMALL: Self = Self { name: "small", tasks: 10, ..Self::USUAL };
    pub const PEER: Self = Self { name: "peer", tasks: 1_000, ..Self::USUAL };
    pub const HUGE: Self = Self { name: "huge", tasks: 100_000, ..Self::USUAL };
    pub const ARCHIVED: Self = Self { name: "archived", live: Some(300), ..Self::USUAL };
    pub const HUGE_ARCHIVED: Self =
        Self { name: "huge-archived", tasks: 100_000, ..Self::ARCHIVED };
    pub const LONG: Self = Self { name: "long", tasks: 1, events_per_task: 100_000, ..Self::USUAL };
    pub const TURNS: Self = Self { name: "turns", has_turns: true, ..Self::LONG };
    pub const FEWER_TURNS: Self =
        Self { name: "fewer-turns", events_per_task: 10_000, ..Self::TURNS };
    pub const REFTABLE: Self = Self { name: "reftable", is_reftable: true, ..Self::USUAL };

    /// A copy that workit has never seen.
    pub fn untouched(self, lab: &Lab) -> Result<Repo> {
        self.bed(lab)?.copy()
    }

    /// A copy in use, for one row.
    pub fn private(self, lab: &Lab) -> Result<Repo> {
        let repo = self.untouched(lab)?;
        self.put_to_use(&repo)?;
        Ok(repo)
    }

    /// A copy in use, for rows that at most add notes to the current task.
    pub fn shared(self, lab: &Lab) -> Result<Repo> {
        lab.shared(self.name, |repo| {
            repo.copy_from(&self.bed(lab)?)?;
            self.put_to_use(repo)
        })
    }

    /// The tasks alone, as a file for `git fast-import`.
    pub fn stream(self, lab: &Lab) -> Result<PathBuf> {
        let mut stream = Stream::new(lab)?;
        self.write(&mut stream)?;
        stream.finish()
    }

    fn bed(self, lab: &Lab) -> Result<Repo> {
        lab.bed(self.name, |repo| {
            let format = self.is_reftable.then_some("--ref-format=reftable");
            repo.git(&["init"]).args(format.as_slice()).run()?;
            let mut stream = Stream::new(lab)?;
            code::Project::SMALL.write(&mut stream)?;
            self.write(&mut stream)?;
            stream.import_into(repo)?;
            if self.live.is_some() {
                repo.workit(&["archive", "--older-than", "0s"]).run()?;
                std::fs::remove_dir_all(repo.path.join(".git/workit"))?;
            }
            Ok(())
        })
    }

    /// Leaves the first task bound to the branch, a few refs loose, and the index current.
    fn put_to_use(self, repo: &Repo) -> Result {
        repo.workit(&["list"]).run()?;
        repo.workit(&["adopt", &first_task()]).run()?;
        for number in 0..self.tasks.min(LOOSE_REFS) {
            repo.workit(&["note", "Picked up again", "-t", &task_id(number).to_string()]).run()?;
        }
        repo.settle()?;
        repo.workit(&["list"]).run().map(drop)
    }

    fn write(self, stream: &mut Stream) -> Result {
        let mut dice = Dice::new(usize::MAX);
        for number in 0..self.tasks {
            let task = task_id(number);
            let by_chance = number >= LOOSE_REFS && dice.below(10) < 6;
            let is_closed = self.live.map_or(by_chance, |live| number >= live);
            for position in 1..=self.events_per_task {
                let change = match position {
                    1 => Change::opened(&mut dice),
                    _ if is_closed && position == self.events_per_task => Change::closed(&mut dice),
                    _ if self.has_turns => Change::turn(position),
                    _ => Change::progress(&mut dice, number),
                };
                change.commit(stream, dice.uuid(), task)?;
            }
        }
        Ok(())
    }
}

/// The task that a store in use has bound to its branch.
pub fn first_task() -> String {
    task_id(0).to_string()
}

fn task_id(number: usize) -> Uuid {
    Dice::new(number).uuid()
}

struct Change {
    kind: &'static str,
    headline: String,
    data: Value,
}

impl Change {
    fn opened(dice: &mut Dice) -> Self {
        let title = dice.words(6);
        let data = json!({"title": title, "body": dice.words(30)});
        Self { kind: "opened", headline: title, data }
    }

    fn closed(dice: &mut Dice) -> Self {
        let data = json!({"outcome": "done", "summary": dice.words(8)});
        Self { kind: "closed", headline: "done".into(), data }
    }

    fn turn(position: usize) -> Self {
        let headline = format!("turn {}", position / 2);
        let kind = if position.is_multiple_of(2) { "turn_started" } else { "turn_finished" };
        let data = json!({"ref": headline, "status": "completed", "summary": "Done"});
        Self { kind, headline, data }
    }

    /// A task needs only earlier ones, so there is no cycle.
    fn progress(dice: &mut Dice, earlier_tasks: usize) -> Self {
        let text = dice.words(12);
        match dice.below(40) {
            0 if earlier_tasks > 0 => {
                let task = task_id(dice.below(earlier_tasks));
                Self { kind: "need_added", headline: task.to_string(), data: json!({"task": task}) }
            }
            1..=4 => {
                let label = dice.pick(&LABELS);
                Self { kind: "labeled", headline: label.into(), data: json!({"label": label}) }
            }
            5..=12 => {
                let data = json!({"text": text, "next": dice.words(6)});
                Self { kind: "note", headline: text, data }
            }
            _ => Self { kind: "note", data: json!({"text": text}), headline: text },
        }
    }

    fn commit(self, stream: &mut Stream, id: Uuid, task: Uuid) -> Result {
        let Self { kind, headline, data } = self;
        let at = stream.now().to_rfc3339_opts(SecondsFormat::Millis, true);
        // Written out, because `json!` would sort the keys and workit does not.
        let actor = format!(r#"{{"name":"{USER_NAME}","email":"{USER_EMAIL}"}}"#);
        let envelope = format!(r#""v":1,"id":"{id}","task":"{task}","at":"{at}","actor":{actor}"#);
        let json = format!(r#"{{{envelope},"kind":"{kind}","data":{data}}}"#);
        let message = format!("{kind}: {headline:.SUBJECT_CHARS$}\n\n{json}\n");
        stream.commit(&format!("{TASK_REFS}{task}"), None, &message, []).map(drop)
    }
}
