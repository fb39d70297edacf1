//! What it costs to evaluate a selector: `cargo bench --bench selector`.

mod timing;

use std::hint::black_box;

use ferrymq::{Message, Result, Selector};
use timing::nanoseconds;

fn report(case: &str, text: &str, message: &Message) -> Result<()> {
    let selector = Selector::compile(text)?;
    assert!(selector.matches(message), "{case} would stop early");
    let time = nanoseconds(|| {
        black_box(black_box(&selector).matches(black_box(message)));
    });
    println!("{case:<48}{time:>12.1} ns");
    Ok(())
}

fn main() -> Result<()> {
    let mut order = Message::new();
    order.set_type("order")?;
    order.set_priority(7)?;
    order.set_property("region", "eu-west")?;
    order.set_property("qty", 12)?;
    order.set_property("price", 9.5)?;
    order.set_property("sku", "item-4999")?;
    let order = Message::decode(&order.encode()?)?;
    let members: Vec<_> = (0..5_000).map(|n| format!("'item-{n}'")).collect();
    for (case, text) in [
        (
            "three properties",
            "region = 'eu-west' AND qty > 10 AND price < 100",
        ),
        (
            "two fields and a property",
            "JMSType = 'order' AND JMSPriority > 4 AND qty > 10",
        ),
        (
            "LIKE, BETWEEN and IN",
            "region LIKE 'eu%' AND qty BETWEEN 1 AND 20 AND sku IN ('a', 'item-4999')",
        ),
        (
            "IN with 5,000 strings",
            &format!("sku IN ({})", members.join(",")),
        ),
    ] {
        report(case, text, &order)?;
    }

    let mut long = Message::new();
    long.set_property("s", "a".repeat(100_000) + "b")?;
    for (case, pattern) in [
        (
            "LIKE on 100 KB, 10,000 times '%a'",
            "%a".repeat(10_000) + "%",
        ),
        (
            "LIKE on 100 KB, '%' and 5,000 times 'a_'",
            format!("%{}", "a_".repeat(5_000)),
        ),
    ] {
        report(case, &format!("s LIKE '{pattern}b%'"), &long)?;
    }
    Ok(())
}
