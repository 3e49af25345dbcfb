//! A flag that was given replaces a setting, and one that was not leaves it alone.

pub fn set<T>(setting: &mut T, flag: Option<T>) {
    if let Some(value) = flag {
        *setting = value;
    }
}

pub fn set_all<T: Clone, All: FromIterator<T>>(setting: &mut All, flag: &[T]) {
    if !flag.is_empty() {
        *setting = flag.iter().cloned().collect();
    }
}
