//! ONNX's sequences, which hold the lists whose lengths or positions only the run knows.

use cg_types::{DType, Dim};

use super::{Attribute, Layout, Net, Wire};

impl Net {
    /// The type that tensors have in a sequence, as runtimes lack some operators on the others.
    pub fn element_type(dtype: DType) -> DType {
        match dtype {
            DType::Bool | DType::I8 | DType::I16 | DType::U8 | DType::U16 => DType::I32,
            DType::U32 | DType::U64 => DType::I64,
            other => other.wide(),
        }
    }

    fn sequence_node(
        &self,
        op: &'static str,
        inputs: &[Wire],
        attribute: Option<(&'static str, i64)>,
        of: Layout,
    ) -> Wire {
        let attribute = attribute.map(|(name, value)| (name, Attribute::Int(value)));
        self.node(op, inputs, attribute.as_slice(), vec![Layout { is_sequence: true, ..of }])[0]
    }

    /// `layout` is that of an element.
    pub fn sequence(&self, elements: &[Wire], layout: Layout) -> Wire {
        let code = cg_onnx::element_code(layout.dtype).into();
        match elements {
            [] => self.sequence_node("SequenceEmpty", &[], Some(("dtype", code)), layout),
            _ => self.sequence_node("SequenceConstruct", elements, None, layout),
        }
    }

    /// `layout` is that of an element.
    pub fn unstacked(&self, stack: Wire, layout: Layout) -> Wire {
        self.sequence_node("SplitToSequence", &[stack], Some(("keepdims", 0)), layout)
    }

    pub fn appended(&self, sequence: Wire, element: Wire, layout: Layout) -> Wire {
        self.sequence_node("SequenceInsert", &[sequence, element], None, layout)
    }

    pub fn replaced(&self, sequence: Wire, index: Wire, element: Wire, layout: Layout) -> Wire {
        let others = self.sequence_node("SequenceErase", &[sequence, index], None, layout.clone());
        self.sequence_node("SequenceInsert", &[others, element, index], None, layout)
    }

    pub fn element(&self, sequence: Wire, index: Wire, layout: Layout) -> Wire {
        let layouts = vec![Layout { is_sequence: false, ..layout }];
        match self.producer(sequence, "SplitToSequence") {
            Some(split) => self.node("Gather", &[split.inputs[0], index], &[], layouts)[0],
            None => self.node("SequenceAt", &[sequence, index], &[], layouts)[0],
        }
    }

    /// All the elements of a sequence that has some, along an axis of theirs or along a new one.
    pub fn joined(&self, sequence: Wire, axis: usize, is_new: bool, shape: Vec<Option<Dim>>) -> Wire {
        let attributes = [Attribute::axis(axis), ("new_axis", Attribute::Int(is_new.into()))];
        let layout = Layout { dtype: sequence.dtype, shape, is_sequence: false };
        self.node("ConcatFromSequence", &[sequence], &attributes, vec![layout])[0]
    }

    /// The `length` elements of a sequence, which may be none, along a new first axis.
    pub fn stacked(&self, sequence: Wire, length: &Dim, element: &[Dim]) -> Wire {
        let shape = [std::slice::from_ref(length), element].concat();
        if let Some(split) = self.producer(sequence, "SplitToSequence") {
            return self.reshape(split.inputs[0], &shape);
        }
        let spare = self.zeros(sequence.dtype, element);
        let longer = self.appended(sequence, spare, self.layout(spare));
        let sizes = [length + Dim::from(1)].into_iter().chain(element.iter().cloned()).map(Some).collect();
        self.narrow(self.joined(longer, 0, true, sizes), 0, &Dim::from(0), length)
    }
}
