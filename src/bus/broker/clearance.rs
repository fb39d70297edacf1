//! Showing a user only those dead letters that they could have received before.

use std::sync::Arc;

use super::envelope::sections_of;
use super::temporary::is_temporary;
use super::{Broker, PeerId};
use crate::bus::backlog::Entry;
use crate::bus::users::{Action, Rights};
use crate::message::{Destination, Field};
use crate::topic::Pattern;

/// What a consumer of a dead-letter queue may see there.
pub(super) struct Clearance {
    rights: Arc<Rights>,
    dead_letter_queues: Vec<String>,
}

impl Clearance {
    /// Whether the user could have received a message where it was before it was dead-lettered.
    pub fn admits(&self, entry: &Entry) -> bool {
        let Some(sections) = sections_of(entry) else {
            return false;
        };
        let origin = sections.view().read(Field::DeadLetterOrigin).ok().flatten();
        let origin = origin.and_then(|it| it.into_value().ok());
        let origin = origin.and_then(|it| it.as_destination()?.parse::<Destination>().ok());
        origin.is_some_and(|origin| match origin.name() {
            name if is_temporary(name) => false,
            name if origin.kind().is_topic() => {
                Pattern::parse(name).is_ok_and(|it| self.rights.allow_topics(Action::Receive, &it))
            }
            // It has been dead-lettered twice, and no longer says where it began.
            name if self.dead_letter_queues.iter().any(|it| it == name) => false,
            name => self.rights.allow_queue(Action::Receive, name),
        })
    }
}

impl Broker {
    /// `None` where a consumer may see all that its queue holds.
    pub(super) fn clearance(&self, peer: PeerId, queue: Option<&str>) -> Option<Box<Clearance>> {
        let rights = self
            .rights_of(peer)
            .filter(|it| !it.allow_receiving_all())?;
        let all = self.config.dead_letter_queues();
        let is_for_dead_letters = all.clone().any(|name| Some(name) == queue);
        is_for_dead_letters.then(|| {
            Box::new(Clearance {
                rights: rights.clone(),
                dead_letter_queues: all.map(String::from).collect(),
            })
        })
    }
}
