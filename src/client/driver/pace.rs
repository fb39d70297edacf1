//! How long frames wait for company. A write or a wake-up costs as much as dozens of messages.

use std::time::Duration;

/// The shortest time between the I/O thread's looks at the outbox of a client that is in use.
pub const TICK: Duration = Duration::from_millis(1);
const LONGEST_TICK: Duration = Duration::from_millis(8);

/// How many receives in a row write before they wait, until holding is tried.
const FIRST_TRIAL: u32 = 32;
const LONGEST_TRIAL: u32 = 4096;

pub struct Pace {
    pub tick: Duration,
    /// How many more receives are to write their acknowledgements before they wait.
    eager: u32,
    trial: u32,
    /// Whether a receive waits with its acknowledgements unwritten.
    is_holding: bool,
    /// How many such waits in a row have lasted until those were written.
    misses: u32,
}

impl Default for Pace {
    fn default() -> Self {
        Self {
            tick: TICK,
            eager: FIRST_TRIAL,
            trial: FIRST_TRIAL,
            is_holding: false,
            misses: 0,
        }
    }
}

impl Pace {
    /// Ticks grow apart while callers write everything themselves.
    pub fn note_tick(&mut self, was_needless: bool) {
        self.tick = match was_needless {
            true => LONGEST_TICK.min(self.tick * 2),
            false => TICK,
        };
    }

    /// Whether a receive that is about to wait may leave its acknowledgements to the next tick.
    pub fn holds_acknowledgements(&mut self) -> bool {
        self.eager = self.eager.saturating_sub(1);
        self.is_holding = self.eager == 0;
        self.is_holding
    }

    /// Input has come without the acknowledgements, so the broker does not wait for them.
    pub fn note_input(&mut self) {
        if std::mem::take(&mut self.is_holding) {
            (self.misses, self.trial) = (0, FIRST_TRIAL);
        }
    }

    /// One miss is a tick that fell into a wait. Two suggest that the broker waits for us.
    pub fn note_write(&mut self) {
        self.misses += u32::from(std::mem::take(&mut self.is_holding));
        if self.misses == 2 {
            self.trial = LONGEST_TRIAL.min(self.trial * 2);
            (self.misses, self.eager) = (0, self.trial);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 100,000 receives hold their acknowledgements, if a tick ends every nth wait.
    fn holds(nth: usize) -> usize {
        let mut pace = Pace::default();
        let mut receive = |number| {
            let holds = pace.holds_acknowledgements();
            if !holds || number % nth == 0 {
                pace.note_write();
            }
            pace.note_input();
            holds
        };
        (0..100_000).filter(|number| receive(*number)).count()
    }

    #[test]
    fn acknowledgements_are_held_in_a_stream_and_seldom_when_the_broker_waits_for_them() {
        assert!(holds(3) > 99_900);
        assert!(holds(1) < 100);
    }
}
