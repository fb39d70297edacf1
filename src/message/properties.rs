//! The application's properties.

use super::datum::{check_text, is_nested};
use super::dump::quoted;
use super::table::{Entry, Iter, Table, entries};
use super::{Datum, Message, Plain};
use crate::amqp::{Value, code, utf8};
use crate::error::{Error, Result, error};

/// See [`Message::encoded_properties`].
pub(crate) struct Encoded<'a>(Iter<'a>);

// Written out, as the adapters of the standard library are not inlined here.
impl<'a> Iterator for Encoded<'a> {
    type Item = Result<(&'a [u8], &'a [u8])>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        loop {
            match self.0.next()? {
                Ok(Entry { name: None, .. }) => {}
                Ok(Entry {
                    name: Some(name),
                    value,
                    ..
                }) => return Some(Ok((name, value))),
                Err(cause) => return Some(Err(cause)),
            }
        }
    }
}

impl Message {
    /// A copy of a property, which can be present and null.
    pub fn property(&self, name: &str) -> Result<Option<Value>> {
        self.read_property(name.as_bytes())?
            .map(Datum::into_value)
            .transpose()
    }

    /// As [`Self::property`], but borrowing. Text is not yet checked.
    #[inline(always)]
    pub(crate) fn read_property(&self, name: &[u8]) -> Result<Option<Datum<'_>>> {
        self.encoded_property(name)?.map(Datum::decode).transpose()
    }

    #[inline(always)]
    pub(crate) fn encoded_property(&self, name: &[u8]) -> Result<Option<&[u8]>> {
        self.readable()?;
        self.properties.entries().get(name)
    }

    /// Whether there is such a property, even a null one.
    pub fn has_property(&self, name: &str) -> Result<bool> {
        Ok(self.encoded_property(name.as_bytes())?.is_some())
    }

    /// The name and encoded value of each property. Names are not yet checked, and an entry whose
    /// key is not text, which the specification forbids, is passed over.
    #[inline(always)]
    pub(crate) fn encoded_properties(&self) -> Result<Encoded<'_>> {
        self.readable()?;
        Ok(Encoded(entries(self.properties.wire())))
    }

    /// How many properties there are.
    #[inline]
    pub fn property_count(&self) -> usize {
        self.properties.count()
    }

    /// The names of the properties.
    pub fn property_names(&self) -> Result<Vec<&str>> {
        self.encoded_properties()?
            .map(|entry| utf8(entry?.0))
            .collect()
    }

    /// A copy of every property.
    pub fn properties(&self) -> Result<Vec<(String, Value)>> {
        let copy =
            |(name, value)| Ok((utf8(name)?.to_owned(), Datum::decode(value)?.into_value()?));
        self.encoded_properties()?
            .map(|entry| copy(entry?))
            .collect()
    }

    /// Adds or replaces a property. Its name is any string that is not empty.
    #[inline]
    pub fn set_property<'a>(&mut self, name: &str, value: impl Into<Datum<'a>>) -> Result<()> {
        let value = value.into();
        match Plain::of(value.token()) {
            Some(plain) => self.write_plain_property(name.as_bytes(), plain),
            None => self.write_property(name.as_bytes(), &value),
        }
    }

    /// As [`Self::write_property`], but quick for a new name.
    #[inline(always)]
    pub(crate) fn write_plain_property(&mut self, name: &[u8], value: Plain<'_>) -> Result<()> {
        if self.add_plain_property(name, value) {
            return Ok(());
        }
        self.write_property(name, &value.into())
    }

    /// As [`Self::set_property`], with a name that is checked here.
    #[inline(never)]
    pub(crate) fn write_property(&mut self, name: &[u8], value: &Datum<'_>) -> Result<()> {
        self.writable()?;
        self.state.has_nested_properties |= insert(&mut self.properties, name, value)?;
        Ok(())
    }

    /// Removes a property, and says whether there was one.
    pub fn delete_property(&mut self, name: &str) -> Result<bool> {
        self.writable()?;
        self.properties.remove(name.as_bytes())
    }

    /// Replaces all the properties.
    pub fn set_properties<'a, K, V>(
        &mut self,
        properties: impl IntoIterator<Item = (K, V)>,
    ) -> Result<()>
    where
        K: AsRef<str>,
        V: Into<Datum<'a>>,
    {
        self.writable()?;
        let (mut table, mut has_nested) = (Table::default(), false);
        for (name, value) in properties {
            has_nested |= insert(&mut table, name.as_ref().as_bytes(), &value.into())?;
        }
        (self.properties, self.state.has_nested_properties) = (table, has_nested);
        Ok(())
    }

    /// Removes all the properties.
    pub fn clear_properties(&mut self) -> Result<()> {
        self.writable()?;
        self.properties.clear();
        self.state.has_nested_properties = false;
        Ok(())
    }
}

/// Checks and stores a property, and says whether its value is nested.
fn insert(table: &mut Table, name: &[u8], value: &Datum<'_>) -> Result<bool> {
    if name.is_empty() {
        return Err(error!(
            InvalidArgument,
            "the name of a property cannot be empty"
        ));
    }
    check_text(name)
        .and_then(|()| value.check())
        .and_then(|()| table.set(code::STRING8, name, value))
        .map_err(|cause| in_property(name, cause))?;
    Ok(matches!(value, Datum::Owned(value) if is_nested(value.token())))
}

#[cold]
pub(crate) fn in_property(name: &[u8], cause: Error) -> Error {
    cause.context(format!(
        "property {}",
        quoted(&String::from_utf8_lossy(name))
    ))
}
