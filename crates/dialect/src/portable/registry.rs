//! Finds kernels by name. They enter the lists where they are defined, so none can be left out.

use std::collections::HashMap;
use std::sync::OnceLock;

use crate::error::{Error, Result};

/// All the `T`s that were submitted to `inventory`, indexed on first use.
pub(crate) struct Registry<T: 'static> {
    name_of: fn(&T) -> &'static str,
    by_name: OnceLock<Result<HashMap<&'static str, &'static T>>>,
}

impl<T: inventory::Collect> Registry<T> {
    pub const fn new(name_of: fn(&T) -> &'static str) -> Self {
        Self { name_of, by_name: OnceLock::new() }
    }

    /// Fails for every name if any two are alike, so that no test can miss that.
    pub fn find(&self, name: &str) -> Result<&'static T> {
        let by_name = self.by_name.get_or_init(|| self.index()).as_ref().map_err(Error::clone)?;
        by_name.get(name).copied().ok_or_else(|| Error::internal(format!("no kernel is named {name}")))
    }

    fn index(&self) -> Result<HashMap<&'static str, &'static T>> {
        let (mut by_name, mut repeated) = (HashMap::new(), Vec::new());
        for kernel in inventory::iter::<T> {
            repeated.extend(by_name.insert((self.name_of)(kernel), kernel).map(self.name_of));
        }
        if repeated.is_empty() {
            Ok(by_name)
        } else {
            Err(Error::internal(format!("several kernels are named {}", repeated.join(", "))))
        }
    }
}
