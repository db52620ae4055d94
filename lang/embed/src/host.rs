//! What a running graph reaches outside itself: components, and the standard output.

use std::any::Any;
use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use cg_eval::{Console, Failure, HostCall};
use cg_render::show;
use cg_render::terminal::{Screen, harmless};
use cg_source::Code;
use cg_types::{Dim, Extent, Record, Storage, TensorType, Type};

use crate::component::{Fault, Header};
use crate::exchange::{lift, lower, schema_name};
use crate::node::portable;
use crate::value::Data;
use crate::{Error, Ports, Program, Value};

pub(crate) struct Host<'a> {
    program: &'a Program,
    /// The error of the component that ended the run.
    pub fault: Option<Fault>,
}

impl Console for Host<'_> {
    fn print(&mut self, values: &[(cg_eval::Value, Type)], end: &str) -> io::Result<()> {
        write!(io::stdout(), "{}", harmless(&(show::printed(values, Screen::stdout()) + end)))
    }

    fn plot(&mut self, plot: &cg_eval::Plot) -> Result<(), String> {
        let Some(lines) = cg_render::plot::draw(plot, Screen::stdout())? else { return Ok(()) };
        writeln!(io::stdout(), "{}", harmless(&lines)).map_err(|error| format!("cannot write the output: {error}"))
    }

    fn host(&mut self, call: HostCall<'_>) -> Result<cg_eval::Value, Failure> {
        let HostCall { graph, inputs, output, sizes } = call;
        let values = inputs.into_iter().map(|(value, ty)| lift(value, &ty, self.program.id()));
        let ports = Ports { values: graph.ports.iter().cloned().zip(values).collect(), sizes };
        let failed = |message| Failure { code: Code::ComponentFailed, message };
        let Some((_, Value(Data::Component(component)))) = ports.values.first() else {
            return Err(failed(format!("`{}` is called on a value that no Rust component is behind", graph.name)));
        };
        let subject = || format!("`{}` of the Rust component `{}`", graph.name, component.header().name);
        match catch_unwind(AssertUnwindSafe(|| component.run(&graph.name, &ports))) {
            Ok(Ok(result)) => self.conform(&result, &output).map_err(|Misfit { code, path, found, wanted }| {
                let place = if path.is_empty() { path } else { format!(" at `{path}`") };
                Failure { code, message: format!("{} must give `{wanted}`{place}, but gave {found}", subject()) }
            }),
            Ok(Err(fault)) => {
                let reason = fault
                    .downcast_ref::<Error>()
                    .map_or_else(|| fault.to_string(), |it| it.first().message().to_owned());
                self.fault = Some(fault);
                Err(failed(format!("{} failed: {reason}", subject())))
            }
            Err(panic) => Err(failed(format!("{} panicked{}", subject(), panic_reason(&*panic)))),
        }
    }
}

fn panic_reason(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str));
    text.map(|text| format!(": {text}")).unwrap_or_default()
}

/// A part of a component's result that is not of its type.
struct Misfit {
    code: Code,
    /// The way to it, as in `.ids[0]`.
    path: String,
    found: String,
    wanted: String,
}

impl Misfit {
    fn within(mut self, step: String) -> Misfit {
        self.path.insert_str(0, &step);
        self
    }
}

impl<'a> Host<'a> {
    pub fn new(program: &'a Program) -> Host<'a> {
        Host { program, fault: None }
    }

    /// `value` for the evaluator, if it is of the type `ty`, in which each size is either known or `?`.
    fn conform(&self, value: &Value, ty: &Type) -> Result<cg_eval::Value, Misfit> {
        let misfit = |code, found| Misfit { code, path: String::new(), found, wanted: ty.to_string() };
        let refused = match (&value.0, ty) {
            (Data::Tensor(tensor), Type::Tensor(wanted)) => tensor_misfit(&tensor.storage, tensor.shape(), wanted),
            (Data::Text(storage, _), Type::Tensor(wanted)) => tensor_misfit(storage, &[], wanted),
            (Data::None, Type::None) => None,
            (Data::List(elements), Type::List(_, length)) if !fits(elements.len(), length) => Some(Code::ShapeMismatch),
            (Data::List(elements), Type::List(element, _)) => {
                let conform = |(index, part)| self.conform(part, element).map_err(|it| it.within(format!("[{index}]")));
                return elements.iter().enumerate().map(conform).collect();
            }
            (_, Type::Record(wanted)) if let Some(header) = self.header_of(wanted) => match &value.0 {
                Data::Component(component) if *component.header() == header => None,
                Data::Component(_) => {
                    return Err(misfit(
                        Code::TypeMismatch,
                        "a component with another name, other arguments or other graphs".into(),
                    ));
                }
                _ => Some(Code::TypeMismatch),
            },
            (Data::Record(record), Type::Record(wanted))
                if record.schema == wanted.schema.as_ref().map(schema_name) =>
            {
                let parts =
                    slots(record, wanted).map_err(|found| misfit(Code::TypeMismatch, value.described() + &found))?;
                let conform = |(index, part): (usize, &Value)| {
                    self.conform(part, &wanted.slots[index].ty)
                        .map_err(|it| it.within(format!(".{}", wanted.key(index))))
                };
                return parts.into_iter().enumerate().map(conform).collect();
            }
            _ => Some(Code::TypeMismatch),
        };
        refused.map_or_else(|| Ok(lower(value)), |code| Err(misfit(code, value.described())))
    }

    fn header_of(&self, record: &Record) -> Option<Arc<Header>> {
        let schema = record.schema.as_ref().filter(|schema| !schema.is_tangent)?;
        self.program.compiler().header(schema.item).cloned()
    }
}

/// The parts of `record` in the order of `wanted`, or what to add to its name to say why there are none.
fn slots<'a>(record: &'a crate::value::Record, wanted: &Record) -> Result<Vec<&'a Value>, String> {
    let has_names = record.names.iter().all(Option::is_some);
    let part = |(index, slot): (usize, &cg_types::Slot)| match &slot.name {
        Some(name) if has_names => record.slot(name).ok_or_else(|| format!(" with no slot `{name}`")),
        _ => record.parts.get(index).ok_or_else(String::new),
    };
    let parts: Vec<&Value> = wanted.slots.iter().enumerate().map(part).collect::<Result<_, _>>()?;
    match record.parts.len() {
        count if count == parts.len() => Ok(parts),
        count if record.schema.is_some() => Err(format!(" with {count} slots")),
        _ => Err(String::new()),
    }
}

fn fits(size: usize, wanted: &Dim) -> bool {
    wanted.as_constant().map_or(!wanted.vars().is_empty(), |wanted| usize::try_from(wanted) == Ok(size))
}

fn tensor_misfit(storage: &Storage, shape: &[usize], wanted: &TensorType) -> Option<Code> {
    let extents = &wanted.shape.0[..];
    let (front, back) =
        wanted.shape.run().map_or((extents, &[][..]), |(run, _)| (&extents[..run], &extents[run + 1..]));
    let differs = |(size, extent): (&usize, &Extent)| extent.as_dim().is_some_and(|wanted| !fits(*size, wanted));
    if !storage.flows_into(&portable(&wanted.storage)) {
        Some(Code::StorageMismatch)
    } else if wanted.shape.rank().map_or(shape.len() < front.len() + back.len(), |rank| shape.len() != rank) {
        Some(Code::RankMismatch)
    } else {
        shape
            .iter()
            .zip(front)
            .chain(shape.iter().rev().zip(back.iter().rev()))
            .any(differs)
            .then_some(Code::ShapeMismatch)
    }
}
