use super::*;

/// Matches on the text itself, sharing no code with the parser or the trie.
fn naive(pattern: &str, name: &str) -> bool {
    fn rest(parts: &[&str], levels: &[&str]) -> bool {
        match (parts, levels) {
            ([], _) => levels.is_empty(),
            ([">"], _) => !levels.is_empty(),
            ([".", parts @ ..], _) => rest(parts, levels),
            (["", parts @ ..], _) => (0..=levels.len()).any(|skip| rest(parts, &levels[skip..])),
            (_, []) => false,
            ([part, parts @ ..], [level, levels @ ..]) => {
                let prefix = part.strip_suffix('*');
                prefix.map_or(part == level, |it| level.starts_with(it)) && rest(parts, levels)
            }
        }
    }
    let parts: Vec<_> = pattern.split('/').collect();
    rest(&parts, &name.split('/').collect::<Vec<_>>())
}

const LEVELS: [&str; 5] = ["a", "ab", "b", "é", "éa"];

fn path(random: &mut fastrand::Rng, parts: &[&str], most: usize) -> String {
    let levels = (0..random.usize(1..=most)).map(|_| *random.choice(parts).unwrap());
    levels.collect::<Vec<_>>().join("/")
}

fn pattern(random: &mut fastrand::Rng, most: usize) -> (String, Pattern) {
    let parts = [
        "a", "ab", "b", "é", "*", "a*", "ab*", "é*", "", "", ".", ">",
    ];
    loop {
        let text = path(random, &parts, most);
        if let Ok(pattern) = Pattern::parse(&text) {
            return (text, pattern);
        }
    }
}

#[test]
fn the_trie_agrees_with_a_naive_matcher_as_patterns_come_and_go() {
    let mut matched = 0;
    for seed in 0..40 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let (mut matcher, mut present) = (Matcher::default(), Vec::new());
        for key in 0..150 {
            let (text, pattern) = pattern(random, 6);
            matcher.insert(&pattern, key);
            present.push((key, text, pattern));
            if random.u8(..3) == 0 {
                let (key, _, pattern) = present.remove(random.usize(..present.len()));
                matcher.remove(&pattern, key);
            }
            let (name, mut found) = (path(random, &LEVELS, 5), Vec::new());
            matcher.find(&name, &mut found);
            found.sort_unstable();
            let expected = present.iter().filter(|(_, text, _)| naive(text, &name));
            let expected: Vec<_> = expected.map(|(key, ..)| *key).collect();
            assert_eq!(found, expected, "seed {seed}, {name}");
            matched += found.len();
        }
        for (key, _, pattern) in present {
            matcher.remove(&pattern, key);
        }
        assert!(matcher.is_empty());
    }
    assert!(matched > 5000, "{matched}");
}

#[test]
fn patterns_overlap_exactly_when_a_name_matches_both() {
    let mut names: Vec<String> = LEVELS[..4].iter().map(|it| it.to_string()).collect();
    for at in 0..4 + 16 + 64 {
        let parent = names[at].clone();
        names.extend(LEVELS[..4].iter().map(|level| format!("{parent}/{level}")));
    }
    let random = &mut fastrand::Rng::with_seed(1);
    for _ in 0..600 {
        let ((a_text, a), (b_text, b)) = (pattern(random, 3), pattern(random, 3));
        let both = |name: &String| naive(&a_text, name) && naive(&b_text, name);
        assert_eq!(a.overlaps(&b), names.iter().any(both), "{a_text} {b_text}");
        let name = random.choice(&names).unwrap();
        assert_eq!(a.matches(name), naive(&a_text, name), "{a_text} {name}");
    }
}

#[test]
fn both_styles_mean_what_their_vendors_say() {
    for (pattern, yes, no) in [
        ("a/>", "a/b/c", "a"),
        ("a/*", "a/b", "a/b/c"),
        ("red*", "red", "re"),
        ("a//.", "a", "ab"),
        ("a//*", "a/b/c", "a"),
        ("a//b", "a/b", "a/b/c"),
        ("//a", "x/y/a", "a/x"),
        ("a/./b", "a/b", "a/x/b"),
        ("a>/b.c", "a>/b.c", "A>/b.c"),
    ] {
        let parsed = Pattern::parse(pattern).unwrap();
        assert!(parsed.matches(yes) && !parsed.matches(no), "{pattern}");
        assert_eq!(
            parsed.has_wildcards(),
            !pattern.contains("b") || pattern == "a//b"
        );
    }
}

#[test]
fn many_descents_do_not_multiply_the_work() {
    let mut matcher = Matcher::default();
    matcher.insert(&Pattern::parse(&("a//".repeat(60) + "b")).unwrap(), 7);
    let mut found = Vec::new();
    matcher.find(&("a/".repeat(127) + "c"), &mut found);
    matcher.find(&("a/".repeat(127) + "b"), &mut found);
    assert_eq!(found, [7]);
}

#[test]
fn mistakes_are_named() {
    let (long, deep) = ("a".repeat(1025), "a/".repeat(128) + "a");
    for (text, cause) in [
        ("", "1 to 1024 bytes"),
        (&long, "1 to 1024 bytes"),
        (&deep, "128 levels"),
        ("a\n", "control"),
        ("a///b", "three slashes"),
        ("a//", "ends with a slash"),
        ("/a", "empty level"),
        ("a/>/b", "last level"),
        ("a*b", "end a level"),
        (".", "no level"),
    ] {
        let error = Pattern::parse(text).unwrap_err();
        assert!(error.message().contains(cause), "{error}");
        assert!(check_name(text).is_err(), "{text}");
    }
    for name in ["a/*", "a*", "a/>", "a//b", "a//."] {
        assert!(check_name(name).unwrap_err().message().contains("wildcard"));
    }
}
