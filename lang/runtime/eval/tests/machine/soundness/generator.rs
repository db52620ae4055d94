//! Writes random well-typed programs, and knows the type of each value in them.
//!
//! A program grows by steps. Each takes a value that is there, and asks for partners of the types that it needs, which
//! are older values or new ports. A step is kept only if it is valid at the sizes of every trial.

mod arithmetic;
mod control;
mod movement;
mod network;
mod size;

use cg_types::DType::{self, BF16, Bool, F16, F32, F64, I32, I64, U8};
use fastrand::Rng;
use size::{Size, listed};

pub const DIMS: [&str; 3] = ["N", "M", "K"];
/// How many sets of sizes a program is run at.
pub const TRIALS: usize = 3;

const STEPS: usize = 10;
const MOST_ELEMENTS: i64 = 3000;
const STORAGES: [DType; 12] = [F32, F32, F32, F32, F32, F64, F16, BF16, I32, I64, U8, Bool];

/// Gives `None` where it does not apply to the value.
type Rule = fn(&mut Program, &Value) -> Option<Step>;

#[derive(Clone)]
pub struct Value {
    pub name: String,
    pub dtype: DType,
    shape: Vec<Size>,
    /// Whether every way of running must give the same number. Only then may a comparison or a choice depend on it.
    is_exact: bool,
    /// Whether a gradient may pass through all that it comes from, and is then safe from rounding errors at a kink.
    is_smooth: bool,
    /// The largest relative rounding error among the storages that it comes from.
    epsilon: f64,
}

impl Value {
    pub fn shape_in(&self, trial: usize) -> Vec<usize> {
        self.shape.iter().map(|size| size.values[trial] as usize).collect()
    }

    /// Relative to the largest number in the program.
    pub fn tolerance(&self) -> f64 {
        if self.is_exact { 0.0 } else { 16.0 * self.epsilon }
    }

    fn rank(&self) -> usize {
        self.shape.len()
    }

    fn is_number(&self) -> bool {
        self.dtype != Bool
    }

    fn declaration(&self) -> String {
        format!("{}: {}[{}]", self.name, self.dtype.name(), listed(&self.shape))
    }

    /// Sizes too long for the solver would become unknown.
    fn is_modest(&self) -> bool {
        let bulk = Size::product(&self.shape.iter().map(|size| size.clone() + 1).collect::<Vec<_>>());
        let is_modest = |size: &Size| size.least() >= 0 && size.text.len() <= 60;
        self.rank() <= 5 && bulk.most() <= MOST_ELEMENTS && self.shape.iter().all(is_modest)
    }
}

/// What a rule makes. Its text has `$x` for the value that it was given, and `$y` for the partner.
struct Step {
    /// Statements that go before the `let`.
    setup: String,
    expression: String,
    dtype: DType,
    shape: Vec<Size>,
    partner: Option<Partner>,
    rounds: bool,
    has_kink: bool,
    stops_gradients: bool,
}

#[derive(Clone)]
struct Partner {
    value: Value,
    /// The axes at which no other size would do. No other storage would either.
    bound_axes: Vec<usize>,
}

impl Step {
    fn new(expression: impl Into<String>, dtype: DType, shape: &[Size]) -> Step {
        let (setup, expression, shape) = (String::new(), expression.into(), shape.to_vec());
        Step { setup, expression, dtype, shape, partner: None, rounds: false, has_kink: false, stops_gradients: false }
    }

    fn after(self, setup: impl AsRef<str>) -> Step {
        Step { setup: format!("{}; ", setup.as_ref()), ..self }
    }

    fn with(self, value: Value, bound_axes: impl IntoIterator<Item = usize>) -> Step {
        Step { partner: Some(Partner { value, bound_axes: bound_axes.into_iter().collect() }), ..self }
    }

    fn rounding(self) -> Step {
        Step { rounds: self.dtype.is_float(), ..self }
    }

    fn kinked(self) -> Step {
        Step { has_kink: true, ..self }
    }
}

struct Line {
    /// With `$y` still in it.
    text: String,
    partner: Option<Partner>,
    value: Value,
}

impl Line {
    fn written(&self) -> String {
        self.text.replace("$y", self.partner.as_ref().map_or("", |partner| &partner.value.name))
    }
}

pub struct Program {
    random: Rng,
    pub dims: [Size; DIMS.len()],
    pub ports: Vec<Value>,
    lines: Vec<Line>,
}

impl Program {
    pub fn new(mut random: Rng) -> Program {
        let mut draw = |_| random.choice([0, 1, 1, 2, 2, 3, 3, 4, 5, 6, 9, 17, 40]).unwrap();
        let dims = DIMS.map(|name| Size { text: name.to_owned(), values: std::array::from_fn(&mut draw) });
        let mut program = Program { random, dims: dims.clone(), ports: Vec::new(), lines: Vec::new() };
        // Every dim must stand alone in some port.
        for dim in dims {
            let mut shape: Vec<Size> = (0..program.random.usize(..4)).map(|_| program.size()).collect();
            shape.insert(program.random.usize(..=shape.len()), dim.clone());
            let dtype = program.pick(&STORAGES);
            program.port(dtype, &shape).or_else(|| program.port(dtype, &[dim]));
        }
        let rules = [arithmetic::RULES, movement::RULES, network::RULES, control::RULES].concat();
        while program.lines.len() < STEPS {
            let (rule, ports) = (program.pick(&rules), program.ports.len());
            // A rule has several chances, lest the choosy ones be rare.
            for _ in 0..4 {
                if program.grow(rule).is_some() {
                    break;
                }
                program.ports.truncate(ports);
            }
        }
        program
    }

    /// The graph `every` gives all [`Program::values`], and `ends` gives [`Program::ends`].
    pub fn text(&self) -> String {
        let lines: Vec<String> = self.lines.iter().map(Line::written).collect();
        let every = graph("every", &self.ports, &lines, self.values());
        every + &graph("ends", &self.ports, &lines, self.ends()) + control::LIBRARY
    }

    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.lines.iter().map(|line| &line.value)
    }

    /// The values that nothing reads. The others need not be kept, which leaves the optimiser free to fuse.
    pub fn ends(&self) -> impl Iterator<Item = &Value> {
        self.values().filter(|value| self.lines.iter().filter(|line| mentions(&line.written(), value)).count() == 1)
    }

    /// The program with one size or storage of one partner changed, and the number of the line that this breaks.
    pub fn broken(&self, random: &mut Rng) -> Option<(String, usize)> {
        let partners = self.lines.iter().enumerate().filter_map(|(at, line)| Some((at, line.partner.clone()?)));
        let (position, Partner { value: mut wrong, mut bound_axes }) = random.choice(partners.collect::<Vec<_>>())?;
        // A size of 1 may stretch.
        bound_axes.retain(|&axis| wrong.shape[axis].values != [1; TRIALS]);
        match random.choice(bound_axes).filter(|_| random.usize(..3) > 0) {
            Some(axis) => wrong.shape[axis] = wrong.shape[axis].clone() + 2,
            None => wrong.dtype = if wrong.dtype == F32 { F64 } else { F32 },
        }
        wrong.name = "wrong".to_owned();
        let mut lines: Vec<String> = self.lines.iter().map(Line::written).collect();
        lines[position] = self.lines[position].text.replace("$y", &wrong.name);
        let ports = [&self.ports[..], &[wrong]].concat();
        Some((graph("every", &ports, &lines, self.values()) + control::LIBRARY, position + 2))
    }

    fn grow(&mut self, rule: Rule) -> Option<()> {
        let latest = self.lines.last().map(|line| line.value.clone()).filter(|_| self.random.bool());
        let given = latest.or_else(|| self.find(|_| true))?;
        let step = rule(self, &given)?;
        let name = format!("v{}", self.lines.len());
        let text = format!("{}let {name} = {}", step.setup, step.expression).replace("$x", &given.name);
        let is_partner = |value: &Value| step.partner.as_ref().is_some_and(|partner| partner.value.name == value.name);
        let sources: Vec<&Value> = self.known().filter(|value| mentions(&text, value) || is_partner(value)).collect();
        let is_exact = !step.rounds && sources.iter().all(|source| source.is_exact);
        let value = Value {
            name,
            dtype: step.dtype,
            shape: step.shape,
            is_exact,
            is_smooth: (is_exact || !step.has_kink) && !step.stops_gradients && sources.iter().all(|it| it.is_smooth),
            epsilon: sources.iter().map(|source| source.epsilon).fold(epsilon(step.dtype), f64::max),
        };
        value.is_modest().then(|| self.lines.push(Line { text, partner: step.partner, value }))
    }

    fn known(&self) -> impl Iterator<Item = &Value> {
        self.ports.iter().chain(self.values())
    }

    fn find(&mut self, accept: impl Fn(&Value) -> bool) -> Option<Value> {
        let found: Vec<Value> = self.known().filter(|value| accept(value)).cloned().collect();
        self.random.choice(found)
    }

    /// An exact value of this type.
    fn partner(&mut self, dtype: DType, shape: &[Size]) -> Option<Value> {
        let old = self.find(|value| value.dtype == dtype && value.shape == shape && value.is_exact);
        old.filter(|_| self.random.bool()).or_else(|| self.port(dtype, shape))
    }

    fn port(&mut self, dtype: DType, shape: &[Size]) -> Option<Value> {
        let (name, shape) = (format!("p{}", self.ports.len()), shape.to_vec());
        let port = Value { name, dtype, shape, is_exact: true, is_smooth: true, epsilon: epsilon(dtype) };
        port.is_modest().then(|| self.ports.push(port.clone())).map(|()| port)
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    fn size(&mut self) -> Size {
        let [a, b] = [(); 2].map(|()| self.dims[self.random.usize(..DIMS.len())].clone());
        match self.random.usize(..16) {
            0..6 => a,
            6..11 => self.pick(&[0, 1, 1, 2, 2, 3, 4, 8]).into(),
            11 => a + 1,
            12 => a * 2,
            13 => a + b,
            14 => (a + 1) / 2,
            _ => a.min(&b),
        }
    }

    /// A position in the shape, and a way to write it.
    fn axis(&mut self, value: &Value) -> Option<(usize, i64)> {
        let axis = self.random.choice(0..value.rank())?;
        Some((axis, axis as i64 - if self.random.bool() { value.rank() as i64 } else { 0 }))
    }
}

fn graph<'a>(name: &str, ports: &[Value], lines: &[String], results: impl Iterator<Item = &'a Value>) -> String {
    let (ports, results) = (listed(ports.iter().map(Value::declaration)), listed(results.map(|value| &value.name)));
    format!("graph {name}({ports}) {{\n    {}\n    ({results},)\n}}\n", lines.join("\n    "))
}

fn mentions(text: &str, value: &Value) -> bool {
    text.split(|character: char| !character.is_alphanumeric()).any(|word| word == value.name)
}

/// What one step may lose. A long sum rounds many times, except in the half floats, which accumulate in `f32`.
fn epsilon(dtype: DType) -> f64 {
    match dtype {
        BF16 => 2f64.powi(-8),
        F16 => 2f64.powi(-11),
        F32 => 16.0 * f64::from(f32::EPSILON),
        _ => 16.0 * f64::EPSILON,
    }
}
