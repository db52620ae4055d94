//! The operators that look inside strings, or make new ones. Each is given the list that its ids refer to.

use super::node::{NEWEST, Site};
use super::{Outcome, Reader, shown};
use crate::{Carried, Operator};

impl<'a> Reader<'a, '_> {
    pub(super) fn text_node(&mut self, mut site: Site<'a>) -> Outcome<()> {
        self.carried.wants_interning = true;
        let own = site.proto.op_type.as_str();
        // The operator, its inputs, and the outputs that come before the longer list, if it gives one.
        let (name, inputs, outputs) = match own {
            "RegexFullMatch" => ("MatchTexts", 1, None),
            "StringConcat" => ("ConcatTexts", 2, Some(1)),
            "StringNormalizer" => ("NormalizeTexts", 1, Some(1)),
            _ => ("SplitTexts", 1, Some(2)),
        };
        if site.inputs.len() != inputs || !site.inputs_from(0)?.into_iter().all(|input| self.carried.is_text(input)) {
            // What could not be read has been refused already, and gives no strings.
            return self.lacking(site, vec![format!("{} on inputs that are not its strings", shown(own))]);
        }
        if site.proto.output.len() != outputs.unwrap_or(1) {
            return site.fault(format!("it has {} outputs", site.proto.output.len()));
        }
        if outputs.is_some() && self.depth > 1 {
            return self.lacking(site, vec![format!("{} in a subgraph or a function", shown(own))]);
        }
        site.inputs.push(Some(self.text_list()));
        let longer = outputs.map(|_| self.helper("strings"));
        self.carried.longest = longer.or(self.carried.longest);
        let made = self.operator_node_giving(site, Operator::new(name, NEWEST), longer)?;
        made.first()
            .filter(|_| longer.is_some())
            .into_iter()
            .for_each(|&ids| self.carried.set(ids, Some(Carried::Text)));
        Ok(())
    }
}
