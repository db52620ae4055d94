//! Makes a model from recipes, each of which adds a value to those that later ones may read.

use cg_onnx::proto::{Attribute, Model, Node};
use cg_types::DType;
use fastrand::Rng;

use crate::onnx::build::{Script, graph, integers, model, node, ramp, subgraph, tensor};

/// The last two have initialisers.
pub const INPUTS: [&str; 5] = ["x f32 N", "z f32 M N", "t i64", "scale f32 ?", "k i64 1"];
const STEPS: usize = 9;

/// Nodes for a [`Script`]. `I` and `J` stand for integers, as `i64[1]`; `V` and `W` for `f32` vectors; `X` and `Y` for
/// matrices; and `?` for a small number. Lower-case names are the recipe's own, and `r` is its result.
const INTEGERS: &[&str] = &[
    "r = Shape V",
    "s = Shape X; r = Gather s [-1]",
    "s = Size X; r = Unsqueeze s [0]",
    "r = Add I J",
    "r = Sub I J",
    "r = Sub [?] I",
    "r = Mul I [?]",
    "r = Div I [2]",
    "r = Mod I [3]",
    "r = Mod I [-3] fmod=1",
    "r = Neg I",
    "r = Abs I",
    "r = Min I J",
    "r = Max I [?]",
    "c = Less I J; r = Where c I [?]",
    "c = Equal I [?]; r = Cast c to=7",
    "n = NonZero V; s = Shape n; r = Slice s [1] [2]",
    "c = Greater V 0.7; n = Cast c to=7; r = ReduceSum n",
    "f = Cast I to=1; h = Mul f 0.7; g = Floor h; r = Cast g to=7",
    "n = Cast I to=6; a = Neg n; r = Cast a to=7",
    "v = Concat V [0.25] axis=0; r = ArgMax v",
];
const VECTORS: &[&str] = &[
    "r = Slice V I J",
    "r = Slice V [?] I",
    "r = Slice V I [9223372036854775807] [0] [2]",
    "r = Slice V I J [-1] [-1]",
    "s = Shape V; n = Min I s; e = Max n [0]; r = Slice V [0] e",
    "n = Min I [0]; b = Neg n; v = Concat V W axis=0; r = Slice v b [9999]",
    "a = Abs I; b = Max J [0]; p = Concat a b axis=0; r = Pad V p 1.5",
    "a = Abs I; s = Shape V; e = Sub a s; p = Concat [0] e axis=0; r = Pad V p",
    "s = Shape V; e = Sub I s; p = Concat e [0] axis=0; r = Pad V p",
    "v = Concat [2.0] V axis=0; a = Abs I; p = Concat a [1] axis=0; r = Pad v p mode=edge",
    "s = Shape V; a = Abs I; k = Min a s; r i = TopK V k",
    "c = Greater V 0.3; r = Compress V c",
    "n = NonZero V; i = Squeeze n [0]; r = Gather V i",
    "a = Squeeze I; b = Squeeze J; n = Range a b 1; r = Cast n to=1",
    "a = Squeeze I; n = Range 0 a 1; r = Cast n to=1",
    "a = Squeeze I; n = Range a ? -2; r = Cast n to=1",
    "a = Abs I; r = ConstantOfShape a",
    "s = Shape V; f = Cast I to=1; r = Expand f s",
    "a = Mod I [3]; r = Tile V a",
    "r = Concat V W axis=0",
    "r = Reshape X [-1]",
    "r = ReduceSum X [0] keepdims=0",
    "r = ReduceMax X axes=[1] keepdims=0",
    "r = ReduceMin V",
    "f = Cast I to=1; r = Mul V f",
    "s = Shape V; o = ConstantOfShape s; r = Sub o V",
    "c = Less V 0.7; n = Neg V; r = Where c n -1.0",
    "r = Clip V -1.0 1.5",
    "v = Concat V [0.5] axis=0; s = Shape v; i = Mod I s; j = Squeeze i; g = Gather v j; r = Unsqueeze g [0]",
    "v = Concat V [0.5] axis=0; s = Shape v; m = Mod I s; i = Sub m s; r = Gather v i",
    "s = Shape V; h = Div s [2]; o = Sub s h; p = Concat h o axis=0; a r = Split V p",
    "r = Unique V",
    "r = CumSum V 0",
    "s = Shape X; n = Slice s [1] [2]; o = ConstantOfShape n; v = Add o 1.0; r = MatMul X v",
];
const MATRICES: &[&str] = &[
    "r = Unsqueeze V [0]",
    "a = Unsqueeze V [1]; r = Mul a W",
    "a = Abs I; s = Concat a [1] axis=0; r = Expand V s",
    "s = Shape V; p = Concat [1] s axis=0; r = Reshape V p allowzero=1",
    "v = Concat V V axis=0; r = Reshape v [2,-1]",
    "a = Abs I; b = Abs J; n = Mul a b; e = Squeeze n; g = Range 0 e 1; f = Cast g to=1; \
     s = Concat a b axis=0; r = Reshape f s allowzero=1",
    "r = Transpose X",
    "t = Transpose X; r = MatMul X t",
    "r = Gemm X X 1.0 transA=1 alpha=0.5",
    "r = Einsum X X equation=ij,kj->ik",
    "r = Slice X I J [1]",
    "a = Abs I; p = Concat a [0,1] a axis=0; r = Pad X p",
    "r = Flatten X axis=0",
    "r = Concat X X axis=-1",
    "n = NonZero X; r = Cast n to=1",
    "s = ReduceSum Y; r = Max X s",
    "m = ReduceMax X axes=[1]; r = Sub X m",
    "a = Squeeze I; r = Trilu X a",
];

/// The integers, the vectors and the matrices that are in scope.
type Pools = [Vec<String>; 3];

struct Generator {
    random: Rng,
    script: Script,
    listing: String,
    count: usize,
}

/// With the names of its outputs, and a text that shows its nodes.
pub fn random_model(random: Rng) -> (Model, Vec<String>, String) {
    let mut generator = Generator { random, script: Script::default(), listing: String::new(), count: 0 };
    let names = |names: &[&str]| names.iter().map(|&name| name.to_owned()).collect();
    let mut pools = [names(&["k", "n", "u"]), names(&["scale", "x"]), names(&["z"])];
    let mut nodes = generator.nodes("u = Unsqueeze t [0]; n = Shape x");
    let mut outputs = Vec::new();
    for step in 1..=STEPS {
        let name = generator.step(&mut pools, &mut nodes, 2);
        outputs.extend((step == STEPS || generator.random.bool()).then_some(name));
    }
    let mut tensors = generator.script.tensors;
    tensors.extend([ramp("scale", &[3]), integers("k", &[2])]);
    let names: Vec<&str> = outputs.iter().map(String::as_str).collect();
    (model(graph(&INPUTS, nodes, &names, tensors)), outputs, generator.listing)
}

impl Generator {
    fn nodes(&mut self, text: &str) -> Vec<Node> {
        self.listing += &format!("{text}\n");
        self.script.nodes(text)
    }

    /// More often a recent one, so that steps build on each other.
    fn pick(&mut self, pool: &[String]) -> String {
        pool[self.random.usize(..pool.len()).max(self.random.usize(..pool.len()))].clone()
    }

    /// Adds a value to `pools`, and gives its name. Branches and loops nest `depth` deep.
    fn step(&mut self, pools: &mut Pools, nodes: &mut Vec<Node>, depth: usize) -> String {
        self.count += 1;
        let (number, kind) = (self.count, [0, 0, 1, 1, 1, 2][self.random.usize(..6)]);
        let [i, j] = [self.pick(&pools[0]), self.pick(&pools[0])];
        match self.random.usize(..12) {
            0 if depth > 0 => {
                nodes.extend(self.nodes(&format!("c{number} = Less {i} {j}")));
                let branches = ["then_branch", "else_branch"].map(|name| self.branch(name, pools, kind, depth));
                self.control(nodes, &format!("r{number} = If c{number}"), branches);
            }
            1 if depth > 0 => self.repeat(pools, nodes, kind, depth),
            _ => {
                let recipe = self.random.choice([INTEGERS, VECTORS, MATRICES][kind]).unwrap();
                let [v, w, x, y] = [1, 1, 2, 2].map(|kind| self.pick(&pools[kind]));
                let chosen = [("I", i), ("J", j), ("V", v), ("W", w), ("X", x), ("Y", y)];
                let word = |word: &str| match chosen.iter().find(|(own, _)| *own == word) {
                    Some((_, name)) => name.clone(),
                    None if word.len() == 1 && word.starts_with(char::is_lowercase) => format!("{word}{number}"),
                    None => word.replace('?', &self.random.i8(-3..5).to_string()),
                };
                let text = recipe.replace(';', " ;").split(' ').map(word).collect::<Vec<_>>().join(" ");
                nodes.extend(self.nodes(&text));
            }
        }
        pools[kind].push(format!("r{number}"));
        format!("r{number}")
    }

    fn control(&mut self, nodes: &mut Vec<Node>, text: &str, graphs: impl IntoIterator<Item = Attribute>) {
        self.listing += &format!("{text}\n");
        nodes.push(node(text, graphs));
    }

    /// The nodes of a subgraph, and its latest value of this kind.
    fn block(&mut self, pools: &mut Pools, kind: usize, depth: usize) -> (Vec<Node>, String) {
        let mut nodes = Vec::new();
        for _ in 0..self.random.usize(1..4) {
            self.step(pools, &mut nodes, depth - 1);
        }
        self.count += 1;
        let result = format!("out{}", self.count);
        nodes.extend(self.nodes(&format!("{result} = Identity {}", pools[kind].last().unwrap())));
        (nodes, result)
    }

    fn branch(&mut self, name: &str, pools: &Pools, kind: usize, depth: usize) -> Attribute {
        self.listing += &format!("{name}:\n");
        let (nodes, result) = self.block(&mut pools.clone(), kind, depth);
        subgraph(name, graph(&[], nodes, &[&result], Vec::new()))
    }

    /// A loop that carries a value of this kind, stacks an integer from each step, and may stop early.
    fn repeat(&mut self, pools: &mut Pools, nodes: &mut Vec<Node>, kind: usize, depth: usize) {
        let (n, limit, initial) = (self.count, self.pick(&pools[0]), self.pick(&pools[kind]));
        nodes.extend(self.nodes(&format!("most{n} = Min {limit} [2]; trips{n} = Squeeze most{n}")));
        self.listing += &format!("body of i{n} going{n} state{n}:\n");
        let mut inner = pools.clone();
        let mut body = self.nodes(&format!("index{n} = Unsqueeze i{n} [0]"));
        inner[0].push(format!("index{n}"));
        inner[kind].push(format!("state{n}"));
        let (steps, next) = self.block(&mut inner, kind, depth);
        let row = self.pick(&inner[0]);
        let decision = if self.random.bool() { format!("Identity going{n}") } else { format!("Less row{n} 2") };
        body.extend(steps.into_iter().chain(self.nodes(&format!("row{n} = Squeeze {row}; on{n} = {decision}"))));
        let [i, going, state, on, row] = ["i", "going", "state", "on", "row"].map(|name| format!("{name}{n}"));
        let body = subgraph("body", graph(&[&i, &going, &state], body, &[&on, &next, &row], Vec::new()));
        self.script
            .tensors
            .push(cg_onnx::proto::Tensor { int32_data: vec![1], ..tensor(&format!("go{n}"), DType::Bool, &[]) });
        self.control(nodes, &format!("r{n} rows{n} = Loop trips{n} go{n} {initial}"), [body]);
        nodes.extend(self.nodes(&format!("stack{n} = Cast rows{n} to=1")));
        pools[1].push(format!("stack{n}"));
    }
}
