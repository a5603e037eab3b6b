//! Outside text: showing it safely, reading YAML, saying where it is wrong, and the limits on its size.

pub(crate) mod bad_value;
pub(crate) mod diagnostic;
pub mod limits;
mod show;
mod suggest;
pub(crate) mod yaml;

pub(crate) use bad_value::BadValue;
pub use diagnostic::{Diagnostic, FileError};
pub(crate) use show::quoted;
pub use show::{Quoted, causes, clip, count, list, printable};
pub(crate) use suggest::nearest;
pub(crate) use yaml::{TextVisitor, TooManyValues, parse_yaml, parse_yaml_stream, within_values};

/// Makes types that parse from text readable from a file, and describes them as strings in the schema.
macro_rules! from_text {
    ($($name:ty),*) => {$(
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_string($crate::text::TextVisitor(std::marker::PhantomData))
            }
        }

        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn inline_schema() -> bool {
                true
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"type": "string"})
            }
        }
    )*};
}
pub(crate) use from_text;
