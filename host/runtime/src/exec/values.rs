//! A neuro's store or its variables, as one call sees them. What it sets reaches others only when it commits.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use neo_locks::Resource;
use neo_protocol::{Failure, TurnId};
use neo_store::{Space, Store, ValueChanges, check_entry, check_space};
use parking_lot::Mutex;

/// Variables outside a chat, by their space's neuro and origin, then by name.
pub(crate) type Variables = BTreeMap<(String, String), BTreeMap<String, Vec<u8>>>;

pub(crate) enum Backing {
    /// With the turn whose rewind is to take the changes back.
    Database(Option<TurnId>),
    Memory(Arc<Mutex<Variables>>),
}

pub(crate) struct Values {
    space: Space,
    backing: Backing,
    staged: Mutex<Staged>,
}

#[derive(Default)]
struct Staged {
    /// `None` deletes.
    values: BTreeMap<String, Option<Vec<u8>>>,
    /// How much they add to the space.
    keys: i64,
    bytes: i64,
}

impl Values {
    pub fn new(space: Space, backing: Backing) -> Self {
        Self {
            space,
            backing,
            staged: Mutex::default(),
        }
    }

    /// Its keys are this one's children.
    pub fn resource(&self) -> Resource {
        let Space {
            neuro,
            origin,
            conversation,
        } = &self.space;
        let root = match &self.backing {
            Backing::Database(_) => Resource::root("values").child(conversation),
            Backing::Memory(variables) => {
                Resource::root(&format!("{} {:p}", std::process::id(), *variables))
            }
        };
        root.child(origin).child(neuro)
    }

    pub fn get(&self, store: &Store, key: &str) -> Result<Option<Vec<u8>>, Failure> {
        if let Some(staged) = self.staged.lock().values.get(key) {
            return Ok(staged.clone());
        }
        match &self.backing {
            Backing::Database(_) => Ok(store.value(&self.space, key)?),
            Backing::Memory(variables) => {
                Ok(self.in_memory(variables, |own| own.get(key).cloned()))
            }
        }
    }

    pub async fn keys(&self, store: &Store, prefix: &str) -> Result<Vec<String>, Failure> {
        let mut keys: BTreeSet<String> = match &self.backing {
            Backing::Database(_) => store
                .keys(self.space.clone(), prefix.into())
                .await?
                .into_iter()
                .collect(),
            Backing::Memory(variables) => {
                self.in_memory(variables, |own| own.keys().cloned().collect())
            }
        };
        for (key, value) in &self.staged.lock().values {
            match value {
                Some(_) => keys.insert(key.clone()),
                None => keys.remove(key),
            };
        }
        Ok(keys
            .into_iter()
            .filter(|key| key.starts_with(prefix))
            .collect())
    }

    pub fn set(&self, store: &Store, key: String, value: Option<Vec<u8>>) -> Result<(), Failure> {
        check_entry(&key, value.as_deref().unwrap_or_default())?;
        let old = self.get(store, &key)?;
        let (stored_keys, stored_bytes) = self.stored_size(store)?;
        let size = |value: &Option<Vec<u8>>| {
            value
                .as_ref()
                .map_or(0, |value| (key.len() + value.len()) as i64)
        };
        let mut staged = self.staged.lock();
        let keys = staged.keys + i64::from(value.is_some()) - i64::from(old.is_some());
        let bytes = staged.bytes + size(&value) - size(&old);
        check_space(
            stored_keys.saturating_add_signed(keys),
            stored_bytes.saturating_add_signed(bytes),
        )?;
        (staged.keys, staged.bytes) = (keys, bytes);
        let is_stored = value.is_some() || old.is_some() && self.is_stored(store, &key)?;
        // Or else deleting keys that were never stored would take memory without bound.
        if is_stored {
            staged.values.insert(key, value);
        } else if old.is_some() {
            staged.values.remove(&key);
        }
        Ok(())
    }

    pub fn has_changes(&self) -> bool {
        !self.staged.lock().values.is_empty()
    }

    pub fn discard(&self) {
        *self.staged.lock() = Staged::default();
    }

    /// Takes the changes that belong in the database.
    pub fn take_for_the_database(&self) -> Option<ValueChanges> {
        let Backing::Database(turn) = self.backing else {
            return None;
        };
        let values = std::mem::take(&mut *self.staged.lock()).values;
        (!values.is_empty()).then(|| ValueChanges {
            space: self.space.clone(),
            values,
            turn,
        })
    }

    /// Call it once the call's commit has succeeded.
    pub fn apply_in_memory(&self) {
        let Backing::Memory(variables) = &self.backing else {
            return;
        };
        let values = std::mem::take(&mut *self.staged.lock()).values;
        self.in_memory(variables, |own| {
            for (key, value) in values {
                match value {
                    Some(value) => own.insert(key, value),
                    None => own.remove(&key),
                };
            }
        });
    }

    fn is_stored(&self, store: &Store, key: &str) -> Result<bool, Failure> {
        match &self.backing {
            Backing::Database(_) => Ok(store.value(&self.space, key)?.is_some()),
            Backing::Memory(variables) => {
                Ok(self.in_memory(variables, |own| own.contains_key(key)))
            }
        }
    }

    fn stored_size(&self, store: &Store) -> Result<(u64, u64), Failure> {
        match &self.backing {
            Backing::Database(_) => Ok(store.size_of(&self.space)?),
            Backing::Memory(variables) => Ok(self.in_memory(variables, |own| {
                (
                    own.len() as u64,
                    own.iter()
                        .map(|(key, value)| (key.len() + value.len()) as u64)
                        .sum(),
                )
            })),
        }
    }

    fn in_memory<T>(
        &self,
        all: &Mutex<Variables>,
        work: impl FnOnce(&mut BTreeMap<String, Vec<u8>>) -> T,
    ) -> T {
        work(
            all.lock()
                .entry((self.space.neuro.clone(), self.space.origin.clone()))
                .or_default(),
        )
    }
}
