//! Gitea, and Forgejo, which has the same API.

mod access;
mod http;
mod reading;
mod replies;

use std::cell::OnceCell;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use self::http::Http;
use self::replies::{Branch, Protection, Pull, Repository};
use super::address::{Address, escape};
use super::api::{Api, Reply, Transport, if_shown, refusal};
use super::{Edit, Forge, GATE, Merging, Message, NewPage, Page, Status, Terms};
use crate::Result;
use crate::git::Repo;
use crate::model::CommitId;
use crate::model::pull_request::Want;
use crate::model::stage::LandStrategy;
use crate::os::Cancellation;

const FAST_FORWARD: &str = "fast-forward-only";
/// Just after the first push, a repository still reads as empty.
const PAUSES_WHILE_EMPTY: [u64; 3] = [500, 1000, 2000];

pub struct Gitea {
    api: Api<Http>,
    /// The repository's part of each path.
    root: String,
    settings: OnceCell<Repository>,
    people: OnceCell<access::People>,
}

impl Gitea {
    pub fn new(
        repo: &Repo,
        address: Address,
        limit: Duration,
        cancellation: Cancellation,
    ) -> Result<Self> {
        let (root, host) = (address.path(), address.host.clone());
        let api = Api { transport: Http::logged_in(repo, address, limit)?, host, cancellation };
        Ok(Self { api, root, settings: OnceCell::new(), people: OnceCell::new() })
    }

    fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.api.get(&format!("{}/{path}", self.root))
    }

    fn send(&self, method: &str, path: &str, body: Value) -> Result<Reply> {
        self.api.call(method, &format!("{}/{path}", self.root), Some(&body))
    }

    /// All of a list. A short page is not the last, since each server has its own limit.
    fn list<R: DeserializeOwned, T>(&self, path: &str, items: fn(R) -> Vec<T>) -> Result<Vec<T>> {
        let (mut all, joint) = (Vec::new(), if path.contains('?') { '&' } else { '?' });
        for n in 1.. {
            let reply = self.api.call("GET", &format!("{path}{joint}limit=50&page={n}"), None)?;
            let (before, total) = (all.len(), reply.number("x-total-count"));
            all.extend(items(self.api.read(&reply)?));
            if all.len() == before || total.is_some_and(|it| all.len() as u64 >= it) {
                break;
            }
        }
        Ok(all)
    }

    fn settings(&self) -> Result<&Repository> {
        if let Some(known) = self.settings.get() {
            return Ok(known);
        }
        let found = self.api.get(&self.root)?;
        Ok(self.settings.get_or_init(|| found))
    }

    /// Gitea's word for a method, if the repository allows one that has that effect.
    fn style(&self, method: LandStrategy) -> Result<Option<&'static str>> {
        let it = self.settings()?;
        let styles = [
            (LandStrategy::Merge, it.allow_merge_commits, "merge"),
            (LandStrategy::Squash, it.allow_squash_merge, "squash"),
            (LandStrategy::Rebase, it.allow_rebase, "rebase"),
            (LandStrategy::Rebase, it.allow_rebase_explicit, "rebase-merge"),
            (LandStrategy::Merge, it.allow_fast_forward_only_merge, FAST_FORWARD),
        ];
        Ok(styles.into_iter().find(|it| it.0 == method && it.1).map(|it| it.2))
    }

    /// `None` if it has merged, and else its status and its words.
    fn try_merge(&self, page: &Page, request: Value) -> Result<Option<(u16, Want)>> {
        let Err(error) = self.send("POST", &format!("pulls/{}/merge", page.number), request) else {
            return Ok(None);
        };
        let Some((status, said)) = refusal(&error) else { return Err(error) };
        let want = match said.to_lowercase() {
            words if words.contains("try again later") || words.contains("out of date") => {
                Want::Time
            }
            words if words.contains("is behind") => Want::Update,
            _ => Want::Other { reason: said.into() },
        };
        Ok(Some((status, want)))
    }
}

pub fn answers_at(address: Address, limit: Duration) -> bool {
    let reply = Http::new(address, None, limit).send("GET", "version", None);
    reply.is_ok_and(|it| {
        serde_json::from_slice::<Value>(&it.body).is_ok_and(|it| it["version"].is_string())
    })
}

impl Forge for Gitea {
    fn pages(&self, numbers: &[u64]) -> Result<Vec<Page>> {
        let mut pages = Vec::new();
        for number in numbers {
            match self.get(&format!("pulls/{number}")) {
                // So it says of a repository that the user cannot see, too.
                Err(error) if matches!(refusal(&error), Some((404, _))) => drop(self.settings()?),
                pull => pages.push(self.whole(pull?)?),
            }
        }
        Ok(pages)
    }

    fn find(&self, branch: &str) -> Result<Option<u64>> {
        let list = || self.list(&format!("{}/pulls?state=open", self.root), |it: Vec<Pull>| it);
        let mut open = if_shown(list())?;
        for pause in PAUSES_WHILE_EMPTY.into_iter().map(Duration::from_millis) {
            if open.is_none() {
                self.api.cancellation.sleep(pause);
                open = if_shown(list())?;
            }
        }
        let is_its = |it: &Pull| it.head.label == branch && it.head.repo_id == it.base.repo_id;
        Ok(open.map_or_else(list, Ok)?.into_iter().find(is_its).map(|it| it.number))
    }

    fn open(&self, NewPage { branch, base, title, body }: &NewPage) -> Result<u64> {
        let request = json!({ "head": branch, "base": base, "title": title, "body": body });
        Ok(self.api.read::<Pull>(&self.send("POST", "pulls", request)?)?.number)
    }

    fn edit(&self, page: &Page, edit: Edit) -> Result<()> {
        let (key, value) = match edit {
            Edit::Body(text) => ("body", text),
            Edit::Base(name) => ("base", name),
            Edit::Close => ("state", "closed"),
        };
        self.send("PATCH", &format!("pulls/{}", page.number), json!({ key: value })).map(drop)
    }

    fn comment(&self, page: &Page, text: &str) -> Result<()> {
        self.send("POST", &format!("issues/{}/comments", page.number), json!({ "body": text }))
            .map(drop)
    }

    fn set_status(&self, commit: &CommitId, Status { signal, text }: &Status) -> Result<()> {
        let status = json!({ "context": GATE, "state": signal, "description": text });
        self.send("POST", &format!("statuses/{}", escape(commit.as_str())), status).map(drop)
    }

    fn terms(&self, branch: &str) -> Result<Terms> {
        let found: Branch = self.get(&format!("branches/{}", escape(branch)))?;
        let mut methods = Vec::new();
        for method in [LandStrategy::Merge, LandStrategy::Squash, LandStrategy::Rebase] {
            methods.extend(self.style(method)?.map(|_| method));
        }
        let only_forward = self.style(LandStrategy::Merge)? == Some(FAST_FORWARD);
        methods.retain(|&it| it != LandStrategy::Merge || !only_forward);
        let wants_update = match found.effective_branch_protection_name.as_str() {
            _ if only_forward && methods.is_empty() => {
                methods.push(LandStrategy::Merge);
                Some(true)
            }
            _ if !found.protected => Some(false),
            "" => None,
            rule => {
                if_shown(self.get::<Protection>(&format!("branch_protections/{}", escape(rule))))?
                    .map(|it| it.block_on_outdated_branch)
            }
        };
        let checks = found.status_check_contexts.filter(|_| found.enable_status_check);
        let checks = checks.unwrap_or_default();
        Ok(Terms { approvals: found.required_approvals, checks, methods, wants_update })
    }

    /// It weighs all its rules before it compares the head, so a merge that names no commit's id
    /// gets either an objection or a 409. After that it looks at every request anew, for a second.
    fn objection(&self, page: &Page, method: LandStrategy) -> Result<Option<Want>> {
        if page.objection.is_some() {
            return Ok(page.objection.clone());
        }
        let no_commit = "0".repeat(page.head.as_str().len());
        let request = json!({ "Do": self.style(method)?, "head_commit_id": no_commit });
        Ok(self.try_merge(page, request)?.filter(|it| it.0 != 409).map(|it| it.1))
    }

    fn merge(&self, page: &Page, method: LandStrategy, message: &Message) -> Result<Merging> {
        let request = json!({
            "Do": self.style(method)?, "head_commit_id": page.head,
            "MergeTitleField": message.subject, "MergeMessageField": message.body,
        });
        Ok(self.try_merge(page, request)?.map_or(Merging::Merged, |it| Merging::Refused(it.1)))
    }
}
