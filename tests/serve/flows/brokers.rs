//! The example between the two brokers of `make test-flow-brokers`.

use std::env;

use super::postgres::with_customers;
use super::rig::run_example;

#[test]
#[ignore = "needs two brokers and PostgreSQL"]
fn the_example_bridges_them_with_each_database() {
    let [from, to] = ["FERRYMQ_FROM_URL", "FERRYMQ_TO_URL"].map(|name| env::var(name).expect(name));
    for (name, database) in [("sqlite", String::new()), ("postgres", with_customers())] {
        let name = format!("flow-{}-{name}", std::process::id());
        run_example(&from, &to, &database, &name);
    }
}
