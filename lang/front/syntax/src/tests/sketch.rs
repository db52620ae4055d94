//! A tree as compact text, with every grouping made explicit.

use cg_source::{Role, TokenSpan};

use crate::ast::*;

fn list<T>(parts: &[T], sketch: impl Fn(&T) -> String) -> String {
    parts.iter().map(sketch).collect::<Vec<_>>().join(", ")
}

fn after<T>(prefix: &str, part: &Option<T>, sketch: impl Fn(&T) -> String) -> String {
    part.as_ref().map_or(String::new(), |part| format!("{prefix}{}", sketch(part)))
}

fn before(name: &Option<Ident>, suffix: &str) -> String {
    name.as_ref().map_or(String::new(), |name| format!("{}{suffix}", name.name))
}

fn angled<T>(parts: &[T], sketch: impl Fn(&T) -> String) -> String {
    if parts.is_empty() { String::new() } else { format!("<{}>", list(parts, sketch)) }
}

fn ident(ident: &Ident) -> String {
    ident.name.to_string()
}

fn attributes(attributes: &[Attribute]) -> String {
    attributes.iter().map(|it| format!("@{}({}) ", it.name.name, list(&it.arguments, ident))).collect()
}

pub fn item(item: &Item) -> String {
    let members = |graphs| list(graphs, |(marks, it): &(Vec<Attribute>, Graph)| attributes(marks) + &graph(it));
    let kind = match &item.kind {
        ItemKind::Import(it) => format!("import {}{}", it.path.name, after(" as ", &it.rename, ident)),
        ItemKind::Dim { name, value } => format!("dim {} = {}", name.name, expr(value)),
        ItemKind::Storage { name, parent } => format!("storage {}: {}", name.name, ty(parent)),
        ItemKind::Alias { name, target } => format!("storage {} = {}", name.name, ty(target)),
        ItemKind::Schema(it) => {
            format!("schema {}{} {{{}}}", it.name.name, generics(&it.generics), list(&it.slots, port))
        }
        ItemKind::Contract(it) => {
            format!("contract {}{} {{{}}}", it.name.name, generics(&it.generics), members(&it.graphs))
        }
        ItemKind::Impl(it) => {
            format!(
                "impl{} {} for {} {{{}}}",
                generics(&it.generics),
                ty(&it.contract),
                ty(&it.schema),
                members(&it.graphs)
            )
        }
        ItemKind::Graph(it) => graph(it),
        ItemKind::Test { name, body } => format!("test {} {}", name.name, block(body)),
        ItemKind::Statement(it) => statement(it),
        ItemKind::Error { name } => format!("broken{}", after(" ", name, ident)),
    };
    attributes(&item.attributes) + &kind
}

fn graph(it: &Graph) -> String {
    let requires: String = it.requires.iter().map(|it| format!(" requires {}", expr(it))).collect();
    let (output, body) = (after(" -> ", &it.output, ty), after(" ", &it.body, block));
    format!("graph {}{}({}){output}{requires}{body}", it.name.name, generics(&it.generics), list(&it.ports, port))
}

fn generics(generics: &[Generic]) -> String {
    angled(generics, |it| ident(&it.name) + &it.bounds.iter().map(|it| format!(": {}", ty(it))).collect::<String>())
}

fn roles(roles: &[(Role, TokenSpan)]) -> String {
    roles.iter().map(|(role, _)| format!("{} ", role.word())).collect()
}

fn port(it: &Port) -> String {
    roles(&it.roles) + &it.name.name + &after(": ", &it.ty, ty) + &after(" = ", &it.default, expr)
}

fn ty(it: &TypeExpr) -> String {
    match &it.kind {
        TypeKind::Named { module, name, arguments, shape } => {
            let arguments = angled(arguments, |argument| match argument {
                Argument::Type(it) => ty(it),
                Argument::Dim(it) => format!("dim {}", expr(it)),
            });
            before(module, ".") + &name.name + &arguments + &after("", shape, |it| format!("[{}]", list(it, expr)))
        }
        TypeKind::Tuple(fields) => {
            format!("tuple({})", list(fields, |it| roles(&it.roles) + &before(&it.name, ": ") + &ty(&it.ty)))
        }
        TypeKind::List { element, length } => format!("[{}; {}]", ty(element), expr(length)),
        TypeKind::Graph { inputs, output } => format!("graph({}) -> {}", list(inputs, ty), ty(output)),
        TypeKind::Mlir(text) => format!("mlir {text}"),
        TypeKind::Error => "error".to_owned(),
    }
}

fn block(block: &Block) -> String {
    format!("{{{}}}", block.statements.iter().map(statement).collect::<Vec<_>>().join("; "))
}

fn statement(it: &Statement) -> String {
    let kind = match &it.kind {
        StatementKind::Let { mutable, pattern: names, ty: annotation, value } => {
            let keyword = if *mutable { "var" } else { "let" };
            format!("{keyword} {}{} = {}", pattern(names), after(": ", annotation, |it| ty(it)), expr(value))
        }
        StatementKind::Assign { target, op, value } => {
            format!("{} {}= {}", expr(target), op.map_or("", BinaryOp::symbol), expr(value))
        }
        StatementKind::For { pattern: names, over, body } => {
            format!("for {} in {} {}", pattern(names), expr(over), block(body))
        }
        StatementKind::While { condition, body } => format!("while {} {}", expr(condition), block(body)),
        StatementKind::Exit { kind, value } => kind.word().to_owned() + &after(" ", value, expr),
        StatementKind::Graph(it) => graph(it),
        StatementKind::Expr(it) => expr(it),
    };
    attributes(&it.attributes) + &kind
}

fn pattern(it: &Pattern) -> String {
    match it {
        Pattern::Name(name) => ident(name),
        Pattern::Tuple(parts, _) => format!("({})", list(parts, pattern)),
    }
}

fn expr(it: &Expr) -> String {
    let arg = |arg: &Arg| before(&arg.name, " = ") + &expr(&arg.value);
    match &it.kind {
        ExprKind::Int(value) => value.to_string(),
        ExprKind::Float(value) => format!("{value:?}"),
        ExprKind::Comprehension { element, pattern: names, over } => {
            format!("[{} for {} in {}]", expr(element), pattern(names), expr(over))
        }
        ExprKind::Nan => "NaN".to_owned(),
        ExprKind::Bool(value) => value.to_string(),
        ExprKind::Format { head, holes } => {
            let holes = holes.iter().map(|it| format!(" {}:{} {:?}", expr(&it.value), it.spec, it.after));
            format!("(f {head:?}{})", holes.collect::<String>())
        }
        ExprKind::String(value) => format!("{value:?}"),
        ExprKind::None => "none".to_owned(),
        ExprKind::Name(name) => name.to_string(),
        ExprKind::Unknown => "?".to_owned(),
        ExprKind::Run(name) => format!("..{}", before(name, "")),
        ExprKind::Brackets(elements) => format!("[{}]", list(elements, expr)),
        ExprKind::Repeat { value, count } => format!("[{}; {}]", expr(value), expr(count)),
        ExprKind::Tuple(parts) => format!("tuple({})", list(parts, arg)),
        ExprKind::Slot { of, name } => format!("({}).{}", expr(of), name.name),
        ExprKind::Index { of, subscripts } => format!("{}[{}]", expr(of), list(subscripts, subscript)),
        ExprKind::Call { callee, args, piped } => {
            format!("{}({}{})", expr(callee), if *piped { "|" } else { "" }, list(args, arg))
        }
        ExprKind::Unary { op, operand } => format!("({op:?} {})", expr(operand)),
        ExprKind::Binary { op, left, right } => format!("({} {} {})", expr(left), op.symbol(), expr(right)),
        ExprKind::Chain { first, rest } => {
            format!("chain({}, {})", expr(first), list(rest, |(op, it)| format!("{} {}", op.symbol(), expr(it))))
        }
        ExprKind::As { value, ty: target } => format!("({} as {})", expr(value), ty(target)),
        ExprKind::If { condition, then, otherwise } => {
            format!("if {} {}{}", expr(condition), block(then), after(" else ", otherwise, |it| block(it)))
        }
        ExprKind::Error => "error".to_owned(),
    }
}

fn subscript(it: &Subscript) -> String {
    match it {
        Subscript::Expr(it) => expr(it),
        Subscript::Slice { start, stop, step, .. } => [start, stop, step].map(|it| after("", it, expr)).join(":"),
        Subscript::Ellipsis(_) => "...".to_owned(),
    }
}
