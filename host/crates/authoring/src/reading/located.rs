//! What a search for an answer finds.

/// This is the best that one search found. There are no places if it cannot be told which is meant.
pub struct Located<Place> {
    /// This says how well they fit the question.
    pub merit: usize,
    pub places: Vec<Place>,
}

/// Returns the best search's places. Of equal searches, the first wins.
pub fn best<Place>(searches: impl Iterator<Item = Option<Located<Place>>>) -> Option<Vec<Place>> {
    let best = (searches.flatten()).min_by_key(|found| std::cmp::Reverse(found.merit))?;
    Some(best.places).filter(|places| !places.is_empty())
}
