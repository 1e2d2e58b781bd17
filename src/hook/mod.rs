//! Hooks for agent hosts: JSON on standard input, and a reply on standard output. To a host a
//! failing hook is a veto, so nothing here fails, waits or uses a network.

mod context;
mod deadline;
mod input;

use deadline::{Deadline, Waiting};
use git_workit::{AgentSession, Environment, HookEvent, Host, Prompt, Result, Workit};
use input::Input;

/// What the agent is to be told.
#[derive(Default)]
pub struct Reply {
    pub text: String,
    /// That text as the host wants it printed.
    pub output: String,
}

/// Handles one event.
pub fn run(name: &str, mut environment: Environment) -> Result<Reply> {
    let Some(event) = HookEvent::named(name) else { return Ok(Reply::default()) };
    let deadline = Deadline::start();
    let input = Input::read();
    let named = environment.host.as_deref().and_then(Host::named);
    let borrower = Host::borrowing_hook(|name| std::env::var_os(name).is_some())
        .filter(|_| std::env::var("WORKIT_HOST").ok().is_none_or(|it| it == Host::Claude.name()));
    let host = borrower.or(named);
    environment.host = borrower.map(|host| host.name().into()).or(environment.host);
    environment.session = input.session().or(environment.session);
    let workit = Workit::open_with(input.dir(), environment)?;
    if workit.is_in_run() || borrower.is_some_and(|host| workit.has_hooks_for(host)) {
        return Ok(Reply::default());
    }
    let process = std::env::var("WORKIT_HOST_PID").ok().and_then(|id| id.parse().ok());
    let place = workit.place_in_line(deadline.arrival);
    let waiting = Waiting { event: name.into(), input: input.clone(), place: place.clone() };
    let session = deadline.wait_or_hand_over(waiting, || {
        let waited = workit.wait_in_line(&place);
        waited.map(|()| workit.agent_session(process.filter(|_| borrower.is_none())))
    });
    let is_heard = !deadline.has_passed;
    let reply = session.and_then(|session| {
        Hook { workit: &workit, session, input, event, host, is_heard }.handle()
    });
    place.leave();
    reply
}

struct Hook<'a> {
    workit: &'a Workit,
    session: AgentSession<'a>,
    input: Input,
    event: HookEvent,
    host: Option<Host>,
    /// Whether the host still waits for the reply.
    is_heard: bool,
}

impl Hook<'_> {
    fn handle(mut self) -> Result<Reply> {
        let (session, input) = (&mut self.session, &self.input);
        match self.event {
            HookEvent::SessionStart if !self.is_heard => drop(session.begin()?),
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
        let has_no_reply = |host: Host| host.context_reply(self.event, "").is_none();
        if !self.is_heard || self.host.is_some_and(has_no_reply) {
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
        let may_send_back = self.is_heard && !self.input.was_sent_back();
        let lacking = if may_send_back { self.session.lacking_checks()? } else { Vec::new() };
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
