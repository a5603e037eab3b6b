//! Macros for the types that are written as text.

/// Gives a type its `FromStr`, and makes it readable from a file, where a bad value becomes a
/// diagnostic.
macro_rules! parsed {
    ($name:ty, $parse:expr) => {
        impl std::str::FromStr for $name {
            type Err = $crate::text::BadValue;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                let parse: fn(&str) -> Result<Self, Self::Err> = $parse;
                parse(text)
            }
        }
        $crate::text::from_text!($name);
    };
}
pub(crate) use parsed;

/// Makes types that parse from text readable from a file, and describes them as strings in the
/// schema.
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

/// Gives newtypes of a string their `as_str` and `Display`.
macro_rules! as_text {
    ($($name:ty),*) => {$(
        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(&self.0)
            }
        }
    )*};
}
pub(crate) use as_text;
