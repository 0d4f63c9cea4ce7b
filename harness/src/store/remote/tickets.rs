//! Hands out the items of a list, each to one process, with nothing but writes that fail where an object exists.

use super::connection::{Access, Connection, Unavailable};

/// A list that several processes take from. Each has the same `items` under the same `folder`.
pub struct Tickets {
    folder: String,
    items: Vec<u32>,
    /// All before this place have been taken.
    next: usize,
}

impl Tickets {
    pub fn new(folder: String, items: Vec<u32>) -> Self {
        Self { folder, items, next: 0 }
    }

    pub fn items(&self) -> &[u32] {
        &self.items
    }

    /// Those that nobody is known to have taken.
    pub fn left(&self) -> &[u32] {
        &self.items[self.next..]
    }

    pub fn take(&mut self, connection: &Connection) -> Result<Option<u32>, Unavailable> {
        // This one only saves trying the tickets one by one, so it does no harm if it is behind.
        let hint = format!("{}/next", self.folder);
        while !self.left().is_empty() {
            let known: usize = connection.get(&hint)?.whole().unwrap_or(0);
            self.next = known.clamp(self.next, self.items.len());
            let Some(&item) = self.left().first() else { break };
            if connection.is_paused(Access::Write) {
                return Err(Unavailable);
            }
            // A write whose answer is lost may have been made, and then no other process takes this item.
            let is_first = connection.create_bytes(&format!("{}/{}", self.folder, self.next), b"").unwrap_or(true);
            self.next += 1;
            if is_first {
                let _ = connection.put(&hint, &self.next);
                return Ok(Some(item));
            }
        }
        Ok(None)
    }
}
