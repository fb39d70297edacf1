//! The message as the JMS API shows it: id strings, and properties under JMS's rules.

use unicode_properties::{GeneralCategory, GeneralCategoryGroup, UnicodeGeneralCategory};
use uuid::Uuid;

use super::dump::quoted;
use super::slots::Slot;
use super::{Datum, Field, Message, Plain, QualifiedName};
use crate::amqp::{Token, Value};
use crate::error::{Result, error};

const UUID: &str = "ID:AMQP_UUID:";
const ULONG: &str = "ID:AMQP_ULONG:";
const BINARY: &str = "ID:AMQP_BINARY:";
const STRING: &str = "ID:AMQP_STRING:";
const NO_PREFIX: &str = "ID:AMQP_NO_PREFIX:";

/// The properties of the specification that can be set, and are views of fields.
const JMSX: [&str; 3] = ["JMSXUserID", "JMSXGroupID", "JMSXGroupSeq"];
const DELIVERY_COUNT: &str = "JMSXDeliveryCount";

const RESERVED_WORDS: [&str; 11] = [
    "NULL", "TRUE", "FALSE", "NOT", "AND", "OR", "BETWEEN", "LIKE", "IN", "IS", "ESCAPE",
];

impl Datum<'_> {
    /// An id or a key as plain text: a UUID or number as usual, and bytes in hex.
    pub(crate) fn into_text(self) -> Self {
        match (self.token(), self.integer()) {
            (Token::String(_), _) => self,
            (Token::Uuid(bytes), _) => Uuid::from_bytes(*bytes).to_string().into(),
            (Token::Binary(bytes), _) => hex::encode_upper(bytes).into(),
            (_, Some(number)) => number.to_string().into(),
            _ => self
                .text()
                .map_or_else(|| self.describe(), str::to_owned)
                .into(),
        }
    }
}

/// An id as a JMS string, which says what type it has on the wire.
pub(super) fn id_to_jms(id: Datum<'_>, must_have_prefix: bool) -> Datum<'_> {
    let marker = match id.token() {
        Token::Uuid(_) => UUID,
        Token::ULong(_) => ULONG,
        Token::Binary(_) => BINARY,
        Token::String(text) if text.starts_with(b"ID:") => {
            let markers = [UUID, ULONG, BINARY, STRING, NO_PREFIX];
            if !markers
                .iter()
                .any(|marker| text.starts_with(marker.as_bytes()))
            {
                return id;
            }
            STRING
        }
        _ if must_have_prefix => NO_PREFIX,
        _ => return id.into_text(),
    };
    [marker, id.into_text().text().unwrap_or_default()]
        .concat()
        .into()
}

/// Whether a string id is sure to be its own `JMSMessageID`.
#[inline(always)]
pub(crate) fn is_plain_jms_id(id: &[u8]) -> bool {
    id.starts_with(b"ID:") && !id.starts_with(b"ID:AMQP_")
}

/// The id that a JMS string stands for.
pub(super) fn id_from_jms(text: &str) -> Result<Datum<'_>> {
    let id = if let Some(uuid) = text.strip_prefix(UUID) {
        Uuid::try_parse(uuid).ok().map(Datum::from)
    } else if let Some(number) = text.strip_prefix(ULONG) {
        number.parse::<u64>().ok().map(Datum::from)
    } else if let Some(digits) = text.strip_prefix(BINARY) {
        hex::decode(digits).ok().map(Datum::from)
    } else {
        Some(plain_id(text).into())
    };
    id.ok_or_else(|| {
        error!(
            InvalidArgument,
            "{} has the wrong digits for its type",
            quoted(text)
        )
    })
}

/// A JMS id string without the marker that JMS puts before some string ids. Selectors see string
/// ids as they are, so a literal that is compared with one goes through this.
pub(crate) fn plain_id(text: &str) -> &str {
    text.strip_prefix(NO_PREFIX)
        .or(text.strip_prefix(STRING))
        .unwrap_or(text)
}

fn jmsx(name: &str) -> Option<&'static QualifiedName> {
    JMSX.contains(&name).then(|| QualifiedName::find(name))?
}

static IS_WORD_BYTE: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0_u8);
    while byte.is_ascii() {
        table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
        byte += 1;
    }
    table
};

#[inline]
fn is_reserved(name: &[u8]) -> bool {
    RESERVED_WORDS
        .iter()
        .any(|word| word.as_bytes().eq_ignore_ascii_case(name))
}

/// Java's `Character.isJavaIdentifierStart`.
pub(crate) fn is_identifier_start(c: char) -> bool {
    use GeneralCategory::{ConnectorPunctuation, CurrencySymbol, LetterNumber};
    if c.is_ascii() {
        return c.is_ascii_alphabetic() || matches!(c, '_' | '$');
    }
    c.general_category_group() == GeneralCategoryGroup::Letter
        || matches!(
            c.general_category(),
            LetterNumber | CurrencySymbol | ConnectorPunctuation
        )
}

/// Java's `Character.isJavaIdentifierPart`.
pub(crate) fn is_identifier_part(c: char) -> bool {
    use GeneralCategory::{DecimalNumber, Format, NonspacingMark, SpacingMark};
    is_identifier_start(c)
        || matches!(c, '0'..='9' | '\0'..='\x08' | '\x0e'..='\x1b' | '\x7f'..='\u{9f}')
        || (!c.is_ascii()
            && matches!(
                c.general_category(),
                DecimalNumber | SpacingMark | NonspacingMark | Format
            ))
}

/// Refuses a name that is not an identifier of the selector language.
fn check_name(name: &str) -> Result<()> {
    let fault = if !name.starts_with(is_identifier_start) || !name.chars().all(is_identifier_part) {
        "it must be a Java identifier"
    } else if is_reserved(name.as_bytes()) {
        "it is a word of the selector language"
    } else if name.starts_with("JMS") && !name[3..].starts_with(['X', '_']) {
        "names that start with JMS belong to header fields"
    } else {
        return Ok(());
    };
    Err(error!(
        InvalidArgument,
        "{} is not a JMS property name: {fault}",
        quoted(name)
    ))
}

impl Message {
    /// Visits the fields that are set and that JMS shows as properties, `JMSXDeliveryCount` of a
    /// received message among them.
    #[inline]
    pub(crate) fn visit_jms_fields<'a>(
        &'a self,
        mut visit: impl FnMut(&'static str, Datum<'a>) -> Result<()>,
    ) -> Result<()> {
        self.readable()?;
        if self.state.received {
            let count = self.header.delivery_count.saturating_add(1);
            visit(
                DELIVERY_COUNT,
                i32::try_from(count).unwrap_or(i32::MAX).into(),
            )?;
        }
        let slots = Slot::UserId.bit() | Slot::GroupId.bit() | Slot::GroupSequence.bit();
        if self.slots.index.present & slots != 0 {
            for name in JMSX.into_iter().filter_map(QualifiedName::find) {
                name.read(&self.view())?
                    .map_or(Ok(()), |value| visit(name.name, value))?;
            }
        }
        if !self.annotations.is_empty() {
            for (_, key, property) in Field::mirrored() {
                if let Some(value) = self.annotations.entries().get(key.as_bytes())?
                    && !self.properties.has(property)?
                {
                    visit(property, Datum::decode(value)?)?;
                }
            }
        }
        Ok(())
    }

    /// A property as JMS sees it: the `JMSX` names and a few fields are there too.
    pub fn jms_property(&self, name: &str) -> Result<Option<Value>> {
        let mut found = None;
        self.visit_jms_fields(|known, value| {
            found = found.take().or((known == name).then_some(value));
            Ok(())
        })?;
        found.map_or_else(|| self.property(name), |value| value.into_value().map(Some))
    }

    /// A copy of every property that JMS sees.
    pub fn jms_properties(&self) -> Result<Vec<(String, Value)>> {
        let mut all = self.properties()?;
        self.visit_jms_fields(|name, value| {
            // Artemis passes on a `JMSXDeliveryCount` of its own as a plain property.
            all.retain(|(plain, _)| plain != name);
            all.push((name.to_owned(), value.into_value()?));
            Ok(())
        })?;
        Ok(all)
    }

    /// Sets a property under JMS's rules: the name is an identifier, and the value is null, a
    /// boolean, a signed number or a string. The `JMSX` names set their fields.
    pub fn set_jms_property<'a>(&mut self, name: &str, value: impl Into<Datum<'a>>) -> Result<()> {
        use Token::{Bool, Byte, Double, Float, Int, Long, Null, Short, String};
        let value = value.into();
        check_name(name)?;
        if !matches!(
            value.token(),
            Null | Bool(_)
                | Byte(_)
                | Short(_)
                | Int(_)
                | Long(_)
                | Float(_)
                | Double(_)
                | String(_)
        ) {
            return Err(error!(
                Conversion,
                "the JMS property {name} cannot hold {}",
                value.describe()
            ));
        }
        match jmsx(name) {
            // Code that copies every property of a received message must not fail on this one.
            _ if name == DELIVERY_COUNT => self.writable(),
            Some(qualified) => qualified.write(self, value),
            None => self.set_property(name, value),
        }
    }

    /// As [`Self::set_jms_property`], but quick for a new name that is plainly allowed.
    #[inline(always)]
    pub(crate) fn write_plain_jms_property(&mut self, name: &[u8], value: Plain<'_>) -> Result<()> {
        let is_identifier = name.first().is_some_and(u8::is_ascii_alphabetic)
            && name.iter().all(|byte| IS_WORD_BYTE[usize::from(*byte)]);
        let is_special = name.starts_with(b"JMS") || is_reserved(name);
        if is_identifier && !is_special && self.add_plain_property(name, value) {
            return Ok(());
        }
        self.write_jms_property(name, value.into())
    }

    /// As [`Self::set_jms_property`], with a name that is not yet checked to be UTF-8.
    #[inline(never)]
    pub(crate) fn write_jms_property(&mut self, name: &[u8], value: Datum<'_>) -> Result<()> {
        let name = str::from_utf8(name);
        let name = name.map_err(|cause| {
            error!(
                InvalidArgument,
                "the name of a property is not UTF-8: {cause}"
            )
        })?;
        self.set_jms_property(name, value)
    }

    /// Removes every property that JMS sees and that can be set.
    pub fn clear_jms_properties(&mut self) -> Result<()> {
        self.clear_properties()?;
        let views = JMSX
            .into_iter()
            .filter_map(QualifiedName::find)
            .map(|name| name.field);
        let fields = views.chain(Field::mirrored().map(|(field, ..)| field));
        fields
            .filter(|field| field.info().writable)
            .try_for_each(|field| self.clear(field))
    }
}
