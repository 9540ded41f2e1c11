//! Does a conversion's steps.

use super::{
    output::Room,
    state::{Check, Run, Task},
};
use crate::{
    Refusal, Result, WORD,
    containers::{Fill, Read, Write},
    image::{Class, Image},
    migrate::{
        conversion::{
            Action, Conditions, Dependent, FromPrototype, Hold, Id, Keys, Number, NumberRule, Step,
            Sum,
        },
        numbers::Exact,
    },
    refusal::push,
    schema::{Expr, Kind, Named, Type, TypeId},
};

impl<'a, R: Room> Run<'a, R> {
    #[inline(always)]
    pub fn convert_all(
        &mut self,
        Task { conversion, from, to, count, stride, .. }: Task,
    ) -> Result {
        let own = &self.plan[conversion];
        if own.is_verbatim && (stride == own.old_size || count == 1) {
            let bytes = self.stored(from, count.saturating_mul(own.old_size))?;
            self.out.store_bytes(to, bytes);
            return Ok(());
        }
        for index in 0..if own.program.is_empty() { 0 } else { count } {
            self.run(&own.program, from + index * own.old_size, to + index * stride, None)?;
        }
        Ok(())
    }

    fn convert_array(
        &mut self,
        conversion: Id,
        (from, to): (usize, usize),
        count: usize,
    ) -> Result {
        let stride = self.plan[conversion].new_size;
        self.convert_all(Task { conversion, from, to, count, stride, ends: self.ends })
    }

    /// `count` is what the record around the object says of it. This recurses on how types nest, and on
    /// containers up to a fixed depth.
    pub fn run(
        &mut self,
        steps: &'a [Step],
        from: usize,
        to: usize,
        count: Option<usize>,
    ) -> Result {
        for step in steps {
            let (from, to) = (from + step.from, to.wrapping_add(step.to));
            match &step.action {
                Action::Copy => {
                    let bytes = self.stored(from, step.len)?;
                    self.out.store_bytes(to, bytes);
                }
                Action::Number(number) => self.number(number, from, to)?,
                Action::Constant(bytes) => self.out.store_bytes(to, bytes),
                Action::Null => self.out.point(to, 0)?,
                Action::Text(text) => self.text(text, from, to)?,
                Action::Pointer(pointer) if matches!(pointer.old, Hold::Shared { .. }) => {
                    self.queue_shared(pointer, from, to)?
                }
                Action::Pointer(pointer) => self.pointer(pointer, from, to, count)?,
                Action::Collection(collection) => self.collection(collection, from, to, count)?,
                action => self.other_step(action, from, to, count)?,
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn other_step(
        &mut self,
        action: &'a Action,
        from: usize,
        to: usize,
        count: Option<usize>,
    ) -> Result {
        match *action {
            Action::Part(id) => self.run(&self.plan[id].program, from, to, count),
            Action::Array { element, count, .. } => self.convert_array(element, (from, to), count),
            Action::Elements { element, capacity } => {
                let (count, size) = (count.unwrap_or(0), self.plan[element].new_size.max(1));
                let room =
                    if capacity == 0 { self.ends.1.saturating_sub(to) / size } else { capacity };
                if count > room {
                    return Err(self.fault(
                        from,
                        &format!(
                            "has {count} elements, and room for {room} here; make the array longer"
                        ),
                    ));
                }
                self.convert_array(element, (from, to), count)
            }
            Action::Shrunk { had, room } if !self.blocks()?.has_placed(from, had) => Err(self
                .fault(
                    from,
                    &format!(
                        "has {had} elements in the snapshot and {room} here; make the array longer"
                    ),
                )),
            Action::Shrunk { .. } => Ok(()),
            Action::Dependent(ref member) => self.dependent(member, from, to),
            Action::Sum(ref sum) => self.sum(sum, from, to),
            Action::Vtable { class, distance } => self.vtable(to, class as usize, distance),
            Action::Inside(distance) => {
                self.out.point(to, to.wrapping_add_signed(distance as isize))
            }
            Action::Code { old, new } => self.code_pointer((old, new), from, to),
            Action::Rebuilt(form) => self.rebuilt(form, from, to),
            Action::Initial(ref initial) => self.initial(initial, to),
            Action::Keys(ref keys) => {
                self.note_unordered(keys);
                Ok(())
            }
            _ => unreachable!("`run` does the other steps"),
        }
    }

    #[inline(always)]
    fn number(&mut self, number: &Number, from: usize, to: usize) -> Result {
        // The tables follow the objects.
        let around =
            self.stored(from, 16)?.first_chunk().map_or(0, |&own| u128::from_le_bytes(own));
        let (Number { old, new, .. }, bits) = (number, number.old.bits(around));
        let converted = match number.rule {
            NumberRule::Exact => old.convert(bits, *new),
            _ => return self.number_by_rule(number, bits, from, to),
        };
        let converted = converted.ok_or_else(|| self.misfit(number, bits, from))?;
        self.out.set_bits(to, converted << new.first_bit, new.size());
        Ok(())
    }

    #[inline(never)]
    fn number_by_rule(&mut self, number: &Number, bits: u128, from: usize, to: usize) -> Result {
        let value = number.old.decode(bits);
        let value = match (&number.rule, value.integer()) {
            (NumberRule::Enum(renumbering), Some(value)) => {
                let fault = |why| {
                    self.number_fault(
                        number,
                        from,
                        &format!("has the value {value}, which is {why}"),
                    )
                };
                Some(Exact::of_integer(renumbering.apply(value).map_err(fault)?))
            }
            (&NumberRule::Scale(over, under), _) => value.scaled(over, under),
            _ => None,
        };
        let converted = value.and_then(|value| number.new.encode(value));
        let converted = converted.ok_or_else(|| self.misfit(number, bits, from))?;
        self.out.set_bits(to, converted << number.new.first_bit, number.new.size());
        Ok(())
    }

    #[cold]
    fn number_fault(&self, number: &Number, from: usize, problem: &str) -> Refusal {
        self.fault_in(
            from,
            &number.field.as_ref().map_or(String::new(), |name| format!(".{name}")),
            problem,
        )
    }

    #[cold]
    fn misfit(&self, number: &Number, bits: u128, from: usize) -> Refusal {
        let ([theirs, ours], value) = (&number.type_names, number.old.decode(bits));
        let problem = format!(
            "has the value {value} as a `{theirs}`, which a `{ours}` cannot hold exactly; use a type that can"
        );
        self.number_fault(number, from, &problem)
    }

    pub fn evaluate(&mut self, expr: &Expr, record: usize) -> Result<i64> {
        self.spend(expr.0.len())?;
        Ok(expr.evaluate(self.image, record, self.ends.0, &mut self.stack))
    }

    /// Whether a member of the new snapshot exists, and its count.
    fn evaluate_new(&mut self, own: &Conditions, member: usize, end: usize) -> (bool, Option<i64>) {
        let (record, out) = (member - own.offset, &*self.out);
        let mut value = |expr: &Expr| {
            let field = |offset, size, is_signed| out.integer(record + offset, size, is_signed);
            expr.evaluate_with(field, 0, record, end, &mut self.stack)
        };
        (own.when.as_ref().is_none_or(|when| value(when) != 0), own.count.as_ref().map(value))
    }

    /// Whether the stored member at `from` exists.
    pub fn exists(&mut self, old: &Conditions, from: usize) -> Result<bool> {
        old.when.as_ref().map_or(Ok(true), |when| Ok(self.evaluate(when, from - old.offset)? != 0))
    }

    fn dependent(&mut self, member: &'a Dependent, from: usize, to: usize) -> Result {
        let (exists, count) = match &member.old {
            Some(old) if self.exists(old, from)? => (
                true,
                old.count
                    .as_ref()
                    .map(|count| self.evaluate(count, from - old.offset))
                    .transpose()?,
            ),
            Some(_) => (false, None),
            None => (self.evaluate_new(&member.new, to, self.ends.1).0, None),
        };
        if member.is_checked.get() {
            // The count of a null pointer may be anything.
            let is_pointer = matches!(
                &self.plan[member.member].steps[..],
                [Step { action: Action::Pointer(_), .. }]
            );
            let count = count.filter(|_| !is_pointer || self.image.word(from) != 0);
            push(
                &mut self.agenda.checks,
                Check { member, from, to, end: self.ends.1, exists, count },
            )?;
        }
        let count = count.map(|count| usize::try_from(count).unwrap_or(0));
        if exists { self.run(&self.plan[member.member].program, from, to, count) } else { Ok(()) }
    }

    /// Comes when all pointers have been written, since a count may be the distance between two.
    pub fn check_conditions(&mut self) -> Result {
        for Check { member, from, to, end, exists, count } in
            std::mem::take(&mut self.agenda.checks)
        {
            let problem = match (self.evaluate_new(&member.new, to, end), count) {
                ((now, _), _) if now != exists => {
                    "is active on one side and not on the other, by its HPVM_WHEN".into()
                }
                ((_, Some(now)), Some(count)) if now != count => {
                    format!(
                        "has {count} elements in the snapshot, and would have {now} by its HPVM_COUNT here"
                    )
                }
                _ => continue,
            };
            return Err(self.fault(
                from,
                &format!("{problem}; keep what that expression reads, and what it means"),
            ));
        }
        Ok(())
    }

    /// The stored tag of the one at `from`.
    pub fn tag(&self, sum: &Sum, from: usize) -> usize {
        sum.old_tag
            .map_or(0, |(offset, size)| self.image.integer(from + offset, size, false) as usize)
    }

    fn sum(&mut self, sum: &'a Sum, from: usize, to: usize) -> Result {
        let (offset, size) = sum.new_tag;
        let (tag, value) = match sum.alternatives.get(self.tag(sum, from)) {
            Some(Ok((tag, value))) => (*tag, value.as_slice()),
            Some(Err(problem)) => return Err(self.fault(from, problem)),
            // A variant without a value.
            None => (usize::MAX, &[][..]),
        };
        self.run(value, from, to, None)?;
        self.out.store_bytes(to + offset, &tag.to_le_bytes()[..size.min(WORD)]);
        Ok(())
    }

    fn vtable(&mut self, slot: usize, class: usize, distance: u32) -> Result {
        self.class_indexes.resize(self.reader.classes.len(), None);
        let (tables, (ty, id)) = (&mut self.out.tables, self.reader.classes[class]);
        let index = *self.class_indexes[class].get_or_insert_with(|| {
            let ty = tables.used_type(ty);
            tables.class(Class::new(id, ty))
        });
        tables.symbol(slot, index, distance)
    }

    fn code_pointer(&mut self, (old, new): (TypeId, TypeId), from: usize, to: usize) -> Result {
        let (checker, word) = (&self.plan.checker, self.image.word(from));
        let found = self.image.symbol_at(from).and_then(|(_, symbol)| {
            let class =
                self.image.class(symbol.class).filter(|class| class.accounts_for(symbol, word))?;
            Some((symbol, checker.named(class)?))
        });
        let Some((symbol, (name, named))) = found else {
            return if word == 0 { Ok(()) } else { Err(self.untracked(from)) };
        };
        if checker.schema()[old].size > WORD {
            self.out.store(to + WORD, named.adjustment);
        }
        self.spend(name.len() + named.place.len() + named.instance.len())?;
        let kind =
            Kind::Named(Named { pointer: self.reader.schema[new].name.clone(), ..named.clone() });
        let class = self.out.tables.name(Type {
            name: name.into(),
            size: 0,
            align: 1,
            kind,
            notes: Vec::new(),
        });
        self.out.tables.symbol(to, class, symbol.distance)
    }

    fn rebuilt(&mut self, conversion: Id, from: usize, to: usize) -> Result {
        let all =
            || self.plan.checker.stored_forms(self.image).map(|own| (own.room, own.at)).collect();
        if let Some(&form) = self.forms.get_or_insert_with(all).get(&from) {
            self.agenda.forms.insert(form, (to, conversion));
        }
        Ok(())
    }

    fn initial(&mut self, own: &'a FromPrototype, to: usize) -> Result {
        let (image, root) = (Image::new(&own.prototype.bytes)?, to.wrapping_sub(own.offset));
        let mut inner = Run::new(&own.prototype.plan, self.reader, &image, &mut *self.out);
        inner.prototype_root = Some(root);
        inner.run(&own.steps, image.header.root as usize, root, None)?;
        inner.finish()
    }

    pub fn note_unordered(&mut self, keys: &Keys) {
        if let Some(reordering) = keys.reordering.get() {
            let known = self.out.unordered.entry(keys.container).or_insert(reordering);
            known.is_required |= reordering.is_required;
            known.may_have_equal_keys |= reordering.may_have_equal_keys;
        }
    }
}
