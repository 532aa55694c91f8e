//! Linked lists that share their tails.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// How many drops of lists may be under way, one inside the other.
const MAX_NESTED_DROPS: usize = 100;

thread_local! {
    static NESTED_DROPS: Cell<usize> = const { Cell::new(0) };
    /// What the outermost drop has still to drop.
    static PUT_OFF: RefCell<Vec<Rc<dyn Any>>> = const { RefCell::new(Vec::new()) };
}

#[derive(Clone)]
pub struct List<T: 'static>(Option<Rc<(T, List<T>)>>);

impl<T: Clone> List<T> {
    pub fn new() -> Self {
        Self(None)
    }

    pub fn push(self, first: T) -> Self {
        Self(Some(Rc::new((first, self))))
    }

    /// The first item and the rest. The item is moved, not copied, if no other list shares it.
    pub fn pop(mut self) -> Option<(T, Self)> {
        self.0.take().map(Rc::unwrap_or_clone)
    }

    pub fn first(&self) -> Option<&T> {
        self.0.as_ref().map(|node| &node.0)
    }

    pub fn skip(&self, count: usize) -> &Self {
        (0..count).fold(self, |list, _| list.0.as_ref().map_or(list, |node| &node.1))
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        std::iter::successors(Some(self), |list| Some(list.skip(1))).map_while(Self::first)
    }
}

/// A list may be a million items long, and its items may hold lists, so a plain drop would overflow
/// the stack.
impl<T: 'static> Drop for List<T> {
    fn drop(&mut self) {
        let Some(node) = self.0.take().filter(|node| Rc::strong_count(node) == 1) else { return };
        let nested = NESTED_DROPS.get();
        if nested == MAX_NESTED_DROPS {
            return PUT_OFF.with_borrow_mut(|nodes| nodes.push(node));
        }
        NESTED_DROPS.set(nested + 1);
        drop(node);
        while nested == 0 && PUT_OFF.with_borrow_mut(Vec::pop).is_some() {}
        NESTED_DROPS.set(nested);
    }
}
