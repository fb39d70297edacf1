//! Asking a bus what it holds.

use super::Client;
use super::state::State;
use crate::config::Options;
use crate::error::{Result, error};
use crate::statistics::{ADDRESS, BusStatistics};

impl Client {
    /// The queues and subscriptions of the bus that this user may receive from. On another broker
    /// it fails as `Unsupported`.
    ///
    /// ```
    /// use ferrymq::{Client, Message, Options};
    ///
    /// let client = Client::connect("mem://statistics", &Options::new())?;
    /// client.producer("orders", &Options::new())?.send(&Message::new())?;
    ///
    /// let orders = &client.bus_statistics()?.destinations[0];
    /// assert_eq!((orders.destination.name(), orders.figures.depth), ("orders", 1));
    /// # Ok::<(), ferrymq::Error>(())
    /// ```
    pub fn bus_statistics(&self) -> Result<BusStatistics> {
        let limit = self.owner.driver.inspect(State::statistics_timeout)?;
        let options = Options::new().with("acknowledge", "duplicates_ok")?;
        let consumer = self.consumer(ADDRESS, &options)?;
        let silent = || error!(Timeout, "the bus's statistics did not come in {limit:?}");
        let mut statistics = BusStatistics::default();
        while statistics.add_part(&consumer.receive(Some(limit))?.ok_or_else(silent)?.body()?)? {}
        Ok(statistics)
    }
}
