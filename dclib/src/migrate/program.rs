//! Tells the migrator of this program's types, classes and initializers.

use crate::{
    base::error::{Error, Result},
    types::{
        classes,
        initials::{self, Initializer},
        schemas,
        tables::{Class, Root},
        twins,
        vtable_group::Group,
    },
    write::{self, Untracked},
};
use hpvm_format::{
    migrate::{Initial, Program, Target},
    schema::TypeId,
};
use std::{collections::HashMap, panic::AssertUnwindSafe, panic::catch_unwind};

pub struct Registered {
    classes: HashMap<TypeId, Class>,
    initializers: HashMap<(TypeId, Option<&'static str>), Initializer>,
}

impl Registered {
    /// The target has the types of `root`'s file, and of each that has a class or an initializer.
    pub fn for_root(root: Root) -> Result<(Self, Target)> {
        let (mut classes, mut initializers) = (classes::all(), initials::all());
        initializers.retain(|own| !own.is_absent());
        // The last of a type counts.
        classes.sort_by_key(|class| class.root().shares_file_with(root));
        let file = root.ty().schema_entry().0;
        initializers
            .sort_by_key(|own| (own.excuse().is_none(), own.record().schema_entry().0 == file));
        let types = [root.ty()].into_iter().chain(classes.iter().map(|class| class.root().ty()));
        let types = types.chain(initializers.iter().map(|own| own.record()));
        let (schema, ids) =
            schemas::merge(&types.map(|ty| ty.in_schema()).collect::<Result<Vec<_>>>()?);
        let (class_ids, record_ids) = ids[1..].split_at(classes.len());
        let target =
            Target { schema, root: ids[0], classes: class_ids.into(), align: root.align() };
        let initializers =
            record_ids.iter().zip(initializers).map(|(&id, own)| ((id, own.field()), own));
        let classes = class_ids.iter().copied().zip(classes).collect();
        Ok((Self { classes, initializers: initializers.collect() }, target))
    }
}

impl Program for Registered {
    fn class(
        &self,
        class: TypeId,
        offsets: &[usize],
    ) -> std::result::Result<(u64, Vec<u32>), String> {
        let lacks = "is of a class that this program has no vtable for; if it has become abstract, keep the \
                     old class under another name with HPVM_WAS, and otherwise link its code";
        let class = *self.classes.get(&class).ok_or(lacks)?;
        let found = || Ok((twins::id_to_store(class)?.0, Group::of(class)?.distances(offsets)));
        let (id, distances) = found().map_err(|error: Error| error.message().to_owned())?;
        Ok((id, distances.ok_or(lacks)?))
    }

    fn reads(&self, record: TypeId, field: &str, other: &str) -> bool {
        let initializers: &HashMap<(TypeId, Option<&str>), Initializer> = &self.initializers;
        initializers.get(&(record, Some(field))).is_some_and(|own| own.reads(other))
    }

    fn initial(&self, record: TypeId, field: Option<&str>) -> Initial {
        let initializers: &HashMap<(TypeId, Option<&str>), _> = &self.initializers;
        let Some(own) = initializers.get(&(record, field)) else { return Initial::Nothing };
        if let Some(excuse) = own.excuse() {
            return Initial::Unavailable(excuse.into());
        }
        let take = |graph| {
            let mut buffer = None;
            write::write(&mut buffer, graph, Untracked::KeepQuietly)?;
            Ok(buffer.ok_or(Error::OUT_OF_MEMORY)?.image()?.bytes.to_vec())
        };
        let taken = own.with_object(|graph| {
            catch_unwind(AssertUnwindSafe(|| take(graph)))
                .unwrap_or_else(|_| Err(Error::internal("a snapshot has panicked")))
        });
        let name = own.record().name();
        match taken {
            Ok(Ok(bytes)) => Initial::Snapshot(bytes),
            Ok(Err(error)) => Initial::Unavailable(format!(
                "what `{name}` starts with cannot be copied: {}",
                error.message()
            )),
            Err(why) => Initial::Unavailable(format!(
                "the code that makes a `{name}` has thrown an exception ({why}); set up what it needs first"
            )),
        }
    }
}
