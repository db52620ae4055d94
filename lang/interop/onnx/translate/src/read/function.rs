//! A model's own functions. Their ports have no types, so each call is replaced by the body.

use super::attribute::Attributes;
use super::node::Site;
use super::{Frame, Outcome, Reader, default_opset, shown};
use crate::proto;

pub struct Call<'a> {
    /// Goes before the names in the body.
    pub prefix: String,
    pub title: String,
    pub attributes: Attributes<'a>,
    /// The functions that are being inlined, this one last.
    functions: Vec<&'a proto::Function>,
}

impl<'a> Reader<'a, '_> {
    pub(super) fn call(&mut self, mut site: Site<'a>, function: &'a proto::Function) -> Outcome<()> {
        let mut functions = self.frame.call.as_ref().map_or(Vec::new(), |outer| outer.functions.clone());
        if functions.iter().any(|&outer| std::ptr::eq(outer, function)) {
            return site.fault(format!("the function {} calls itself", shown(&function.name)));
        }
        functions.push(function);
        if site.inputs.len() > function.input.len() || site.proto.output.len() > function.output.len() {
            return site.fault("it has more inputs or outputs than its function");
        }
        self.spend(function.input.len() + function.attribute.len() + function.attribute_proto.len())?;
        let mut attributes: Attributes = function.attribute_proto.iter().map(|it| (it.name.as_str(), it)).collect();
        let known: Vec<&str> =
            function.attribute.iter().map(String::as_str).chain(attributes.keys().copied()).collect();
        // The body cannot refer to any other, so those change nothing.
        attributes.extend(known.into_iter().filter_map(|name| site.attributes.remove_entry(name)));

        let own = if site.proto.name.is_empty() { &function.name } else { &site.proto.name };
        let prefix = self.frame.call.as_ref().map_or(own.clone(), |outer| format!("{}/{own}", outer.prefix));
        let frame = Frame {
            scopes: Vec::new(),
            opset: default_opset(&function.opset_import).or(self.frame.opset),
            call: Some(Call { prefix, title: site.title.clone(), attributes, functions }),
        };
        let caller = std::mem::replace(&mut self.frame, frame);
        let results = self.scoped(|this| {
            let given = site.inputs.iter().copied().chain(std::iter::repeat(None));
            this.frame.scopes[0].extend(function.input.iter().map(String::as_str).zip(given));
            this.all_nodes(&function.node)?;
            function.output[..site.proto.output.len()].iter().map(|name| this.result(name)).collect::<Outcome<Vec<_>>>()
        })?;
        self.frame = caller;
        self.bind_outputs(&site, &results)
    }
}
