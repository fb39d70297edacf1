//! The AMQP 1.0 type system, as owned values.

/// Any AMQP value. Variants are named as the specification names the types.
#[derive(Clone, Debug, Default, PartialEq)]
#[allow(missing_docs)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    UByte(u8),
    UShort(u16),
    UInt(u32),
    ULong(u64),
    Byte(i8),
    Short(i16),
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Decimal32([u8; 4]),
    Decimal64([u8; 8]),
    Decimal128([u8; 16]),
    Char(char),
    /// Milliseconds since 1970.
    Timestamp(i64),
    Uuid([u8; 16]),
    Binary(Vec<u8>),
    String(String),
    Symbol(String),
    List(Vec<Value>),
    /// Entries in wire order.
    Map(Vec<(Value, Value)>),
    Array(Box<Array>),
    Described(Box<Described>),
}

/// The type of an array's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Type {
    Null,
    Bool,
    UByte,
    UShort,
    UInt,
    ULong,
    Byte,
    Short,
    Int,
    Long,
    Float,
    Double,
    Decimal32,
    Decimal64,
    Decimal128,
    Char,
    Timestamp,
    Uuid,
    Binary,
    String,
    Symbol,
    List,
    Map,
    Array,
}

/// A value with a descriptor that says what it means.
#[derive(Clone, Debug, PartialEq)]
pub struct Described {
    /// Usually a symbol or a ulong.
    pub descriptor: Value,
    /// The value itself.
    pub value: Value,
}

/// Values of one type, which may share descriptors.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    pub(super) descriptors: Vec<Value>,
    pub(super) element_type: Type,
    pub(super) elements: Vec<Value>,
}

impl Array {
    /// An array, unless an element is not of `element_type`.
    pub fn new(descriptors: Vec<Value>, element_type: Type, elements: Vec<Value>) -> Option<Self> {
        let uniform = elements.iter().all(|e| e.type_of() == Some(element_type));
        uniform.then_some(Self {
            descriptors,
            element_type,
            elements,
        })
    }

    /// The descriptors of every element, outermost first.
    pub fn descriptors(&self) -> &[Value] {
        &self.descriptors
    }

    /// The type of every element.
    pub fn element_type(&self) -> Type {
        self.element_type
    }

    /// The elements, without their descriptors.
    pub fn elements(&self) -> &[Value] {
        &self.elements
    }
}

impl Value {
    /// `value` under a numeric descriptor.
    pub fn described(descriptor: u64, value: Value) -> Self {
        let descriptor = Self::ULong(descriptor);
        Self::Described(Box::new(Described { descriptor, value }))
    }

    /// The numeric descriptor, however it was spelt, and the value under it.
    pub fn as_described(&self) -> Option<(u64, &Value)> {
        let Self::Described(described) = self else {
            return None;
        };
        let descriptor = match &described.descriptor {
            Self::ULong(code) => *code,
            Self::Symbol(name) => super::code::descriptor_named(name.as_bytes())?,
            _ => return None,
        };
        Some((descriptor, &described.value))
    }

    /// The text of a string or symbol.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) | Self::Symbol(text) => Some(text),
            _ => None,
        }
    }

    /// The primitive type; a described value has none.
    pub fn type_of(&self) -> Option<Type> {
        Some(match self {
            Self::Null => Type::Null,
            Self::Bool(_) => Type::Bool,
            Self::UByte(_) => Type::UByte,
            Self::UShort(_) => Type::UShort,
            Self::UInt(_) => Type::UInt,
            Self::ULong(_) => Type::ULong,
            Self::Byte(_) => Type::Byte,
            Self::Short(_) => Type::Short,
            Self::Int(_) => Type::Int,
            Self::Long(_) => Type::Long,
            Self::Float(_) => Type::Float,
            Self::Double(_) => Type::Double,
            Self::Decimal32(_) => Type::Decimal32,
            Self::Decimal64(_) => Type::Decimal64,
            Self::Decimal128(_) => Type::Decimal128,
            Self::Char(_) => Type::Char,
            Self::Timestamp(_) => Type::Timestamp,
            Self::Uuid(_) => Type::Uuid,
            Self::Binary(_) => Type::Binary,
            Self::String(_) => Type::String,
            Self::Symbol(_) => Type::Symbol,
            Self::List(_) => Type::List,
            Self::Map(_) => Type::Map,
            Self::Array(_) => Type::Array,
            Self::Described(_) => return None,
        })
    }
}
