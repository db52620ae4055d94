//! Reading an equation such as `bij,bjk->bik`.

use crate::context::counted;

/// The indices of one operand, or of the result.
#[derive(Default)]
pub(super) struct Term {
    pub letters: Vec<char>,
    /// How many letters come before `...`.
    pub ellipsis: Option<usize>,
}

pub(super) struct Equation {
    pub inputs: Vec<Term>,
    pub output: Term,
}

impl Equation {
    /// The error says what is wrong with `text`.
    pub fn parse(text: &str, operands: usize) -> Result<Equation, String> {
        let (left, right) = text.split_once("->").map_or((text, None), |(left, right)| (left, Some(right)));
        let inputs: Vec<Term> = left.split(',').map(Term::parse).collect::<Result<_, _>>()?;
        if inputs.len() != operands {
            let [terms, operands] = [(inputs.len(), "term", "terms"), (operands, "operand", "operands")]
                .map(|(count, one, many)| counted(count, one, many));
            return Err(format!("it has {terms}, for {operands}"));
        }
        let mut letters: Vec<char> = inputs.iter().flat_map(|term| term.letters.iter().copied()).collect();
        letters.sort_unstable();
        let Some(right) = right else {
            // As in NumPy: the letters that occur once, in alphabetical order.
            let once = letters.chunk_by(char::eq).filter(|same| same.len() == 1).map(|same| same[0]);
            return Ok(Equation { inputs, output: Term { letters: once.collect(), ellipsis: Some(0) } });
        };
        let output = Term::parse(right)?;
        for (index, letter) in output.letters.iter().enumerate() {
            if letters.binary_search(letter).is_err() {
                return Err(format!("the result has the index `{letter}`, which no operand has"));
            }
            if output.letters[..index].contains(letter) {
                return Err(format!("the result has the index `{letter}` twice"));
            }
        }
        Ok(Equation { inputs, output })
    }
}

impl Term {
    fn parse(text: &str) -> Result<Term, String> {
        let mut term = Term::default();
        for (index, part) in text.split("...").enumerate() {
            match index {
                0 => {}
                1 => term.ellipsis = Some(term.letters.len()),
                _ => return Err(format!("`{}` has `...` twice", text.trim())),
            }
            for letter in part.chars().filter(|letter| !letter.is_whitespace()) {
                if !letter.is_alphabetic() {
                    return Err(format!("an index is a letter, and `{letter}` is not one"));
                }
                term.letters.push(letter);
            }
        }
        Ok(term)
    }
}
