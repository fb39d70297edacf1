//! Format codes and descriptors, named as in the specification.
#![allow(missing_docs)]

pub const DESCRIBED: u8 = 0x00;
pub const NULL: u8 = 0x40;
pub const TRUE: u8 = 0x41;
pub const FALSE: u8 = 0x42;
pub const UINT0: u8 = 0x43;
pub const ULONG0: u8 = 0x44;
pub const LIST0: u8 = 0x45;
pub const UBYTE: u8 = 0x50;
pub const BYTE: u8 = 0x51;
pub const SMALL_UINT: u8 = 0x52;
pub const SMALL_ULONG: u8 = 0x53;
pub const SMALL_INT: u8 = 0x54;
pub const SMALL_LONG: u8 = 0x55;
pub const BOOLEAN: u8 = 0x56;
pub const USHORT: u8 = 0x60;
pub const SHORT: u8 = 0x61;
pub const UINT: u8 = 0x70;
pub const INT: u8 = 0x71;
pub const FLOAT: u8 = 0x72;
pub const CHAR: u8 = 0x73;
pub const DECIMAL32: u8 = 0x74;
pub const ULONG: u8 = 0x80;
pub const LONG: u8 = 0x81;
pub const DOUBLE: u8 = 0x82;
pub const TIMESTAMP: u8 = 0x83;
pub const DECIMAL64: u8 = 0x84;
pub const DECIMAL128: u8 = 0x94;
pub const UUID: u8 = 0x98;
pub const BINARY8: u8 = 0xa0;
pub const STRING8: u8 = 0xa1;
pub const SYMBOL8: u8 = 0xa3;
pub const BINARY32: u8 = 0xb0;
pub const STRING32: u8 = 0xb1;
pub const SYMBOL32: u8 = 0xb3;
pub const LIST8: u8 = 0xc0;
pub const MAP8: u8 = 0xc1;
pub const LIST32: u8 = 0xd0;
pub const MAP32: u8 = 0xd1;
pub const ARRAY8: u8 = 0xe0;
pub const ARRAY32: u8 = 0xf0;

macro_rules! descriptors {
    ($($constant:ident = $code:literal, $name:literal;)+) => {
        $(pub const $constant: u64 = $code;)+

        /// The numeric form of a descriptor that a peer spelt out.
        pub fn descriptor_named(name: &[u8]) -> Option<u64> {
            match name {
                $($name => Some($constant),)+
                _ => None,
            }
        }

        /// The spelt-out form of a numeric descriptor.
        pub fn name_of_descriptor(code: u64) -> Option<&'static str> {
            match code {
                $($constant => str::from_utf8($name).ok(),)+
                _ => None,
            }
        }
    };
}

descriptors! {
    OPEN = 0x10, b"amqp:open:list";
    BEGIN = 0x11, b"amqp:begin:list";
    ATTACH = 0x12, b"amqp:attach:list";
    FLOW = 0x13, b"amqp:flow:list";
    TRANSFER = 0x14, b"amqp:transfer:list";
    DISPOSITION = 0x15, b"amqp:disposition:list";
    DETACH = 0x16, b"amqp:detach:list";
    END = 0x17, b"amqp:end:list";
    CLOSE = 0x18, b"amqp:close:list";
    ERROR = 0x1d, b"amqp:error:list";
    RECEIVED = 0x23, b"amqp:received:list";
    ACCEPTED = 0x24, b"amqp:accepted:list";
    REJECTED = 0x25, b"amqp:rejected:list";
    RELEASED = 0x26, b"amqp:released:list";
    MODIFIED = 0x27, b"amqp:modified:list";
    SOURCE = 0x28, b"amqp:source:list";
    TARGET = 0x29, b"amqp:target:list";
    DELETE_ON_CLOSE = 0x2b, b"amqp:delete-on-close:list";
    COORDINATOR = 0x30, b"amqp:coordinator:list";
    DECLARE = 0x31, b"amqp:declare:list";
    DISCHARGE = 0x32, b"amqp:discharge:list";
    DECLARED = 0x33, b"amqp:declared:list";
    TRANSACTIONAL_STATE = 0x34, b"amqp:transactional-state:list";
    SASL_MECHANISMS = 0x40, b"amqp:sasl-mechanisms:list";
    SASL_INIT = 0x41, b"amqp:sasl-init:list";
    SASL_CHALLENGE = 0x42, b"amqp:sasl-challenge:list";
    SASL_RESPONSE = 0x43, b"amqp:sasl-response:list";
    SASL_OUTCOME = 0x44, b"amqp:sasl-outcome:list";
    HEADER = 0x70, b"amqp:header:list";
    DELIVERY_ANNOTATIONS = 0x71, b"amqp:delivery-annotations:map";
    MESSAGE_ANNOTATIONS = 0x72, b"amqp:message-annotations:map";
    PROPERTIES = 0x73, b"amqp:properties:list";
    APPLICATION_PROPERTIES = 0x74, b"amqp:application-properties:map";
    DATA = 0x75, b"amqp:data:binary";
    AMQP_SEQUENCE = 0x76, b"amqp:amqp-sequence:list";
    AMQP_VALUE = 0x77, b"amqp:amqp-value:*";
    FOOTER = 0x78, b"amqp:footer:map";
    NO_LOCAL_FILTER = 0x0000_468c_0000_0003, b"apache.org:no-local-filter:list";
    SELECTOR_FILTER = 0x0000_468c_0000_0004, b"apache.org:selector-filter:string";
}
