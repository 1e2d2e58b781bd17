// What GitHub does with pull requests, as far as its documentation says, on a real repository.
import { spawnSync } from "node:child_process";

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

const WRITERS = ["lead", "mate", "reviewer"];

export function repository(folder) {
  const run = (...words) => spawnSync("git", ["-C", folder, ...words], { encoding: "utf8" });
  const git = (...words) => {
    const { status, stdout } = run(...words);
    return status === 0 ? stdout.trim() : null;
  };
  const tip = (branch) => git("rev-parse", "--verify", `refs/heads/${branch}`);
  const [pulls, nodes, statuses] = [[], new Map(), []];
  const rules = { approvals: 0, checks: [], methods: ["merge", "squash", "rebase"], strict: false, queue: false };
  let beforeMerge = null;

  const node = (kind, fields) => {
    const made = Object.assign(fields, { __typename: kind, id: `${kind}_${nodes.size}` });
    nodes.set(made.id, made);
    return made;
  };
  const user = (login) => ({ __typename: "User", login });
  const now = () => new Date().toISOString().replace(/\.\d+/, "");
  const list = (items) => ({ first, last, after }) => {
    if (!((first ?? last) <= 100)) throw new Error("a list needs `first` or `last`, of at most 100");
    const [all, from] = [items(), Number(after ?? 0)];
    const to = from + (first ?? last);
    return { nodes: all.slice(from, to), pageInfo: { hasNextPage: to < all.length, endCursor: `${to}` } };
  };
  const contexts = (oid) => [...new Map(statuses.filter((it) => it.oid === oid).map((it) => [it.context ?? it.name, it])).values()];
  const commit = (oid) => oid && { oid, status: { context: ({ name }) => contexts(oid).find((it) => it.context === name) } };
  const offered = (line) => {
    const [oid, email, ...parents] = line.split(" ");
    return { commit: { oid, parents: { totalCount: parents.length }, author: { user: user(email.split("@")[0]) } } };
  };
  const pull = (number) => {
    if (!pulls[number - 1]) throw new Refusal(404, `Could not resolve to a PullRequest with the number of ${number}.`);
    return pulls[number - 1];
  };

  function open({ headRefName, baseRefName, title, body }, login) {
    if (pulls.some((it) => it.state === "OPEN" && it.headRefName === headRefName)) {
      throw new Refusal(422, `A pull request already exists for ${headRefName}.`);
    }
    const [number, all] = [pulls.length + 1, { reviews: [], threads: [], comments: [] }];
    const head = () => (it.state === "OPEN" ? (it.last = tip(headRefName)) : it.last);
    const isGuarded = () => it.baseRefName === "main";
    const rollup = node("StatusCheckRollup", { commit: () => commit(head()), contexts: list(() => contexts(head())) });
    const it = node("PullRequest", {
      number, title, body, headRefName, baseRefName, all,
      state: "OPEN", isDraft: false, isCrossRepository: false, author: user(login),
      url: `https://github.com/team/project/pull/${number}`,
      headRefOid: head,
      commits: list(() => (git("log", "--reverse", "--format=%H %ae %P", `${it.baseRefName}..${head()}`) || "").split("\n").filter(Boolean).map(offered)),
      reviews: list(() => all.reviews),
      reviewThreads: list(() => all.threads),
      comments: list(() => all.comments),
      statusCheckRollup: () => (contexts(head()).length ? rollup : null),
      isMergeQueueEnabled: () => rules.queue && isGuarded(),
      reviewDecision() {
        const words = all.reviews.filter((r) => r.authorCanPushToRepository && r.state !== "COMMENTED");
        const last = [...new Map(words.map((r) => [r.author.login, r.state])).values()];
        if (!isGuarded() || !rules.approvals) return null;
        if (last.includes("CHANGES_REQUESTED")) return "CHANGES_REQUESTED";
        return last.filter((state) => state === "APPROVED").length < rules.approvals ? "REVIEW_REQUIRED" : "APPROVED";
      },
      mergeStateStatus() {
        // It is worked out in the background, once somebody has asked.
        const [key, known] = [`${tip(it.baseRefName)} ${head()}`, it.known];
        it.known = key;
        if (it.state !== "OPEN" || known !== key) return "UNKNOWN";
        if (git("merge-tree", "--write-tree", it.baseRefName, head()) === null) return "DIRTY";
        if (!isGuarded()) return "CLEAN";
        if (rules.strict && git("merge-base", "--is-ancestor", "main", head()) === null) return "BEHIND";
        const isGreen = (name) => contexts(head()).some((c) => (c.context ?? c.name) === name && (c.state ?? c.conclusion) === "SUCCESS");
        return rules.checks.every(isGreen) && (it.reviewDecision() ?? "APPROVED") === "APPROVED" ? "CLEAN" : "BLOCKED";
      },
    });
    pulls.push(it);
    return it;
  }

  // As for an administrator, no rule of the branch is in its way.
  function merge(it, method, message) {
    const [base, head] = [tip(it.baseRefName), it.headRefOid()];
    const tree = git("merge-tree", "--write-tree", base, head);
    if (it.state !== "OPEN" || tree === null) throw new Refusal(405, "Pull Request is not mergeable");
    if (!rules.methods.includes(method)) throw new Refusal(405, "That merge method is not allowed on this repository.");
    let made = git("commit-tree", tree, "-m", message, "-p", base, ...(method === "merge" ? ["-p", head] : []));
    if (method === "rebase") {
      const place = `${folder}/../rebasing`;
      git("worktree", "add", "--detach", place, head);
      made = git("-C", place, "rebase", "--force-rebase", base) === null ? null : git("-C", place, "rev-parse", "HEAD");
      git("worktree", "remove", "--force", place);
      if (!made) throw new Refusal(405, "This branch can't be rebased");
    }
    git("update-ref", `refs/heads/${it.baseRefName}`, made, base);
    Object.assign(it, { state: "MERGED", mergeCommit: commit(made), mergeQueueEntry: null });
    return made;
  }

  function review({ number, by, verdict, text, lines = [] }) {
    const it = pull(number);
    const state = { approve: "APPROVED", reject: "CHANGES_REQUESTED", comment: "COMMENTED" }[verdict];
    const [author, at] = [user(by), commit(it.headRefOid())];
    const made = node("PullRequestReview", { state, body: text, author, commit: at, submittedAt: now(), authorCanPushToRepository: WRITERS.includes(by) });
    it.all.reviews.push(made);
    for (const [path, originalLine, body] of lines) {
      let thread = it.all.threads.find((t) => t.path === path && t.originalLine === originalLine);
      if (!thread) {
        const remarks = [];
        thread = node("PullRequestReviewThread", { path, originalLine, remarks, diffSide: "RIGHT", isResolved: false, comments: list(() => remarks) });
        it.all.threads.push(thread);
      }
      thread.remarks.push(node("PullRequestReviewComment", { body, author, originalCommit: at, pullRequestReview: made }));
    }
  }

  const graph = {
    node: ({ id }) => nodes.get(id),
    repository: ({ owner, name }) => {
      if (`${owner}/${name}` !== "team/project") throw new Refusal(404, `Could not resolve to a Repository with the name '${owner}/${name}'.`);
      return {
        id: "Repository_0",
        mergeCommitAllowed: rules.methods.includes("merge"),
        squashMergeAllowed: rules.methods.includes("squash"),
        rebaseMergeAllowed: rules.methods.includes("rebase"),
        ref: () => ({ refUpdateRule: { requiredApprovingReviewCount: rules.approvals, requiredStatusCheckContexts: rules.checks.slice(0, 1), requiresLinearHistory: false } }),
        pullRequest: ({ number }) => pull(number),
        pullRequests: (asked) => list(() => pulls.filter((it) => asked.states.includes(it.state) && it.headRefName === asked.headRefName))(asked),
      };
    },
    createPullRequest: ({ input }, login) => ({ pullRequest: open(input, login) }),
    updatePullRequest: ({ input: { pullRequestId, ...fields } }) => Object.assign(nodes.get(pullRequestId), fields) && {},
    addComment: ({ input }) => nodes.get(input.subjectId).all.comments.push({ body: input.body, createdAt: now() }) && {},
    enqueuePullRequest({ input }) {
      const it = nodes.get(input.pullRequestId);
      if (it.mergeStateStatus() !== "CLEAN" || input.expectedHeadOid !== it.headRefOid()) throw new Refusal(422, "Pull request is not ready");
      it.mergeQueueEntry = { headCommit: commit(git("commit-tree", "main^{tree}", "-m", `Group of ${it.number}`)) };
      return {};
    },
  };

  const rest = {
    "POST /repos/{owner}/{repo}/statuses/{sha}"(oid, { context, state, description }) {
      if ([...description].length > 140) throw new Error("a description has at most 140 characters");
      statuses.push({ __typename: "StatusContext", oid, context, description, state: state.toUpperCase() });
      const times = { created_at: now(), updated_at: now() };
      return [201, { url: "", avatar_url: null, id: statuses.length, node_id: "", state, description, target_url: null, context, creator: null, ...times }];
    },
    "PUT /repos/{owner}/{repo}/pulls/{pull_number}/merge"(number, { sha, merge_method, commit_title, commit_message }) {
      if (beforeMerge) run(...beforeMerge);
      beforeMerge = null;
      if (sha !== pull(number).headRefOid()) throw new Refusal(409, "Head branch was modified. Review and try the merge again.");
      if (rules.queue) throw new Refusal(405, "Changes must be made through the merge queue");
      return [200, { sha: merge(pull(number), merge_method, `${commit_title}\n\n${commit_message}`), merged: true, message: "Pull Request successfully merged" }];
    },
    // Its first check is a classic rule's, and the others are a ruleset's.
    "GET /repos/{owner}/{repo}/rules/branches/{branch}"() {
      const parameters = { strict_required_status_checks_policy: false, required_status_checks: rules.checks.slice(1).map((context) => ({ context })) };
      return [200, [{ type: "required_status_checks", parameters }, { type: "deletion" }]];
    },
  };

  const web = {
    protect: (changes) => void Object.assign(rules, changes),
    before_merge: (words) => void (beforeMerge = words),
    review,
    resolve: ({ number, by }) => pull(number).all.threads.forEach((it) => Object.assign(it, { isResolved: true, resolvedBy: user(by) })),
    ci({ commit: oid, name, state }) {
      const conclusion = { success: "SUCCESS", failure: "FAILURE" }[state];
      const url = `https://ci.example.com/${name}`;
      statuses.push({ __typename: "CheckRun", oid, name, conclusion, detailsUrl: url, permalink: url, startedAt: now(), checkSuite: {} });
    },
    merge: ({ number, method }) => void merge(pull(number), method, `Merge pull request ${number}`),
    edit({ number, state, base, ...fields }) {
      pull(number).headRefOid();
      Object.assign(pull(number), fields, base && { baseRefName: base }, state && { state: state.toUpperCase(), mergeQueueEntry: null });
    },
    pages: () => pulls.map((it) => {
      const gate = (oid) => contexts(oid).find((c) => c.context === "workit/gate")?.state.toLowerCase() ?? "none";
      return {
        state: it.state.toLowerCase(), base: it.baseRefName, head: it.headRefOid(), title: it.title, body: it.body,
        gate: gate(it.mergeQueueEntry?.headCommit.oid ?? it.headRefOid()), comments: it.all.comments.map((c) => c.body),
      };
    }),
  };
  return { graph, rest, web };
}
