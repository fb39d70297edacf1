//! Seeded generators of AMQP values. The including module imports the types.

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::{Array, Described, Type, Value};

pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(20),
        failure_persistence: None,
        ..Config::default()
    }
}

pub fn scalar() -> impl Strategy<Value = Value> {
    // The lengths cross 255, where encodings change their width.
    prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::Bool),
        any::<u8>().prop_map(Value::UByte),
        any::<u16>().prop_map(Value::UShort),
        prop_oneof![0..300_u32, any::<u32>()].prop_map(Value::UInt),
        prop_oneof![0..300_u64, any::<u64>()].prop_map(Value::ULong),
        any::<i8>().prop_map(Value::Byte),
        any::<i16>().prop_map(Value::Short),
        prop_oneof![-200..200, any::<i32>()].prop_map(Value::Int),
        prop_oneof![-200..200_i64, any::<i64>()].prop_map(Value::Long),
        any::<f32>().prop_map(Value::Float),
        any::<f64>().prop_map(Value::Double),
        any::<[u8; 4]>().prop_map(Value::Decimal32),
        any::<[u8; 8]>().prop_map(Value::Decimal64),
        any::<[u8; 16]>().prop_map(Value::Decimal128),
        any::<char>().prop_map(Value::Char),
        any::<i64>().prop_map(Value::Timestamp),
        any::<[u8; 16]>().prop_map(Value::Uuid),
        (any::<u8>(), 0..300_usize).prop_map(|(byte, len)| Value::Binary(vec![byte; len])),
        (any::<char>(), 0..130_usize).prop_map(|(c, len)| Value::String(c.to_string().repeat(len))),
        (0..300_usize).prop_map(|len| Value::Symbol("s".repeat(len))),
    ]
}

pub fn value() -> impl Strategy<Value = Value> {
    scalar().prop_recursive(3, 24, 5, |inner| {
        let array = |(value, len, descriptors): (Value, usize, Vec<Value>)| {
            let array = Array::new(
                descriptors,
                value.type_of().unwrap_or(Type::Null),
                vec![value; len],
            );
            array.map_or(Value::Null, |array| Value::Array(array.into()))
        };
        prop_oneof![
            vec(inner.clone(), 0..5).prop_map(Value::List),
            vec((scalar(), inner.clone()), 0..4).prop_map(Value::Map),
            (inner.clone(), 0..4_usize, vec(scalar(), 0..2)).prop_map(array),
            (scalar(), inner).prop_map(|(descriptor, value)| Value::Described(
                Described { descriptor, value }.into()
            )),
        ]
    })
}

/// Values under distinct names, in the order of the names. Some are too many to scan.
pub fn named(
    values: impl Strategy<Value = Value> + 'static,
) -> impl Strategy<Value = Vec<(String, Value)>> {
    let values = values.boxed();
    let name = || (0..999_u32).prop_map(|n| format!("n{n}"));
    let maps = prop_oneof![7 => btree_map(name(), values.clone(), 0..5), 1 => btree_map(name(), values, 30..40)];
    maps.prop_map(Vec::from_iter)
}
