//! Sharing a run's money out, so that agents that run at once cannot all spend the last of it.

/// Less than this buys nothing.
const LEAST_USD: f64 = 0.01;

pub struct Budget {
    /// What is neither spent nor promised.
    free: f64,
}

impl Budget {
    pub fn new(usd: f64) -> Self {
        Self { free: usd }
    }

    /// The most that one more start may spend, with so many slots free.
    pub fn promise(&mut self, free_slots: usize) -> Option<f64> {
        let share = (self.free / free_slots as f64).max(LEAST_USD);
        (share <= self.free).then(|| {
            self.free -= share;
            share
        })
    }

    /// A start that did not say what it spent is taken to have spent its share.
    pub fn settle(&mut self, share: f64, spent: Option<f64>) {
        self.free += share - spent.unwrap_or(share);
    }
}

#[cfg(test)]
mod tests {
    use super::Budget;

    #[test]
    fn the_promises_never_exceed_what_is_left() {
        let mut budget = Budget::new(12.0);
        assert_eq!([3, 2, 1].map(|slots| budget.promise(slots)), [Some(4.0); 3]);
        assert_eq!(budget.promise(1), None);
        for (spent, next) in [(Some(1.0), Some(3.0)), (None, None), (Some(4.5), None)] {
            budget.settle(4.0, spent);
            assert_eq!(budget.promise(1), next, "after {spent:?}");
        }
        budget.settle(3.0, Some(2.0));
        assert_eq!(budget.promise(1), Some(0.5));
    }
}
