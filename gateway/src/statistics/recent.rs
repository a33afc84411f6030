//! What a tenant has done since the sampler last came by.

use std::sync::Arc;

use ahash::AHashMap;

use crate::admission::shape::Shape;
use crate::load::Figures;

/// Further ones count only for the tenant.
const MAX_STATEMENTS: usize = 256;

#[derive(Default)]
pub struct Recent {
    /// With their outlines, by fingerprint.
    pub statements: AHashMap<u64, (Arc<str>, Figures)>,
    /// What belongs to none of them.
    pub rest: Figures,
    /// What the tenant is told of a ban that has begun.
    pub ban: Option<String>,
}

impl Recent {
    pub fn of(&mut self, shape: &Shape) -> &mut Figures {
        if self.statements.len() >= MAX_STATEMENTS && !self.statements.contains_key(&shape.fingerprint) {
            return &mut self.rest;
        }
        let first = || (shape.outline.clone(), Figures::default());
        &mut self.statements.entry(shape.fingerprint).or_insert_with(first).1
    }

    pub fn total(&self) -> Figures {
        let mut total = self.rest.clone();
        self.statements.values().for_each(|(_, figures)| total.add(figures));
        total
    }
}
