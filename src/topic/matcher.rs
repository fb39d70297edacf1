//! Finds the patterns that match a topic, at a cost that does not grow with those that do not.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use slab::Slab;

use super::{Level, Pattern};

const ROOT: usize = 0;

/// A trie of patterns, each of which stands for some keys.
#[derive(Debug)]
pub struct Matcher {
    nodes: Slab<Node>,
    /// The nodes that the levels so far lead to, and room for the next such set.
    reached: Vec<usize>,
    next: Vec<usize>,
}

#[derive(Debug, Default)]
struct Node {
    /// Of the patterns that end here.
    keys: BTreeSet<usize>,
    /// Whether `//` led here, so that any level leads here again.
    repeats: bool,
    // Boxed, since most nodes are leaves.
    edges: Option<Box<Edges>>,
    /// How many keys are here or below.
    population: usize,
}

#[derive(Debug, Default)]
struct Edges {
    exact: HashMap<Box<str>, usize>,
    prefixes: HashMap<Box<str>, usize>,
    /// How many prefixes have each length.
    prefix_lengths: BTreeMap<usize, usize>,
    one: Option<usize>,
    many: Option<usize>,
}

impl Edges {
    fn get(&self, level: &Level) -> Option<usize> {
        match level {
            Level::Exact(level) => self.exact.get(level).copied(),
            Level::Prefix(prefix) => self.prefixes.get(prefix).copied(),
            Level::One => self.one,
            Level::Many => self.many,
        }
    }

    fn add(&mut self, level: &Level, node: usize) {
        match level {
            Level::Exact(level) => _ = self.exact.insert(level.clone(), node),
            Level::Prefix(prefix) => {
                self.prefixes.insert(prefix.clone(), node);
                *self.prefix_lengths.entry(prefix.len()).or_default() += 1;
            }
            Level::One => self.one = Some(node),
            Level::Many => self.many = Some(node),
        }
    }

    fn remove(&mut self, level: &Level) {
        match level {
            Level::Exact(level) => _ = self.exact.remove(level),
            Level::Prefix(prefix) => {
                self.prefixes.remove(prefix);
                if let Some(count @ 2..) = self.prefix_lengths.remove(&prefix.len()) {
                    self.prefix_lengths.insert(prefix.len(), count - 1);
                }
            }
            Level::One => self.one = None,
            Level::Many => self.many = None,
        }
    }

    fn follow(&self, level: &str, reached: &mut Vec<usize>) {
        reached.extend(self.exact.get(level));
        reached.extend(self.one);
        for (&length, _) in self.prefix_lengths.range(..=level.len()) {
            reached.extend(level.get(..length).and_then(|it| self.prefixes.get(it)));
        }
    }
}

impl Default for Matcher {
    fn default() -> Self {
        Self {
            nodes: Slab::from_iter([(ROOT, Node::default())]),
            reached: Vec::new(),
            next: Vec::new(),
        }
    }
}

impl Matcher {
    /// Adds a key that it does not have.
    pub fn insert(&mut self, pattern: &Pattern, key: usize) {
        let mut at = ROOT;
        for level in pattern.levels() {
            let vacant = self.nodes.vacant_key();
            let edges = self.nodes[at].edges.get_or_insert_default();
            at = edges.get(level).unwrap_or(vacant);
            if at == vacant {
                edges.add(level, vacant);
                self.nodes.insert(Node {
                    repeats: *level == Level::Many,
                    ..Node::default()
                });
            }
            self.nodes[at].population += 1;
        }
        self.nodes[at].keys.insert(key);
    }

    /// Undoes an insertion.
    pub fn remove(&mut self, pattern: &Pattern, key: usize) {
        let mut at = ROOT;
        let mut unused = Vec::new();
        for level in pattern.levels() {
            let parent = at;
            let Some(child) = self.edges(parent).and_then(|edges| edges.get(level)) else {
                return;
            };
            at = child;
            self.nodes[at].population -= 1;
            if self.nodes[at].population == 0 {
                unused.push(at);
                if let Some(edges) = &mut self.nodes[parent].edges {
                    edges.remove(level);
                }
            }
        }
        self.nodes[at].keys.remove(&key);
        for node in unused {
            self.nodes.remove(node);
        }
    }

    /// Whether it has no keys.
    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.nodes.len() == 1
    }

    fn edges(&self, node: usize) -> Option<&Edges> {
        self.nodes[node].edges.as_deref()
    }

    /// Appends the key of each pattern that matches a name, once.
    pub fn find(&mut self, name: &str, keys: &mut Vec<usize>) {
        self.next.push(ROOT);
        self.advance();
        for level in name.split('/') {
            for &at in &self.reached {
                let node = &self.nodes[at];
                if node.repeats {
                    self.next.push(at);
                }
                if let Some(edges) = &node.edges {
                    edges.follow(level, &mut self.next);
                }
            }
            self.advance();
        }
        for &at in &self.reached {
            keys.extend(&self.nodes[at].keys);
        }
    }

    /// Makes `next` the present set, with the nodes that a `//` of no levels leads to.
    fn advance(&mut self) {
        for at in 0..self.next.len() {
            let many = self.edges(self.next[at]).and_then(|edges| edges.many);
            self.next.extend(many);
        }
        self.next.sort_unstable();
        self.next.dedup();
        std::mem::swap(&mut self.reached, &mut self.next);
        self.next.clear();
    }
}
