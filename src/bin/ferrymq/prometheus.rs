//! A bus's figures as Prometheus text.

use std::fmt::Write;

use ferrymq::{BusStatistics, DestinationKind, DestinationStatistics, Figures};

fn labels(row: &DestinationStatistics) -> String {
    let labels = [
        ("kind", Some(row.destination.kind().scheme())),
        ("destination", Some(row.destination.name())),
        ("subscription", row.subscription.as_deref()),
        ("client_id", row.client_id.as_deref()),
    ];
    let pairs = labels.into_iter().filter_map(|(name, value)| {
        let value = value?.replace('\\', r"\\").replace('"', "\\\"");
        Some(format!("{name}=\"{}\"", value.replace('\n', r"\n")))
    });
    format!("{{{}}}", Vec::from_iter(pairs).join(","))
}

pub fn exposition(statistics: &BusStatistics) -> String {
    // Each temporary destination has a new name, which would be a new series for ever.
    let lasts = |row: &&DestinationStatistics| {
        matches!(
            row.destination.kind(),
            DestinationKind::Queue | DestinationKind::Topic
        )
    };
    let rows = statistics.destinations.iter().filter(lasts);
    let rows = Vec::from_iter(rows.map(|row| (labels(row), row)));
    let mut text = String::new();
    let mut family = |name: &str, kind, help, samples: &mut dyn Iterator<Item = (&str, f64)>| {
        let _ = writeln!(
            text,
            "# HELP ferrymq_{name} {help}\n# TYPE ferrymq_{name} {kind}"
        );
        samples.for_each(|(labels, value)| _ = writeln!(text, "ferrymq_{name}{labels} {value}"));
    };
    let mut start = [("", statistics.start_time as f64 / 1e3)].into_iter();
    family(
        "start_time_seconds",
        "gauge",
        "When the bus started.",
        &mut start,
    );
    for (at, figure) in Figures::ALL.iter().enumerate() {
        let (suffix, kind) = match figure.is_total {
            true => ("_total", "counter"),
            false => ("", "gauge"),
        };
        let mut samples = (rows.iter()).map(|(it, row)| (&**it, row.figures.values()[at] as f64));
        family(
            &format!("{}{suffix}", figure.name),
            kind,
            figure.doc,
            &mut samples,
        );
    }
    let mut ages = rows.iter().map(|(labels, row)| {
        let age = row.oldest_time.map_or(0, |time| statistics.time - time);
        (&**labels, age as f64 / 1e3)
    });
    let help = "How long the oldest message that is not delayed has been there.";
    family("oldest_age_seconds", "gauge", help, &mut ages);
    text
}
