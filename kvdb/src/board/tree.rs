//! An ordered set that knows each element's rank: a B+ tree whose branches count what is under each child.

use std::ops::Range;

/// The most elements of a leaf, and children of a branch.
const WIDTH: usize = 64;

pub struct Tree<T> {
    root: Node<T>,
}

enum Node<T> {
    Leaf(Vec<T>),
    Branch(Box<Branch<T>>),
}

struct Branch<T> {
    /// All of child `i` is below `fences[i]`, and none of child `i + 1` is.
    fences: Vec<T>,
    counts: Vec<usize>,
    children: Vec<Node<T>>,
}

/// As `partition_point`, whose probes would each wait for memory in turn. These are fetched side by side.
fn count_before<T>(sorted: &[T], is_before: impl Fn(&T) -> bool) -> usize {
    const STRIDE: usize = WIDTH.isqrt();
    let start =
        STRIDE * sorted.as_chunks::<STRIDE>().0.iter().filter(|chunk| is_before(&chunk[STRIDE - 1])).count();
    start + sorted[start..].iter().take(STRIDE - 1).filter(|element| is_before(element)).count()
}

impl<T> Default for Tree<T> {
    fn default() -> Self {
        Self { root: Node::Leaf(Vec::new()) }
    }
}

impl<T: Ord + Clone> Tree<T> {
    /// For an element that is not in the tree.
    pub fn insert(&mut self, element: T) {
        let Some((fence, right)) = self.root.insert(element) else { return };
        let left = std::mem::replace(&mut self.root, Node::Leaf(Vec::new()));
        let (counts, children) = (vec![left.count(), right.count()], vec![left, right]);
        self.root = Node::Branch(Box::new(Branch { fences: vec![fence], counts, children }));
    }

    /// For an element that is in the tree.
    pub fn remove(&mut self, element: &T) {
        self.root.remove(element);
        while let Node::Branch(branch) = &mut self.root
            && branch.children.len() == 1
        {
            self.root = branch.children.swap_remove(0);
        }
    }

    /// The number of elements before the first for which `is_before` is false.
    pub fn rank(&self, is_before: impl Fn(&T) -> bool) -> usize {
        let (mut node, mut rank) = (&self.root, 0);
        loop {
            match node {
                Node::Leaf(elements) => return rank + count_before(elements, &is_before),
                Node::Branch(branch) => {
                    let child = count_before(&branch.fences, &is_before);
                    rank += branch.counts[..child].iter().sum::<usize>();
                    node = &branch.children[child];
                }
            }
        }
    }

    pub fn visit(&self, ranks: Range<usize>, visit: &mut impl FnMut(&T)) {
        self.root.visit(ranks, visit);
    }
}

impl<T: Ord + Clone> Node<T> {
    fn count(&self) -> usize {
        match self {
            Self::Leaf(elements) => elements.len(),
            Self::Branch(branch) => branch.counts.iter().sum(),
        }
    }

    fn width(&self) -> usize {
        match self {
            Self::Leaf(elements) => elements.len(),
            Self::Branch(branch) => branch.children.len(),
        }
    }

    /// Returns the upper half, and the fence before it, if the node had to split.
    fn insert(&mut self, element: T) -> Option<(T, Self)> {
        match self {
            Self::Leaf(elements) => {
                let place = count_before(elements, |other| *other < element);
                elements.insert(place, element)
            }
            Self::Branch(branch) => {
                let child = count_before(&branch.fences, |fence| *fence <= element);
                branch.counts[child] += 1;
                let half = branch.children[child].insert(element)?;
                branch.adopt(child, half);
            }
        }
        self.split_if_full()
    }

    fn split_if_full(&mut self) -> Option<(T, Self)> {
        let middle = Some(self.width()).filter(|width| *width >= WIDTH)? / 2;
        match self {
            Self::Leaf(elements) => {
                let right = elements.split_off(middle);
                Some((right[0].clone(), Self::Leaf(right)))
            }
            Self::Branch(branch) => {
                let right = Branch {
                    fences: branch.fences.split_off(middle),
                    counts: branch.counts.split_off(middle),
                    children: branch.children.split_off(middle),
                };
                Some((branch.fences.pop()?, Self::Branch(Box::new(right))))
            }
        }
    }

    fn remove(&mut self, element: &T) {
        match self {
            Self::Leaf(elements) => {
                let place = count_before(elements, |other| other < element);
                elements.remove(place);
            }
            Self::Branch(branch) => {
                let child = count_before(&branch.fences, |fence| fence <= element);
                branch.counts[child] -= 1;
                branch.children[child].remove(element);
                if branch.children[child].width() < WIDTH / 4 {
                    branch.even_out(child.saturating_sub(1));
                }
            }
        }
    }

    fn visit(&self, ranks: Range<usize>, visit: &mut impl FnMut(&T)) {
        #[cfg(test)]
        tests::count_step();
        match self {
            Self::Leaf(elements) => elements.iter().take(ranks.end).skip(ranks.start).for_each(visit),
            Self::Branch(branch) => {
                let mut start = 0;
                for (child, count) in branch.children.iter().zip(&branch.counts) {
                    if start >= ranks.end {
                        break;
                    }
                    if start + count > ranks.start {
                        child.visit(ranks.start.saturating_sub(start)..ranks.end - start, visit);
                    }
                    start += count;
                }
            }
        }
    }
}

impl<T: Ord + Clone> Branch<T> {
    /// Takes in the half that has split off `child`.
    fn adopt(&mut self, child: usize, (fence, half): (T, Node<T>)) {
        let moved = half.count();
        self.counts[child] -= moved;
        self.counts.insert(child + 1, moved);
        self.fences.insert(child, fence);
        self.children.insert(child + 1, half);
    }

    /// Joins the child `left` with the next, and splits them in the middle if they are too many.
    fn even_out(&mut self, left: usize) {
        let (fence, right) = (self.fences.remove(left), self.children.remove(left + 1));
        self.counts[left] += self.counts.remove(left + 1);
        match (&mut self.children[left], right) {
            (Node::Leaf(elements), Node::Leaf(more)) => elements.extend(more),
            (Node::Branch(branch), Node::Branch(more)) => {
                branch.fences.push(fence);
                branch.fences.extend(more.fences);
                branch.counts.extend(more.counts);
                branch.children.extend(more.children);
            }
            _ => unreachable!("all leaves are at one depth"),
        }
        if let Some(half) = self.children[left].split_if_full() {
            self.adopt(left, half);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::collections::BTreeSet;

    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    thread_local!(static STEPS: Cell<usize> = const { Cell::new(0) });

    pub fn count_step() {
        STEPS.set(STEPS.get() + 1);
    }

    #[test]
    fn it_agrees_with_a_sorted_set_while_it_grows_and_shrinks() {
        let (mut random, mut tree, mut model) = (StdRng::seed_from_u64(1), Tree::default(), BTreeSet::new());
        for step in 0..200_000 {
            let (element, is_growing) = (random.random_range(0..12_000u32), step % 100_000 < 25_000);
            if is_growing && model.insert(element) {
                tree.insert(element);
            } else if !is_growing && model.remove(&element) {
                tree.remove(&element);
            }
            if step % 500 == 0 {
                let rank = tree.rank(|other| *other < element);
                assert_eq!(rank, model.range(..element).count());
                let mut seen = Vec::new();
                tree.visit(rank..rank + 100, &mut |element| seen.push(*element));
                assert!(seen.iter().eq(model.range(element..).take(100)));
            }
        }
        assert!(matches!(tree.root, Node::Leaf(_)));
    }

    #[test]
    fn a_thousand_times_the_members_take_under_ten_times_the_steps() {
        for is_tied in [false, true] {
            let steps = |size: u32| {
                let entry = |member: u32| (if is_tied { 0 } else { member }, member);
                let mut tree = Tree::default();
                (1..=size).for_each(|member| tree.insert(entry(member)));
                let (wanted, middle) = (size / 10 * 9, size as usize / 2);
                STEPS.set(0);
                let rank = tree.rank(|other| {
                    count_step();
                    *other < entry(wanted)
                });
                assert_eq!(rank as u32, wanted - 1);
                let for_rank = STEPS.replace(0);
                tree.visit(middle..middle + 1, &mut |found| assert_eq!(found.1, size / 2 + 1));
                [for_rank, STEPS.get()]
            };
            for (small, large) in steps(1000).into_iter().zip(steps(1_000_000)) {
                assert!(large <= 10 * small, "{large} steps against {small}");
            }
        }
    }
}
