//! The attachment: a second, optional run of bytes.

use bytes::Bytes;

use super::run::Run;
use super::{Message, check_size};
use crate::error::Result;

impl Message {
    /// A second, optional run of bytes.
    pub fn attachment(&self) -> Result<Option<&[u8]>> {
        Ok(self.attachment_run()?.map(|run| &**run))
    }

    /// As [`Self::attachment`], but outliving the message. A large one is not copied.
    pub fn shared_attachment(&self) -> Result<Option<Bytes>> {
        Ok(self.attachment_run()?.map(Run::to_bytes))
    }

    fn attachment_run(&self) -> Result<Option<&Run>> {
        self.readable()?;
        Ok(self.rare.as_ref().and_then(|rare| rare.attachment.as_ref()))
    }

    /// Replaces the attachment.
    pub fn set_attachment(&mut self, bytes: &[u8]) -> Result<()> {
        check_size(bytes.len()).map_err(|cause| cause.context("attachment"))?;
        self.clear_attachment()?;
        self.append_attachment(bytes)
    }

    /// Adds bytes to the end of the attachment, starting one if need be.
    pub fn append_attachment(&mut self, bytes: &[u8]) -> Result<()> {
        self.writable()?;
        let size = self
            .attachment()?
            .map_or(0, <[u8]>::len)
            .saturating_add(bytes.len());
        check_size(size).map_err(|cause| cause.context("attachment"))?;
        self.rare().attachment.get_or_insert_default().append(bytes);
        Ok(())
    }

    /// Leaves the message with no attachment.
    pub fn clear_attachment(&mut self) -> Result<()> {
        self.writable()?;
        if let Some(rare) = &mut self.rare {
            rare.attachment = None;
        }
        Ok(())
    }
}
