//! Topic patterns, one on each line: the trie finds the ones that match when each is asked.
#![no_main]

use ferrymq::internals::{Matcher, Pattern, check_name};

fn seeds() -> Vec<Vec<u8>> {
    ferrymq_fuzz::texts(&[
        "prices/eu/fx\nprices/*\nprices/e*/>\nprices//.\n//fx\nprices/eu",
        "a/b/c\na//c\n*/*/*\n>\na/./b//\nab*/b\na",
    ])
}

fn check(data: &[u8]) -> Option<()> {
    let lines = str::from_utf8(data).ok()?.lines().take(12);
    let patterns = Vec::from_iter(lines.clone().filter_map(|it| Pattern::parse(it).ok()));
    let mut matcher = Matcher::default();
    for (key, pattern) in patterns.iter().enumerate() {
        matcher.insert(pattern, key);
    }
    let names = lines.filter(|name| check_name(name).is_ok());
    for name in names.clone() {
        assert_eq!(Pattern::parse(name).unwrap().only_topic().unwrap(), name);
        let mut found = Vec::new();
        matcher.find(name, &mut found);
        found.sort_unstable();
        let matching = (0..patterns.len()).filter(|key| patterns[*key].matches(name));
        assert_eq!(found, Vec::from_iter(matching));
        for pair in found.windows(2) {
            let (one, other) = (&patterns[pair[0]], &patterns[pair[1]]);
            assert!(one.overlaps(other) && other.overlaps(one));
        }
    }
    for (key, pattern) in patterns.iter().enumerate() {
        matcher.remove(pattern, key);
    }
    let mut found = Vec::new();
    names.for_each(|name| matcher.find(name, &mut found));
    assert!(found.is_empty());
    Some(())
}

ferrymq_fuzz::target!(seeds, check);
