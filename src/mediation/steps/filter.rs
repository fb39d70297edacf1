//! The step that chooses a destination.

use crate::mediation::{Failure, Handler, Outcome};
use crate::{Message, Selector};

/// Takes the first route whose selector matches, and with none goes on. It never reads the body.
#[derive(Default)]
pub struct Filter(Vec<(Selector, Outcome)>);

impl Filter {
    /// A filter with no routes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a route. A blank selector matches every message.
    pub fn route(mut self, when: Selector, then: Outcome) -> Self {
        self.0.push((when, then));
        self
    }
}

impl Handler for Filter {
    fn handle(&mut self, message: &mut Message) -> Result<Outcome, Failure> {
        // Nothing can be read of a malformed message, so it would take the route for all the rest.
        message.checked_body_kind()?;
        let route = self.0.iter().find(|(when, _)| when.matches(message));
        Ok(route.map_or(Outcome::Continue, |(_, then)| then.clone()))
    }
}
