//! Changes of a conversation's profile, mode, model and effort. Each gives the events that make it and tell of it.

pub(crate) mod model;
pub(crate) mod plain_words;
pub(crate) mod profile;

pub(crate) use profile::Switch;
