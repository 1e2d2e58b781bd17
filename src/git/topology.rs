//! The union of some commits' histories, from one `git rev-list --parents --stdin`.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use serde::{Deserialize, Serialize};

use super::{ByteSlice, Error, Oid, OidMap, Result, Runner, View, isolate_failures, parse_oid};

/// How many ancestors one pass over the graph answers for. It bounds memory at 64 bytes a commit.
const WORDS: usize = 8;

/// A commit's position in a [`Topology`].
pub type Node = usize;

/// A graph of commits with dense numbers.
#[derive(Default)]
pub struct Topology {
    ids: Vec<Oid>,
    nodes: OidMap<Node>,
    /// Each node's range of `edges`.
    spans: Vec<(u32, u32)>,
    edges: Vec<u32>,
    /// Tips whose history git could not walk, and why.
    broken: OidMap<String>,
    order: std::sync::OnceLock<(Vec<Node>, bool)>,
}

/// A [`Topology`] as a cache keeps it.
#[derive(Serialize, Deserialize)]
pub struct Packed {
    #[serde(with = "serde_bytes")]
    ids: Vec<u8>,
    spans: Vec<(u32, u32)>,
    edges: Vec<u32>,
}

/// Which of some sets of tips reach each node.
pub struct Ancestors {
    sets: usize,
    words: Vec<Vec<u64>>,
}

impl Ancestors {
    pub fn has(&self, set: usize, node: Node) -> bool {
        self.words[set / 64][node] >> (set % 64) & 1 == 1
    }

    pub fn all_have(&self, node: Node) -> bool {
        self.words.iter().map(|word| word[node].count_ones() as usize).sum::<usize>() == self.sets
    }
}

impl Topology {
    /// `tips` must be commits that exist. One whose history is damaged costs the others nothing.
    pub fn walk(git: &Runner, tips: impl IntoIterator<Item = Oid>) -> Result<Self> {
        let mut topology = Self::default();
        topology.extend(git, tips)?;
        Ok(topology)
    }

    /// Adds the histories of more tips, and walks none that it has.
    pub fn extend(&mut self, git: &Runner, tips: impl IntoIterator<Item = Oid>) -> Result<()> {
        let new: BTreeSet<_> =
            tips.into_iter().filter(|tip| !self.nodes.contains_key(tip)).collect();
        if new.is_empty() {
            return Ok(());
        }
        let mut is_tip = vec![true; self.len()];
        self.edges.iter().for_each(|&parent| is_tip[parent as Node] = false);
        let known = self.ids.iter().zip(is_tip).filter(|&(_, is_tip)| is_tip);
        let known: String = known.map(|(tip, _)| format!("^{tip}\n")).collect();
        let new = Vec::from_iter(new);
        let broken = isolate_failures(&new, &mut |tips| {
            // The input is a language of its own, so it gets nothing but full ids.
            let input: String = tips.iter().map(|tip| format!("{tip}\n")).collect();
            // Into a pipe, git otherwise flushes after every commit.
            let git = git.clone().variable("GIT_FLUSH", "0");
            // A known tip may have been pruned since.
            let command = git.command(["rev-list", "--parents", "--ignore-missing", "--stdin"]);
            let output = command.input(input + &known).output()?;
            match output.code {
                0 => self.add(tips[0].kind(), &output.stdout).map(Ok),
                _ => Ok(Err(output.error().to_string())),
            }
        })?;
        self.broken.extend(broken.into_iter().map(|(tip, reason)| (*tip, reason)));
        self.order.take();
        Ok(())
    }

    /// The part that `tips` reach. Its numbers follow from them alone.
    pub fn reached_from(&self, tips: &[Oid]) -> Self {
        let mut part = Self { broken: self.broken.clone(), ..Self::default() };
        part.nodes.reserve(self.len());
        for &tip in tips.iter().filter(|&tip| self.nodes.contains_key(tip)) {
            part.intern(tip);
        }
        let mut node = 0;
        while let Some(id) = part.ids.get(node) {
            let parents = self.parents(self.nodes[id]).map(|parent| self.id(parent));
            part.set_parents(node, parents);
            node += 1;
        }
        part
    }

    pub fn pack(&self) -> Packed {
        let ids = self.ids.iter().flat_map(|id| id.as_bytes()).copied().collect();
        Packed { ids, spans: self.spans.clone(), edges: self.edges.clone() }
    }

    /// `None` if the parts do not fit together.
    pub fn unpack(hash: gix::hash::Kind, Packed { ids, spans, edges }: Packed) -> Option<Self> {
        let ids = ids.chunks(hash.len_in_bytes()).map(|id| Oid::try_from(id).ok());
        let ids: Vec<_> = ids.collect::<Option<_>>()?;
        let nodes: OidMap<_> = ids.iter().copied().zip(0..).collect();
        let is_sound = (nodes.len(), spans.len()) == (ids.len(), ids.len())
            && spans.iter().all(|&(start, end)| start <= end && end as usize <= edges.len())
            && edges.iter().all(|&parent| (parent as Node) < ids.len());
        is_sound.then(|| Self { ids, nodes, spans, edges, ..Self::default() })
    }

    /// One commit's history, for a caller that already knows most parents.
    pub fn from_parents(
        tip: Oid,
        mut parents_of: impl FnMut(Oid) -> Result<Vec<Oid>>,
    ) -> Result<Self> {
        let mut topology = Self::default();
        let mut node = topology.intern(tip);
        while let Some(&id) = topology.ids.get(node) {
            topology.set_parents(node, parents_of(id)?);
            node += 1;
        }
        Ok(topology)
    }

    fn set_parents(&mut self, node: Node, parents: impl IntoIterator<Item = Oid>) {
        let start = self.edges.len() as u32;
        for parent in parents {
            let parent = self.intern(parent);
            self.edges.push(parent as u32);
        }
        self.spans[node] = (start, self.edges.len() as u32);
    }

    pub(crate) fn add(&mut self, hash: gix::hash::Kind, listing: &[u8]) -> Result<()> {
        for line in listing.lines() {
            let mut ids = line.split(|&byte| byte == b' ').map(|hex| {
                parse_oid(hash, hex)
                    .ok_or_else(|| Error::unreadable("the output of git rev-list", line.as_bstr()))
            });
            let Some(commit) = ids.next() else { continue };
            let node = self.intern(commit?);
            self.set_parents(node, ids.collect::<Result<Vec<_>>>()?);
        }
        Ok(())
    }

    fn intern(&mut self, id: Oid) -> Node {
        *self.nodes.entry(id).or_insert_with(|| {
            self.ids.push(id);
            self.spans.push((0, 0));
            self.ids.len() - 1
        })
    }

    pub fn len(&self) -> usize {
        self.ids.len()
    }

    pub fn id(&self, node: Node) -> Oid {
        self.ids[node]
    }

    pub fn node(&self, id: Oid) -> Result<Node> {
        match self.broken.get(&id) {
            Some(reason) => Err(Error::unreadable(format!("the history of {id}"), reason)),
            None => self.nodes.get(&id).copied().ok_or(Error::Missing(id)),
        }
    }

    pub fn parents(&self, node: Node) -> impl ExactSizeIterator<Item = Node> + DoubleEndedIterator {
        let (start, end) = self.spans[node];
        self.edges[start as usize..end as usize].iter().map(|&parent| parent as Node)
    }

    /// Marks `tips` and all that they reach.
    pub fn ancestors(&self, tips: impl IntoIterator<Item = Node>) -> Vec<bool> {
        let mut reached = vec![false; self.len()];
        let mut pending: Vec<_> = tips.into_iter().collect();
        while let Some(mut node) = pending.pop() {
            while !std::mem::replace(&mut reached[node], true) {
                let mut parents = self.parents(node);
                node = parents.next().unwrap_or(node);
                parents.for_each(|other| pending.push(other));
            }
        }
        reached
    }

    /// What `tip` reaches, itself included, that is not marked in `excluded`. The cost follows the
    /// answer, so `excluded` must hold the ancestors of all that it holds.
    pub fn only_in(&self, tip: Node, excluded: &[bool]) -> BTreeSet<Node> {
        let (mut reached, mut pending) = (BTreeSet::new(), vec![tip]);
        while let Some(node) = pending.pop() {
            if !excluded[node] && reached.insert(node) {
                pending.extend(self.parents(node));
            }
        }
        reached
    }

    /// One of `nodes` that is the parent of none of the others.
    pub fn newest_of(&self, nodes: impl Iterator<Item = Node> + Clone) -> Option<Node> {
        let parents: BTreeSet<_> = nodes.clone().flat_map(|node| self.parents(node)).collect();
        nodes.filter(|node| !parents.contains(node)).min_by_key(|&node| self.id(node))
    }

    /// As [`Self::ancestors`] for many sets of tips. Each set is one bit, handed up from children
    /// to parents, so a pass over the graph serves 64 of them.
    pub fn ancestors_of_each(&self, sets: &[Vec<Node>]) -> Ancestors {
        let (order, has_cycle) = self.parents_first();
        let pass = |sets: &[Vec<Node>]| {
            let mut bits = vec![0_u64; self.len()];
            for (bit, set) in sets.iter().enumerate() {
                set.iter().for_each(|&node| bits[node] |= 1 << bit);
            }
            let mut grew = true;
            while std::mem::take(&mut grew) {
                for &node in order.iter().rev() {
                    for parent in self.parents(node) {
                        grew |= *has_cycle && bits[node] & !bits[parent] != 0;
                        bits[parent] |= bits[node];
                    }
                }
            }
            bits
        };
        Ancestors { sets: sets.len(), words: sets.chunks(64).map(pass).collect() }
    }

    /// Marks `root` and all that reach it.
    pub fn descendants(&self, root: Node) -> Vec<bool> {
        let mut reaches = vec![false; self.len()];
        for &node in &self.parents_first().0 {
            reaches[node] = node == root || self.parents(node).any(|parent| reaches[parent]);
        }
        reaches
    }

    /// How many commits `tip` reaches that `other` does not, and the reverse.
    pub fn ahead_behind(&self, tip: Node, other: Node) -> (u64, u64) {
        let sides = self.ancestors([tip]).into_iter().zip(self.ancestors([other]));
        sides.fold((0, 0), |(ahead, behind), (a, b)| {
            (ahead + u64::from(a && !b), behind + u64::from(b && !a))
        })
    }

    /// Every node, parents first, and whether replacements made a cycle that spoils that order.
    /// Git's own order is by date, and not topological.
    pub fn parents_first(&self) -> &(Vec<Node>, bool) {
        self.order.get_or_init(|| self.sort())
    }

    fn sort(&self) -> (Vec<Node>, bool) {
        let (mut entered, mut left) = (vec![false; self.len()], vec![false; self.len()]);
        let (mut order, mut has_cycle) = (Vec::with_capacity(self.len()), false);
        let mut pending: Vec<_> = (0..self.len()).map(|node| (node, false)).collect();
        while let Some((node, is_leaving)) = pending.pop() {
            if is_leaving {
                left[node] = true;
                order.push(node);
            } else if !std::mem::replace(&mut entered[node], true) {
                has_cycle |= self.parents(node).any(|parent| entered[parent] && !left[parent]);
                pending.push((node, true));
                pending.extend(
                    self.parents(node)
                        .filter(|&parent| !entered[parent])
                        .map(|parent| (parent, false)),
                );
            }
        }
        (order, has_cycle)
    }

    /// For each `(ancestors, descendant)`, whether the descendant is or reaches any of the set
    /// `sets[ancestors]`. Each set is one bit, handed down from parents to children.
    pub fn reaches(&self, sets: &[Vec<Node>], questions: &[(usize, Node)]) -> Vec<bool> {
        let (order, has_cycle) = self.parents_first();
        let mut answers = vec![false; questions.len()];
        let mut bits = vec![[0_u64; WORDS]; self.len()];
        for (pass, sets) in sets.chunks(WORDS * 64).enumerate() {
            bits.fill([0; WORDS]);
            for (bit, set) in sets.iter().enumerate() {
                set.iter().for_each(|&node| bits[node][bit / 64] |= 1 << (bit % 64));
            }
            loop {
                let mut grew = false;
                for &node in order {
                    let mut inherited = bits[node];
                    for parent in self.parents(node) {
                        inherited
                            .iter_mut()
                            .zip(&bits[parent])
                            .for_each(|(word, from)| *word |= from);
                    }
                    grew |= *has_cycle && inherited != bits[node];
                    bits[node] = inherited;
                }
                if !grew {
                    break;
                }
            }
            for (answer, &(set, node)) in answers.iter_mut().zip(questions) {
                if set / (WORDS * 64) == pass {
                    *answer = bits[node][set / 64 % WORDS] >> (set % 64) & 1 == 1;
                }
            }
        }
        answers
    }

    /// What `git merge-base <main> <others>...` prints: the base of `main` and a merge of the others.
    pub fn merge_base(&self, view: View, main: Node, others: &[Node]) -> Result<Option<Node>> {
        let (in_main, in_others) = (self.ancestors([main]), self.ancestors(others.iter().copied()));
        let common: Vec<_> =
            (0..self.len()).filter(|&node| in_main[node] && in_others[node]).collect();
        let mut is_best = vec![true; self.len()];
        common
            .iter()
            .flat_map(|&node| self.parents(node))
            .for_each(|parent| is_best[parent] = false);
        let bases: Vec<_> = common.into_iter().filter(|&node| is_best[node]).collect();
        if bases.len() < 2 {
            return Ok(bases.first().copied());
        }
        // After criss-cross merges there are several. Git takes the newest, and of equals the
        // first that its walk by date meets from both sides.
        let time = |node| view.commit(self.id(node)).map(|commit| commit.time());
        let mut sides = vec![0_u8; self.len()];
        let (mut queue, mut arrivals, mut met) = (BinaryHeap::new(), 0, Vec::new());
        let mut arriving: Vec<_> =
            [(main, 1)].into_iter().chain(others.iter().map(|&other| (other, 2))).collect();
        while met.len() < bases.len() {
            for (node, side) in arriving.drain(..) {
                if sides[node] & side != side {
                    sides[node] |= side;
                    arrivals += 1;
                    queue.push((time(node)?, Reverse(arrivals), node));
                }
            }
            let Some((time, _, node)) = queue.pop() else { break };
            if sides[node] != 3 {
                arriving.extend(self.parents(node).map(|parent| (parent, sides[node])));
            } else if bases.contains(&node) && !met.contains(&(time, node)) {
                met.push((time, node));
            }
        }
        Ok(met.into_iter().min_by_key(|&(time, _)| Reverse(time)).map(|(_, node)| node))
    }
}
