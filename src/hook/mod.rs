//! Hooks for agent hosts: JSON on standard input, and a reply on standard output. To a host a
//! failing hook is a veto, so nothing here fails, waits or uses a network.

mod context;
mod input;

use std::os::unix::process::CommandExt as _;
use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use git_workit::{AgentSession, Environment, HookEvent, Host, Prompt, Result, Workit};
use input::Input;

/// Past this, the host has waited long enough for a lock or for the end of our input.
const TIME_LIMIT: Duration = Duration::from_secs(5);

/// What the agent is to be told.
#[derive(Default)]
pub struct Reply {
    pub text: String,
    /// That text as the host wants it printed.
    pub output: String,
}

/// Handles one event.
pub fn run(event: &str, mut environment: Environment) -> Result<Reply> {
    let Some(event) = HookEvent::named(event) else { return Ok(Reply::default()) };
    let dir = Arc::new(OnceLock::new());
    give_up_in_time(dir.clone());
    let input = Input::read();
    let named = environment.host.as_deref().and_then(Host::named);
    let borrower = Host::borrowing_hook(|name| std::env::var_os(name).is_some())
        .filter(|_| std::env::var("WORKIT_HOST").ok().is_none_or(|it| it == Host::Claude.name()));
    let host = borrower.or(named);
    environment.host = borrower.map(|host| host.name().into()).or(environment.host);
    environment.session = input.session().or(environment.session);
    let workit = Workit::open_with(dir.get_or_init(|| input.dir()), environment)?;
    if borrower.is_some_and(|host| workit.has_hooks_for(host)) {
        return Ok(Reply::default());
    }
    let process = std::env::var("WORKIT_HOST_PID").ok().and_then(|id| id.parse().ok());
    let session = workit.agent_session(process.filter(|_| borrower.is_none()));
    Hook { workit: &workit, session, input, event, host }.handle()
}

struct Hook<'a> {
    workit: &'a Workit,
    session: AgentSession<'a>,
    input: Input,
    event: HookEvent,
    host: Option<Host>,
}

impl Hook<'_> {
    fn handle(mut self) -> Result<Reply> {
        let (session, input) = (&mut self.session, &self.input);
        match self.event {
            HookEvent::SessionStart => {
                let task = session.begin()?;
                let news = session.news()?;
                return Ok(self.tell(context::briefing(self.workit, task.as_ref(), &news)?));
            }
            _ if !input.is_event() => {}
            HookEvent::Prompt => return self.prompt(),
            HookEvent::Stop => return self.stop(),
            HookEvent::Tool => session.note_tool(input.is_subagents())?,
            HookEvent::Permission if input.asks_person() => session.await_permission()?,
            HookEvent::Answer => session.note_answer(input.answer().unwrap_or_default()),
            HookEvent::Failure if !input.is_recoverable() => session.fail_turn(input.error())?,
            HookEvent::SessionEnd => self.session.end()?,
            _ => {}
        }
        Ok(Reply::default())
    }

    fn prompt(mut self) -> Result<Reply> {
        let text = self.input.prompt();
        if !text.is_some_and(|text| input::is_notification(text) || context::is_send_back(text)) {
            let mut prompt = Prompt::default();
            (prompt.text, prompt.native_id) = (text.map(String::from), self.input.turn());
            prompt.may_be_blocked = self.host.is_some() || self.input.is_a_hosts();
            self.session.begin_turn(&prompt)?;
        }
        // News that cannot reach the model would be lost.
        if self.host.is_some_and(|host| host.context_reply(self.event, "").is_none()) {
            return Ok(Reply::default());
        }
        let mut news = self.session.news()?;
        news.extend(self.session.new_conflicts()?);
        Ok(self.tell(context::news(&news)))
    }

    fn stop(mut self) -> Result<Reply> {
        if self.input.is_failure() {
            self.session.fail_turn(None)?;
            return Ok(Reply::default());
        }
        // First, since the host may not let the agent go on.
        self.session.finish_turn(self.input.answer())?;
        let lacking =
            if self.input.was_sent_back() { Vec::new() } else { self.session.lacking_checks()? };
        if lacking.is_empty() {
            return Ok(Reply::default());
        }
        let text = context::send_back(&lacking);
        Ok(Reply { output: self.host.unwrap_or(Host::Claude).send_back_reply(&text), text })
    }

    fn tell(&self, text: String) -> Reply {
        let output = match self.host.filter(|_| !text.is_empty()) {
            Some(host) => host.context_reply(self.event, &text).unwrap_or_default(),
            None => text.clone(),
        };
        Reply { text, output }
    }
}

/// A write that is cut short loses nothing that was acknowledged. A build of the index would be
/// cut short at every event, so a process that the host does not wait for takes that over.
fn give_up_in_time(dir: Arc<OnceLock<String>>) {
    std::thread::spawn(move || {
        std::thread::sleep(TIME_LIMIT);
        if let Some(Err(error)) = dir.get().map(|dir| index_in_background(dir)) {
            tracing::warn!(%error, "handing the index over");
        }
        std::process::exit(0)
    });
}

fn index_in_background(dir: &str) -> std::io::Result<()> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["list", "--limit", "1"]).current_dir(dir).process_group(0);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(drop)
}
