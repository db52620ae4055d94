//! Traversals of the tree.

use super::{
    Argument, Attribute, Block, Expr, ExprKind, Generic, Graph, Ident, Item, ItemKind, Pattern, Port, Statement,
    StatementKind, Subscript, TypeExpr, TypeKind,
};

#[derive(Clone, Copy)]
pub enum Node<'a> {
    Item(&'a Item),
    Block(&'a Block),
    Statement(&'a Statement),
    Expr(&'a Expr),
    Type(&'a TypeExpr),
}

impl<'a> Node<'a> {
    pub fn each_child(self, mut visit: impl FnMut(Node<'a>)) {
        match self {
            Node::Item(item) => item.children().into_iter().for_each(visit),
            Node::Block(block) => block.statements.iter().map(Node::Statement).for_each(visit),
            Node::Statement(statement) => match &statement.kind {
                StatementKind::Let { ty, value, .. } => {
                    ty.as_deref().map(Node::Type).into_iter().chain([Node::Expr(value)]).for_each(visit)
                }
                StatementKind::Assign { target, value, .. } => {
                    [target, value].map(Node::Expr).into_iter().for_each(visit)
                }
                StatementKind::For { over: head, body, .. } | StatementKind::While { condition: head, body } => {
                    [Node::Expr(head), Node::Block(body)].into_iter().for_each(visit)
                }
                StatementKind::Exit { value, .. } => value.iter().map(Node::Expr).for_each(visit),
                StatementKind::Graph(graph) => graph.children().for_each(visit),
                StatementKind::Expr(expr) => visit(Node::Expr(expr)),
            },
            Node::Expr(expr) => expr.each_child(visit),
            Node::Type(ty) => ty.each_child(visit),
        }
    }
}

impl Item {
    /// The item itself if it is a graph, or the graphs of a contract or an impl.
    pub fn graphs(&self) -> impl Iterator<Item = &Graph> {
        let (own, members) = match &self.kind {
            ItemKind::Graph(graph) => (Some(graph), &[][..]),
            ItemKind::Contract(contract) => (None, &contract.graphs[..]),
            ItemKind::Impl(implementation) => (None, &implementation.graphs[..]),
            _ => (None, &[][..]),
        };
        own.into_iter().chain(members.iter().map(|(_, graph)| graph))
    }

    /// All of its nodes, in preorder.
    pub fn nodes(&self) -> impl Iterator<Item = Node<'_>> {
        let mut stack = vec![Node::Item(self)];
        std::iter::from_fn(move || {
            let node = stack.pop()?;
            let siblings = stack.len();
            node.each_child(|child| stack.push(child));
            stack[siblings..].reverse();
            Some(node)
        })
    }

    fn children(&self) -> Vec<Node<'_>> {
        let mut children: Vec<_> = match &self.kind {
            ItemKind::Dim { value, .. } => vec![Node::Expr(value)],
            ItemKind::Storage { parent: ty, .. } | ItemKind::Alias { target: ty, .. } => vec![Node::Type(ty)],
            ItemKind::Schema(schema) => header(&schema.generics, &schema.slots).collect(),
            ItemKind::Contract(contract) => header(&contract.generics, &[]).collect(),
            ItemKind::Impl(it) => header(&it.generics, &[]).chain([&it.contract, &it.schema].map(Node::Type)).collect(),
            ItemKind::Test { body, .. } => vec![Node::Block(body)],
            ItemKind::Statement(statement) => vec![Node::Statement(statement)],
            ItemKind::Graph(_) | ItemKind::Import(_) | ItemKind::Error { .. } => Vec::new(),
        };
        children.extend(self.graphs().flat_map(Graph::children));
        children
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.name.name == name)
    }
}

impl Graph {
    fn children(&self) -> impl Iterator<Item = Node<'_>> {
        let header = header(&self.generics, &self.ports).chain(self.output.iter().map(Node::Type));
        header.chain(self.requires.iter().map(Node::Expr)).chain(self.body.iter().map(Node::Block))
    }
}

fn header<'a>(generics: &'a [Generic], ports: &'a [Port]) -> impl Iterator<Item = Node<'a>> {
    let port = |port: &'a Port| port.ty.iter().map(Node::Type).chain(port.default.iter().map(Node::Expr));
    generics.iter().flat_map(|generic| &generic.bounds).map(Node::Type).chain(ports.iter().flat_map(port))
}

impl Expr {
    fn each_child<'a>(&'a self, mut visit: impl FnMut(Node<'a>)) {
        let mut expr = |child: &'a Expr| visit(Node::Expr(child));
        match &self.kind {
            ExprKind::Brackets(parts) => parts.iter().for_each(expr),
            ExprKind::Format { holes, .. } => holes.iter().for_each(|hole| expr(&hole.value)),
            ExprKind::Tuple(parts) => parts.iter().for_each(|part| expr(&part.value)),
            ExprKind::Repeat { value: left, count: right }
            | ExprKind::Comprehension { element: left, over: right, .. }
            | ExprKind::Binary { left, right, .. } => {
                expr(left);
                expr(right);
            }
            ExprKind::Slot { of: inner, .. } | ExprKind::Unary { operand: inner, .. } => expr(inner),
            ExprKind::Index { of, subscripts } => {
                expr(of);
                subscripts.iter().flat_map(Subscript::exprs).for_each(expr);
            }
            ExprKind::Call { callee, args, .. } => {
                expr(callee);
                args.iter().for_each(|arg| expr(&arg.value));
            }
            ExprKind::Chain { first, rest } => {
                expr(first);
                rest.iter().for_each(|(_, operand)| expr(operand));
            }
            ExprKind::As { value, ty } => {
                expr(value);
                visit(Node::Type(ty));
            }
            ExprKind::If { condition, then, otherwise } => {
                expr(condition);
                std::iter::once(then).chain(otherwise).for_each(|block| visit(Node::Block(block)));
            }
            _ => {}
        }
    }

    /// Where a path of slots and indexes starts: the `p` of `p.layers[0].w`.
    pub fn root(&self) -> &Expr {
        let mut root = self;
        while let ExprKind::Slot { of, .. } | ExprKind::Index { of, .. } = &root.kind {
            root = of;
        }
        root
    }
}

impl Subscript {
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        match self {
            Subscript::Expr(index) => [Some(index), None, None],
            Subscript::Slice { start, stop, step, .. } => [start, stop, step].map(Option::as_ref),
            Subscript::Ellipsis(_) => [None; 3],
        }
        .into_iter()
        .flatten()
    }
}

impl Pattern {
    pub fn names(&self) -> Vec<&Ident> {
        match self {
            Pattern::Name(ident) => vec![ident],
            Pattern::Tuple(parts, _) => parts.iter().flat_map(Pattern::names).collect(),
        }
    }
}

impl TypeExpr {
    fn each_child<'a>(&'a self, visit: impl FnMut(Node<'a>)) {
        match &self.kind {
            TypeKind::Named { arguments, shape, .. } => {
                let argument = |argument: &'a Argument| match argument {
                    Argument::Type(ty) => Node::Type(ty),
                    Argument::Dim(expr) => Node::Expr(expr),
                };
                arguments.iter().map(argument).chain(shape.iter().flatten().map(Node::Expr)).for_each(visit)
            }
            TypeKind::Tuple(fields) => fields.iter().map(|field| Node::Type(&field.ty)).for_each(visit),
            TypeKind::List { element, length } => [Node::Type(element), Node::Expr(length)].into_iter().for_each(visit),
            TypeKind::Graph { inputs, output } => inputs.iter().chain([&**output]).map(Node::Type).for_each(visit),
            TypeKind::Mlir(_) | TypeKind::Error => {}
        }
    }

    /// The name of a type that is only a name, and so may be a dim.
    pub fn bare_name(&self) -> Option<&Ident> {
        match &self.kind {
            TypeKind::Named { module: None, name, arguments, shape: None } if arguments.is_empty() => Some(name),
            _ => None,
        }
    }

    pub fn is_dim_word(&self) -> bool {
        self.bare_name().is_some_and(|ident| ident.name == "dim")
    }
}
