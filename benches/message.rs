//! What messages cost apart from sending them: `cargo bench --bench message`.

mod timing;

use std::hint::black_box;

use ferrymq::{Message, Result};
use timing::nanoseconds;

/// Prints the time of `work`, divided by the number of items that it handles.
fn report(case: &str, items: usize, mut work: impl FnMut() -> Result<()>) {
    let time = nanoseconds(|| work().expect("the work succeeds"));
    println!("{case:<48}{:>12.1} ns", time / items as f64);
}

fn fill_small(message: &mut Message) -> Result<()> {
    message.reset();
    message.set_bytes(black_box(&[7; 100]))?;
    message.set_property(black_box("region"), black_box("eu-west"))?;
    message.set_property(black_box("sequence"), black_box(70_000))?;
    message.set_property(black_box("urgent"), black_box(true))
}

fn main() -> Result<()> {
    let mut message = Message::new();
    report("set 100 bytes and three properties", 1, || {
        fill_small(&mut message)
    });
    report("read them", 1, || {
        black_box(message.content()?);
        black_box((message.property("region")?, message.property("sequence")?));
        black_box(message.property("urgent")?);
        Ok(())
    });

    for (name, size) in [("100 bytes", 100), ("16 MiB", 16 << 20)] {
        message.set_bytes(&vec![7; size])?;
        report(&format!("clone {name}"), 1, || {
            black_box(message.clone());
            Ok(())
        });
    }

    for count in [1_000, 10_000] {
        report(&format!("each of {count} appends"), count, || {
            message.reset();
            (0..count).try_for_each(|_| message.append_body(black_box(&[7; 16])))
        });
        let names: Vec<String> = (0..count).map(|n| format!("property{n}")).collect();
        report(
            &format!("each of {count} properties, set and read"),
            count,
            || {
                message.reset();
                names
                    .iter()
                    .try_for_each(|name| message.set_property(name, 1))?;
                names
                    .iter()
                    .try_for_each(|name| message.property(name).map(drop))
            },
        );
    }
    Ok(())
}
