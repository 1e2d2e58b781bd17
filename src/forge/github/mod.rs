//! GitHub. Reads go through GraphQL, which tells of many requests at once.

mod gh;
mod nodes;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use self::gh::Gh;
use self::nodes::{List, PullRequest};
use super::address::{Address, escape};
use super::api::{Api, if_shown, refusal};
use super::{Edit, Forge, GATE, Merging, Message, NewPage, Page, Status, Terms};
use crate::Result;
use crate::model::CommitId;
use crate::model::pull_request::Want;
use crate::model::stage::LandStrategy;
use crate::os::Cancellation;

const FRAGMENTS: &str = include_str!("fragments.graphql");
const PAGES_IN_A_QUERY: usize = 25;

pub struct GitHub {
    api: Api<Gh>,
    address: Address,
}

impl GitHub {
    pub fn new(address: Address, limit: Duration, cancellation: Cancellation) -> Self {
        // The first serves ssh on the port of https.
        let host = if address.host == "ssh.github.com" { "github.com" } else { &address.host };
        let transport = Gh { host: host.into(), limit, cancellation: cancellation.clone() };
        Self { api: Api { transport, host: host.into(), cancellation }, address }
    }

    /// The part of the answer at the JSON pointer `part`.
    fn graphql<T: DeserializeOwned>(&self, query: &str, variables: Value, part: &str) -> Result<T> {
        let request = json!({ "query": with_fragments(query), "variables": variables });
        let reply = self.api.call("POST", "graphql", Some(&request))?;
        let mut answer: Value = self.api.read(&reply)?;
        let data = answer.pointer_mut(&format!("/data{part}")).map(Value::take).unwrap_or_default();
        for error in answer["errors"].as_array().into_iter().flatten() {
            match error["type"].as_str() {
                Some("RATE_LIMITED" | "RATE_LIMIT") => return Err(self.api.rate_limited(&reply)),
                // One of several requests. Any other gap could hide a review, or a check.
                Some("NOT_FOUND") if !data.is_null() => {}
                _ => {
                    let said = error["message"].as_str().unwrap_or("it gave no reason");
                    return Err(self.api.refused(reply.status, said));
                }
            }
        }
        serde_json::from_value(data).map_err(|error| self.api.garbled(error))
    }

    /// Asks for `fields` of the repository, which may use the variable `$text`.
    fn repository<T: DeserializeOwned>(&self, fields: &str, text: Option<&str>) -> Result<T> {
        let more = if text.is_some() { ", $text: String!" } else { "" };
        let query = format!(
            "query($owner: String!, $name: String!{more}) {{ repository(owner: $owner, name: $name) {{ {fields} }} }}"
        );
        let variables =
            json!({ "owner": self.address.owner, "name": self.address.name, "text": text });
        self.graphql(&query, variables, "/repository")
    }

    fn mutate<T: DeserializeOwned>(&self, name: &str, input: Value, fields: &str) -> Result<T> {
        let kind = name[..1].to_uppercase() + &name[1..];
        let query =
            format!("mutation($input: {kind}Input!) {{ {name}(input: $input) {{ {fields} }} }}");
        self.graphql(&query, json!({ "input": input }), &format!("/{name}"))
    }

    fn change(&self, name: &str, input: Value) -> Result<()> {
        self.mutate::<Value>(name, input, "clientMutationId").map(drop)
    }

    /// Gets the rest of the list `field` of the node `id`, which is a `kind`.
    fn finish<T: DeserializeOwned>(
        &self,
        list: &mut List<T>,
        id: &str,
        [kind, field, fragment]: [&str; 3],
    ) -> Result<()> {
        while list.page_info.has_next_page {
            let query = format!(
                "query($id: ID!, $after: String) {{ node(id: $id) {{ ... on {kind} {{ {field}(first: 100, after: $after) {{ ...{fragment} }} }} }} }}"
            );
            let variables = json!({ "id": id, "after": list.page_info.end_cursor });
            let more: List<T> = self.graphql(&query, variables, &format!("/node/{field}"))?;
            list.nodes.extend(more.nodes);
            list.page_info = more.page_info;
        }
        Ok(())
    }

    fn whole(&self, mut it: PullRequest) -> Result<Page> {
        self.finish(&mut it.commits, &it.id, ["PullRequest", "commits", "Commits"])?;
        self.finish(&mut it.reviews, &it.id, ["PullRequest", "reviews", "Reviews"])?;
        self.finish(&mut it.review_threads, &it.id, ["PullRequest", "reviewThreads", "Threads"])?;
        self.finish(&mut it.comments, &it.id, ["PullRequest", "comments", "Comments"])?;
        for it in &mut it.review_threads.nodes {
            self.finish(
                &mut it.comments,
                &it.id,
                ["PullRequestReviewThread", "comments", "Remarks"],
            )?;
        }
        if let Some(it) = &mut it.status_check_rollup {
            self.finish(&mut it.contexts, &it.id, ["StatusCheckRollup", "contexts", "Contexts"])?;
        }
        Ok(it.into_page())
    }

    /// What the branch's rulesets add to its protection.
    fn add_rulesets(&self, branch: &str, terms: &mut Terms) -> Result<()> {
        #[derive(Deserialize)]
        struct Rule {
            r#type: String,
            #[serde(default)]
            parameters: Parameters,
        }
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Parameters {
            required_approving_review_count: usize,
            allowed_merge_methods: Option<Vec<LandStrategy>>,
            required_status_checks: Vec<Required>,
            strict_required_status_checks_policy: bool,
        }
        #[derive(Deserialize)]
        struct Required {
            context: String,
        }
        let path =
            format!("{}/rules/branches/{}?per_page=100", self.address.path(), escape(branch));
        // A private repository on the free plan has none, and says so with a refusal.
        for Rule { r#type, parameters: it } in
            if_shown(self.api.get::<Vec<_>>(&path))?.into_iter().flatten()
        {
            terms.approvals = terms.approvals.max(it.required_approving_review_count);
            terms.checks.extend(it.required_status_checks.into_iter().map(|it| it.context));
            terms.methods.retain(|method| {
                it.allowed_merge_methods.as_ref().is_none_or(|all| all.contains(method))
                    && (r#type != "required_linear_history" || *method != LandStrategy::Merge)
            });
            if it.strict_required_status_checks_policy {
                terms.wants_update = Some(true);
            }
        }
        Ok(())
    }
}

/// GitHub refuses a query that defines a fragment and does not use it.
fn with_fragments(query: &str) -> String {
    let mut whole = query.to_owned();
    for fragment in FRAGMENTS.split("\n\n") {
        if whole.contains(&format!("...{} ", fragment.split(' ').nth(1).unwrap_or_default())) {
            whole += &format!("\n{fragment}");
        }
    }
    whole
}

impl Forge for GitHub {
    fn pages(&self, numbers: &[u64]) -> Result<Vec<Page>> {
        let mut pages = Vec::new();
        for numbers in numbers.chunks(PAGES_IN_A_QUERY) {
            let fields =
                numbers.iter().map(|n| format!("p{n}: pullRequest(number: {n}) {{ ...Page }} "));
            let found: BTreeMap<String, Option<PullRequest>> =
                self.repository(&fields.collect::<String>(), None)?;
            for it in found.into_values().flatten() {
                pages.push(self.whole(it)?);
            }
        }
        Ok(pages)
    }

    fn find(&self, branch: &str) -> Result<Option<u64>> {
        // A fork may have a branch of that name too.
        let fields = "pullRequests(headRefName: $text, states: OPEN, last: 100) { nodes { number isCrossRepository } }";
        let found: Value = self.repository(fields, Some(branch))?;
        let mut all = found["pullRequests"]["nodes"].as_array().into_iter().flatten();
        Ok(all.find(|it| it["isCrossRepository"] == false).and_then(|it| it["number"].as_u64()))
    }

    fn open(&self, NewPage { branch, base, title, body }: &NewPage) -> Result<u64> {
        let repository: Value = self.repository("id", None)?;
        let input = json!({
            "repositoryId": repository["id"], "headRefName": branch, "baseRefName": base,
            "title": title, "body": body,
        });
        let made: Value = self.mutate("createPullRequest", input, "pullRequest { number }")?;
        made["pullRequest"]["number"].as_u64().ok_or_else(|| self.api.garbled("it has no number"))
    }

    fn edit(&self, page: &Page, edit: Edit) -> Result<()> {
        let (key, value) = match edit {
            Edit::Body(text) => ("body", text),
            Edit::Base(name) => ("baseRefName", name),
            Edit::Close => ("state", "CLOSED"),
        };
        self.change("updatePullRequest", json!({ "pullRequestId": page.id, key: value }))
    }

    fn comment(&self, page: &Page, text: &str) -> Result<()> {
        self.change("addComment", json!({ "subjectId": page.id, "body": text }))
    }

    fn set_status(&self, commit: &CommitId, Status { signal, text }: &Status) -> Result<()> {
        let path = format!("{}/statuses/{}", self.address.path(), escape(commit.as_str()));
        let status = json!({ "context": GATE, "state": signal, "description": text });
        self.api.call("POST", &path, Some(&status)).map(drop)
    }

    fn terms(&self, branch: &str) -> Result<Terms> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Repository {
            merge_commit_allowed: bool,
            squash_merge_allowed: bool,
            rebase_merge_allowed: bool,
            r#ref: Option<Ref>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Ref {
            ref_update_rule: Option<Rule>,
        }
        #[derive(Default, Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Rule {
            required_approving_review_count: Option<usize>,
            required_status_check_contexts: Option<Vec<String>>,
            requires_linear_history: bool,
        }
        let fields = "mergeCommitAllowed squashMergeAllowed rebaseMergeAllowed ref(qualifiedName: $text) { \
            refUpdateRule { requiredApprovingReviewCount requiredStatusCheckContexts requiresLinearHistory } }";
        let found: Repository = self.repository(fields, Some(&format!("refs/heads/{branch}")))?;
        let rule = found.r#ref.and_then(|it| it.ref_update_rule).unwrap_or_default();
        let methods = [
            (LandStrategy::Merge, found.merge_commit_allowed && !rule.requires_linear_history),
            (LandStrategy::Squash, found.squash_merge_allowed),
            (LandStrategy::Rebase, found.rebase_merge_allowed),
        ];
        let mut terms = Terms {
            approvals: rule.required_approving_review_count.unwrap_or(0),
            checks: rule.required_status_check_contexts.unwrap_or_default(),
            methods: methods.into_iter().filter(|it| it.1).map(|it| it.0).collect(),
            wants_update: None,
        };
        self.add_rulesets(branch, &mut terms)?;
        Ok(terms)
    }

    fn objection(&self, page: &Page, _: LandStrategy) -> Result<Option<Want>> {
        Ok(page.objection.clone())
    }

    fn merge(&self, page: &Page, method: LandStrategy, message: &Message) -> Result<Merging> {
        // It would let an administrator past its rules without a word.
        if let Some(want) = &page.objection {
            return Ok(Merging::Refused(want.clone()));
        }
        let outcome = if page.has_queue {
            let input = json!({ "pullRequestId": page.id, "expectedHeadOid": page.head });
            self.change("enqueuePullRequest", input).map(|()| Merging::Queued)
        } else {
            let path = format!("{}/pulls/{}/merge", self.address.path(), page.number);
            let request = json!({
                "sha": page.head, "merge_method": method,
                "commit_title": message.subject, "commit_message": message.body,
            });
            self.api.call("PUT", &path, Some(&request)).map(|_| Merging::Merged)
        };
        outcome.or_else(|error| match refusal(&error) {
            Some((_, said)) if said.contains("branch was modified") => {
                Ok(Merging::Refused(Want::Time))
            }
            Some((_, said)) => Ok(Merging::Refused(Want::Other { reason: said.into() })),
            None => Err(error),
        })
    }
}
