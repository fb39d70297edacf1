//! Random selectors against a naive evaluator that follows the specification's own definitions.

use ferrymq::amqp::Value;
use ferrymq::{ErrorKind, Message, Selector};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

const NAMES: &[&str] = &["a", "b", "A"];
const STRINGS: &[&str] = &["", "x", "xy", "it's", "é", "1", "x%", "yx", "z", "zz"];

#[derive(Clone, Debug)]
enum Expr {
    Name(usize),
    Literal(Value),
    Prefix(&'static str, Box<Expr>),
    Infix(Box<Expr>, &'static str, Box<Expr>),
    Between(bool, Box<[Expr; 3]>),
    In(bool, usize, Vec<&'static str>),
    Like(bool, usize, String),
    IsNull(bool, usize),
}
use Expr::*;

fn infix(left: &Expr, operator: &'static str, right: &Expr) -> Expr {
    Infix(left.clone().into(), operator, right.clone().into())
}

fn text(value: &str) -> Value {
    Value::String(value.into())
}

fn quoted(value: &str) -> String {
    format!("'{}'", value.replace('\'', "''"))
}

impl Expr {
    fn binding(&self) -> u8 {
        match self {
            Infix(_, "OR", _) => 1,
            Infix(_, "and", _) => 2,
            Prefix("Not", _) => 3,
            Infix(_, "+" | "-", _) => 5,
            Infix(_, "*" | "/", _) => 6,
            Prefix(..) | Name(_) | Literal(_) => 7,
            _ => 4,
        }
    }

    /// With only the parentheses that it needs in a place that binds this tightly.
    fn written(&self, place: u8) -> String {
        let own = self.binding();
        let not = |negated: &bool| if *negated { "NOT " } else { "" };
        let written = match self {
            Name(name) => NAMES[*name].to_owned(),
            Literal(Value::Bool(v)) => v.to_string(),
            Literal(Value::Long(v)) => v.to_string(),
            Literal(Value::Float(v)) => format!("{v:?}f"),
            Literal(Value::Double(v)) => format!("{v:?}"),
            Literal(Value::String(v)) => quoted(v),
            Literal(other) => panic!("{other:?} has no literal"),
            Prefix(operator, inner) => format!("{operator} {}", inner.written(own)),
            Infix(left, operator, right) => {
                let left = left.written(if own == 4 { 5 } else { own });
                format!("{left} {operator} {}", right.written(own + 1))
            }
            Between(negated, parts) => {
                let [value, low, high] = parts.each_ref().map(|part| part.written(5));
                format!("{value} {}BETWEEN {low} AND {high}", not(negated))
            }
            In(negated, name, members) => {
                let members: Vec<_> = members.iter().map(|member| quoted(member)).collect();
                format!(
                    "{} {}IN ({})",
                    NAMES[*name],
                    not(negated),
                    members.join(",")
                )
            }
            Like(negated, name, pattern) => {
                format!(
                    "{} {}LIKE '{pattern}' ESCAPE '!'",
                    NAMES[*name],
                    not(negated)
                )
            }
            IsNull(negated, name) => format!("{} IS {}NULL", NAMES[*name], not(negated)),
        };
        if own < place {
            format!("({written})")
        } else {
            written
        }
    }

    fn value(&self, properties: &[Value]) -> Value {
        let of = |expr: &Expr| expr.value(properties);
        // False, unknown and true in order, so that AND is the minimum and OR the maximum.
        let levels = [Value::Bool(false), Value::Null, Value::Bool(true)];
        let level = |expr: &Expr| {
            let value = of(expr);
            levels.iter().position(|l| *l == value).unwrap_or(1)
        };
        let negate_if = |negated: bool, expr: Expr| {
            of(&if negated {
                Prefix("Not", expr.into())
            } else {
                expr
            })
        };
        match self {
            Name(name) => properties[*name].clone(),
            Literal(value) => value.clone(),
            Prefix("Not", inner) => levels[2 - level(inner)].clone(),
            Prefix(sign, inner) => match (*sign, of(inner)) {
                ("-", Value::Float(v)) => Value::Float(-v),
                ("-", Value::Double(v)) => Value::Double(-v),
                ("-", other) => binary(Value::Long(0), "-", other),
                (_, other) => binary(other, "-", Value::Long(0)),
            },
            Infix(left, "and", right) => levels[level(left).min(level(right))].clone(),
            Infix(left, "OR", right) => levels[level(left).max(level(right))].clone(),
            Infix(left, operator, right) => binary(of(left), operator, of(right)),
            Between(negated, parts) => {
                let [value, low, high] = &**parts;
                let (from, joiner, to) = if *negated {
                    ("<", "OR", ">")
                } else {
                    (">=", "and", "<=")
                };
                of(&infix(
                    &infix(value, from, low),
                    joiner,
                    &infix(value, to, high),
                ))
            }
            In(negated, name, members) => {
                let tests = members
                    .iter()
                    .map(|m| infix(&Name(*name), "=", &Literal(text(m))));
                negate_if(*negated, tests.reduce(|a, b| infix(&a, "OR", &b)).unwrap())
            }
            Like(negated, name, pattern) => match &properties[*name] {
                Value::Null => Value::Null,
                Value::String(value) => Value::Bool(like(pattern, value) != *negated),
                _ => Value::Bool(*negated),
            },
            IsNull(negated, name) => Value::Bool((properties[*name] == Value::Null) != *negated),
        }
    }
}

macro_rules! operate {
    ($variant:ident, $a:expr, $operator:expr, $b:expr) => {
        match $operator {
            "+" => Value::$variant($a + $b),
            "-" => Value::$variant($a - $b),
            "*" => Value::$variant($a * $b),
            "/" => Value::$variant($a / $b),
            "=" => Value::Bool($a == $b),
            "<>" => Value::Bool($a != $b),
            "<" => Value::Bool($a < $b),
            "<=" => Value::Bool($a <= $b),
            ">" => Value::Bool($a > $b),
            _ => Value::Bool($a >= $b),
        }
    };
}

fn binary(left: Value, operator: &str, right: Value) -> Value {
    use Value::{Bool, Double, Float, Int, Long, Null, String};
    match (left, right) {
        (Null, _) | (_, Null) => Null,
        (Long(_), Long(0)) if operator == "/" => Null,
        (Long(a), Long(b)) => operate!(Long, a, operator, b),
        (Float(a), Float(b)) => operate!(Float, a, operator, b),
        (Double(a), Double(b)) => operate!(Double, a, operator, b),
        (Int(a), b) => binary(Long(a.into()), operator, b),
        (a, Int(b)) => binary(a, operator, Long(b.into())),
        (Long(a), b @ Float(_)) => binary(Float(a as f32), operator, b),
        (a @ Float(_), Long(b)) => binary(a, operator, Float(b as f32)),
        (Long(a), b @ Double(_)) => binary(Double(a as f64), operator, b),
        (a @ Double(_), Long(b)) => binary(a, operator, Double(b as f64)),
        (Float(a), b @ Double(_)) => binary(Double(a.into()), operator, b),
        (a @ Double(_), Float(b)) => binary(a, operator, Double(b.into())),
        _ if "+-*/".contains(operator) => Value::Char('?'),
        (a @ String(_), b @ String(_)) | (a @ Bool(_), b @ Bool(_)) => {
            Bool(operator == if a == b { "=" } else { "<>" })
        }
        _ => Bool(false),
    }
}

/// Tracks every prefix of the value that the pattern so far can match. The escape is `!`.
fn like(pattern: &str, value: &str) -> bool {
    let value: Vec<char> = value.chars().collect();
    let mut reached: Vec<bool> = (0..=value.len()).map(|len| len == 0).collect();
    let mut pattern = pattern.chars();
    while let Some(symbol) = pattern.next() {
        let literal = if symbol == '!' {
            pattern.next().unwrap()
        } else {
            symbol
        };
        let step = |len: usize| match symbol {
            '%' => reached[..=len].contains(&true),
            _ => len > 0 && reached[len - 1] && (symbol == '_' || value[len - 1] == literal),
        };
        reached = (0..=value.len()).map(step).collect();
    }
    reached[value.len()]
}

fn joined(parts: &'static [&'static str], most: usize) -> impl Strategy<Value = String> {
    vec(select(parts), 0..=most).prop_map(|parts| parts.concat())
}

fn pattern() -> impl Strategy<Value = String> {
    joined(
        &[
            "%", "%", "%", "_", "_", "x", "x", "y", "é", "!%", "!_", "!!",
        ],
        7,
    )
}

fn number() -> impl Strategy<Value = Value> {
    prop_oneof![
        3 => (-3..4_i64).prop_map(Value::Long),
        1 => select(&[-300, 300][..]).prop_map(Value::Long),
        1 => select(&[-0.0, 0.1, 2.0, 16777216.0][..]).prop_map(Value::Float),
        1 => select(&[0.0, 0.1, -1.5, 2.0, 1e308][..]).prop_map(Value::Double),
    ]
}

fn property() -> impl Strategy<Value = Value> {
    prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::Bool),
        (-3..4).prop_map(Value::Int),
        select(&[-300, 300][..]).prop_map(Value::Int),
        number(),
        select(STRINGS).prop_map(text),
    ]
}

fn operators(
    left: BoxedStrategy<Expr>,
    operators: &'static [&'static str],
    right: BoxedStrategy<Expr>,
) -> impl Strategy<Value = Expr> {
    (left, select(operators), right).prop_map(|(a, operator, b)| infix(&a, operator, &b))
}

fn condition() -> impl Strategy<Value = Expr> {
    let name = || 0..NAMES.len();
    let named = name().prop_map(Name).boxed();
    let numeric = prop_oneof![named.clone(), number().prop_map(Literal)]
        .prop_recursive(4, 12, 2, |inner| {
            prop_oneof![
                4 => operators(inner.clone(), &["+", "-", "*", "/"], inner.clone()),
                1 => (select(&["+", "-"][..]), inner).prop_map(|(sign, e)| Prefix(sign, e.into())),
            ]
        })
        .boxed();
    let string = select(STRINGS).prop_map(|s| Literal(text(s))).boxed();
    let negated = any::<bool>;
    let predicate = prop_oneof![
        named.clone(),
        any::<bool>().prop_map(|v| Literal(Value::Bool(v))),
        operators(
            numeric.clone(),
            &["=", "<>", "<", "<=", ">", ">="],
            numeric.clone()
        ),
        operators(named, &["=", "<>"], string),
        (negated(), [numeric.clone(), numeric.clone(), numeric])
            .prop_map(|(not, parts)| Between(not, parts.into())),
        (negated(), name(), vec(select(STRINGS), 1..14)).prop_map(|(not, n, m)| In(not, n, m)),
        (negated(), name(), pattern()).prop_map(|(not, n, p)| Like(not, n, p)),
        (negated(), name()).prop_map(|(not, n)| IsNull(not, n)),
    ];
    predicate.prop_recursive(4, 12, 2, |inner| {
        prop_oneof![
            3 => operators(inner.clone(), &["and", "OR", "and", "OR", "=", "<>"], inner.clone()),
            1 => inner.prop_map(|e| Prefix("Not", e.into())),
        ]
    })
}

fn check(condition: Expr, properties: &[Value]) -> Result<(), TestCaseError> {
    let mut message = Message::new();
    for (name, value) in NAMES.iter().zip(properties) {
        if *value != Value::Null {
            message.set_property(name, value.clone())?;
        }
    }
    // The negation tells false from unknown.
    for condition in [Prefix("Not", condition.clone().into()), condition] {
        let expected = condition.value(properties) == Value::Bool(true);
        let selector = Selector::compile(&condition.written(0))?;
        prop_assert_eq!(selector.matches(&message), expected, "{}", selector.text());
    }
    Ok(())
}

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(381),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

const FRAGMENTS: &[&str] = &[
    "a",
    " ",
    " ",
    "(",
    ")",
    "'",
    "'x'",
    ",",
    "=",
    "<",
    ">",
    "-",
    "+",
    "*",
    ".",
    "0",
    "9",
    "0x",
    "e",
    "p",
    "f",
    "_",
    "é",
    "🚢",
    "\0",
    " NOT ",
    " AND ",
    " IN ",
    " LIKE ",
    " ESCAPE ",
    " IS ",
    "NULL",
    " BETWEEN ",
];

proptest! {
    #![proptest_config(seeded(4_000))]

    #[test]
    fn conditions_agree(condition in condition(), properties in vec(property(), NAMES.len())) {
        check(condition, &properties)?;
    }

    #[test]
    fn patterns_agree(
        pattern in pattern(),
        value in joined(&["x", "x", "x", "y", "é", "🚢", "%", "_", "!"], 8),
    ) {
        check(Like(false, 0, format!("%{pattern}%")), &[text(&value)])?;
        check(Like(false, 0, pattern), &[text(&value)])?;
    }

    #[test]
    fn any_text_compiles_or_gets_a_position(text in joined(FRAGMENTS, 8)) {
        match Selector::compile(&text) {
            Ok(selector) => prop_assert_eq!(selector.is_empty(), text.trim().is_empty()),
            Err(error) => {
                prop_assert_eq!(error.kind(), ErrorKind::InvalidArgument);
                let (_, rest) = error.message().split_once("position ").unwrap();
                let position: usize = rest.split_once(": expected ").unwrap().0.parse()?;
                prop_assert!((1..=text.chars().count() + 1).contains(&position));
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    /// A stretch of the value with holes punched in it, and perhaps one character changed.
    #[test]
    fn patterns_longer_than_a_machine_word_agree(
        places in vec((select(&['x', 'x', 'x', 'é', '🚢'][..]), any::<bool>()), 220),
        (start, len) in (0..20_usize, 60..200_usize),
        changed in 0..300_usize,
    ) {
        let value: String = places.iter().map(|(c, _)| c).collect();
        let segment: String = (places[start..start + len].iter().enumerate())
            .map(|(at, &(c, hole))| if at == changed { 'é' } else if hole { '_' } else { c })
            .collect();
        check(Like(false, 0, format!("%{segment}%x%")), &[text(&value)])?;
    }
}
