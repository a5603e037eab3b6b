//! Reads the YAML that people write, and says where it is wrong.

mod diagnostic;
mod yaml;

pub use diagnostic::{Diagnostic, FileError};
pub use yaml::{TextVisitor, parse_yaml, parse_yaml_stream};

/// Makes types that parse from text readable from a file, and describes them as strings in the schema.
macro_rules! from_text {
    ($($name:ty),*) => {$(
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_string($crate::document::TextVisitor(std::marker::PhantomData))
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
