//! Listings in pages. A token is the last name that was sent, so any server can go on from it, and a name that
//! comes or goes meanwhile makes no other repeat or go missing.

use serde::Deserialize;

use super::failure::{Failure, Reply};

const USUAL_PAGE_SIZE: usize = 1000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Paging {
    page_token: Option<String>,
    page_size: Option<usize>,
}

impl Paging {
    /// The items of this page, and the token of the next. A client that sends no token gets them all.
    pub fn page<T>(&self, mut items: Vec<T>, name: impl Fn(&T) -> &str) -> Reply<(Vec<T>, Option<String>)> {
        let size = self.page_size.unwrap_or(USUAL_PAGE_SIZE);
        if size == 0 {
            return Err(Failure::bad_request("pageSize must be at least 1."));
        }
        let Some(token) = &self.page_token else { return Ok((items, None)) };
        let last = hex::decode(token).map_err(|_| {
            Failure::bad_request("The pageToken is not one of this server's. Start with an empty one.")
        })?;
        items.retain(|item| name(item).as_bytes() > last.as_slice());
        items.sort_by(|a, b| name(a).cmp(name(b)));
        let has_more = items.len() > size;
        items.truncate(size);
        let next = items.last().filter(|_| has_more).map(|item| hex::encode(name(item)));
        Ok((items, next))
    }
}
