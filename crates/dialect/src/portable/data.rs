//! Types, settings and constants as plain data.

use datafusion::common::ScalarValue;
use datafusion_proto::protobuf;
use prost::Message;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Place, Result};
use crate::types::{Field, IntervalUnit, SqlType};

/// Something that another process, of the same version, can make again from data.
pub(crate) trait Portable: Sized {
    type Data: Serialize + DeserializeOwned;

    fn to_data(&self) -> Result<Self::Data>;

    fn from_data(data: Self::Data) -> Result<Self>;
}

pub(crate) type Data<T> = <T as Portable>::Data;

impl<T: Portable> Portable for Vec<T> {
    type Data = Vec<T::Data>;

    fn to_data(&self) -> Result<Self::Data> {
        self.iter().map(T::to_data).collect()
    }

    fn from_data(data: Self::Data) -> Result<Self> {
        data.into_iter().map(T::from_data).collect()
    }
}

impl<T: Portable> Portable for Option<T> {
    type Data = Option<T::Data>;

    fn to_data(&self) -> Result<Self::Data> {
        self.as_ref().map(T::to_data).transpose()
    }

    fn from_data(data: Self::Data) -> Result<Self> {
        data.map(T::from_data).transpose()
    }
}

impl Portable for Place {
    type Data = [usize; 3];

    fn to_data(&self) -> Result<Self::Data> {
        Ok([self.line, self.column, self.length])
    }

    fn from_data([line, column, length]: Self::Data) -> Result<Self> {
        Ok(Self { line, column, length })
    }
}

impl Portable for ScalarValue {
    type Data = Vec<u8>;

    fn to_data(&self) -> Result<Self::Data> {
        Ok(protobuf::ScalarValue::try_from(self).map_err(Error::internal)?.encode_to_vec())
    }

    fn from_data(data: Self::Data) -> Result<Self> {
        let value = protobuf::ScalarValue::decode(&*data).map_err(Error::internal)?;
        Self::try_from(&value).map_err(Error::internal)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "IntervalUnit")]
enum Unit {
    Year,
    Month,
    Day,
    Hour,
    Minute,
    Second,
}

macro_rules! portable_types {
    ($($plain:ident)*) => {
        /// A type, without the comments, defaults and provenance of its fields: only the binder reads those.
        #[derive(Serialize, Deserialize)]
        pub(crate) enum Type {
            $($plain,)*
            Decimal(u8, u8),
            YearMonth(#[serde(with = "Unit")] IntervalUnit, #[serde(with = "Unit")] IntervalUnit),
            DayTime(#[serde(with = "Unit")] IntervalUnit, #[serde(with = "Unit")] IntervalUnit),
            Array(Box<Type>, bool),
            Map(Box<Type>, Box<Type>, bool),
            Struct(Vec<(String, Type, bool)>),
        }

        impl Portable for SqlType {
            type Data = Type;

            fn to_data(&self) -> Result<Type> {
                Ok(match self {
                    $(Self::$plain => Type::$plain,)*
                    Self::Decimal(precision, scale) => Type::Decimal(*precision, *scale),
                    Self::YearMonthInterval(first, last) => Type::YearMonth(*first, *last),
                    Self::DayTimeInterval(first, last) => Type::DayTime(*first, *last),
                    Self::Array { element, contains_null } => {
                        Type::Array(element.to_data()?.into(), *contains_null)
                    }
                    Self::Map { key, value, contains_null } => {
                        Type::Map(key.to_data()?.into(), value.to_data()?.into(), *contains_null)
                    }
                    Self::Struct(fields) => Type::Struct(fields.to_data()?),
                })
            }

            fn from_data(data: Type) -> Result<Self> {
                Ok(match data {
                    $(Type::$plain => Self::$plain,)*
                    Type::Decimal(precision, scale) => Self::Decimal(precision, scale),
                    Type::YearMonth(first, last) => Self::YearMonthInterval(first, last),
                    Type::DayTime(first, last) => Self::DayTimeInterval(first, last),
                    Type::Array(element, contains_null) => Self::array(Self::from_data(*element)?, contains_null),
                    Type::Map(key, value, contains_null) => {
                        Self::map(Self::from_data(*key)?, Self::from_data(*value)?, contains_null)
                    }
                    Type::Struct(fields) => Self::Struct(Portable::from_data(fields)?),
                })
            }
        }
    };
}

portable_types! {
    Null Boolean TinyInt SmallInt Int BigInt Float Double String Binary Date Time
    Timestamp TimestampNtz TimestampNs TimestampNtzNs Variant
}

impl Portable for Field {
    type Data = (String, Type, bool);

    fn to_data(&self) -> Result<Self::Data> {
        Ok((self.name.clone(), self.ty.to_data()?, self.nullable))
    }

    fn from_data((name, ty, nullable): Self::Data) -> Result<Self> {
        Ok(Self::new(name, SqlType::from_data(ty)?, nullable))
    }
}
