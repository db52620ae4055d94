//! Lays a tensor's elements out in nested brackets and aligned columns, elided as NumPy does.

/// A tensor with more elements than this is elided, unless less is asked for.
pub const THRESHOLD: usize = 1000;
/// How many items stay at each end of an elided axis.
const EDGE: usize = 3;

enum Nest {
    Element(String),
    /// `None` stands for the items left out.
    Axis(Vec<Option<Nest>>),
}

/// `element` spells the element at an index. Only those that are shown are asked for.
pub fn lay_out(shape: &[usize], width: usize, threshold: usize, element: &dyn Fn(&[usize]) -> String) -> String {
    if shape.contains(&0) {
        return "[]".to_owned();
    }
    let nest = Nest::gather(shape, &shown(shape, threshold), &mut Vec::new(), element);
    let mut column = Column::default();
    nest.measure(&mut column);
    let mut text = String::new();
    nest.write(&mut text, &Page { rank: shape.len(), width, column }, 0);
    text
}

/// How many items of each axis are shown.
fn shown(shape: &[usize], threshold: usize) -> Vec<usize> {
    let too_many =
        |sizes: &[usize], limit| sizes.iter().fold(1usize, |count, &size| count.saturating_mul(size)) > limit;
    if !too_many(shape, threshold) {
        return shape.to_vec();
    }
    let mut shown: Vec<_> = shape.iter().map(|&size| size.min(2 * EDGE)).collect();
    // At a high rank even the edges are too many, so the outer axes keep only their first item.
    for axis in 0..shown.len() {
        if too_many(&shown, 2 * threshold) {
            shown[axis] = 1;
        }
    }
    shown
}

/// The widest parts before and from the decimal point.
#[derive(Default)]
struct Column {
    whole: usize,
    fraction: usize,
}

struct Page {
    rank: usize,
    width: usize,
    column: Column,
}

fn whole_width(element: &str) -> usize {
    element.find('.').unwrap_or(element.len())
}

impl Nest {
    fn gather(shape: &[usize], shown: &[usize], index: &mut Vec<usize>, element: &dyn Fn(&[usize]) -> String) -> Nest {
        let Some((&size, &shown_here)) = shape.get(index.len()).zip(shown.get(index.len())) else {
            return Nest::Element(element(index));
        };
        let gap = (shown_here < size).then_some(None);
        let positions = (0..shown_here.div_ceil(2)).map(Some).chain(gap).chain((size - shown_here / 2..size).map(Some));
        let mut item = |position| {
            index.push(position);
            let item = Nest::gather(shape, shown, index, element);
            index.pop();
            item
        };
        Nest::Axis(positions.map(|position| position.map(&mut item)).collect())
    }

    fn measure(&self, column: &mut Column) {
        match self {
            Nest::Axis(items) => items.iter().flatten().for_each(|item| item.measure(column)),
            Nest::Element(text) => {
                column.whole = column.whole.max(whole_width(text));
                column.fraction = column.fraction.max(text.len() - whole_width(text));
            }
        }
    }

    fn write(&self, out: &mut String, page: &Page, depth: usize) {
        let items = match self {
            Nest::Element(text) => return out.push_str(text),
            Nest::Axis(items) if depth + 1 == page.rank => return write_row(out, items, page),
            Nest::Axis(items) => items,
        };
        let separator = format!(",{}{}", "\n".repeat((page.rank - depth - 1).min(2)), " ".repeat(depth + 1));
        for (position, item) in items.iter().enumerate() {
            out.push_str(if position == 0 { "[" } else { &separator });
            match item {
                Some(item) => item.write(out, page, depth + 1),
                None => out.push_str("..."),
            }
        }
        out.push(']');
    }
}

fn write_row(out: &mut String, items: &[Option<Nest>], page: &Page) {
    let texts = items.iter().map(|item| match item {
        Some(Nest::Element(text)) => Some(text.as_str()),
        _ => None,
    });
    // A vector that fits on a line has nothing to line up with.
    let unpadded = texts.clone().map(|text| text.unwrap_or("...")).collect::<Vec<_>>().join(", ");
    if page.rank == 1 && unpadded.len() + 2 <= page.width {
        return out.push_str(&format!("[{unpadded}]"));
    }
    let Column { whole, fraction } = page.column;
    let per_line = (page.width.saturating_sub(2 * page.rank) / (whole + fraction + 2)).max(1);
    let mut owed = 0;
    for (position, text) in texts.enumerate() {
        match position {
            0 => out.push('['),
            _ if position % per_line == 0 => out.push_str(&format!(",\n{}", " ".repeat(page.rank))),
            _ => out.push_str(&format!(", {}", " ".repeat(owed))),
        }
        owed = text.map_or(0, |text| fraction - (text.len() - whole_width(text)));
        out.push_str(&text.map_or("...".to_owned(), |text| " ".repeat(whole - whole_width(text)) + text));
    }
    out.push(']');
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counting(shape: &[usize], width: usize) -> String {
        lay_out(shape, width, THRESHOLD, &|index| {
            index.iter().zip(shape).fold(0, |flat, (at, size)| flat * size + at).to_string()
        })
    }

    #[test]
    fn columns_line_up_on_the_decimal_point() {
        let elements = [["1.5", "-20.0"], ["0.125", "nan"]];
        assert_eq!(
            lay_out(&[2, 2], 80, THRESHOLD, &|at| elements[at[0]][at[1]].into()),
            "[[  1.5,   -20.0],\n [  0.125, nan]]"
        );
    }

    #[test]
    fn blocks_are_parted_and_long_rows_wrap() {
        assert_eq!(counting(&[], 80), "0");
        assert_eq!(counting(&[2, 1, 2], 80), "[[[0, 1]],\n\n [[2, 3]]]");
        assert_eq!(counting(&[12], 26), "[ 0,  1,  2,  3,  4,  5,\n  6,  7,  8,  9, 10, 11]");
    }

    #[test]
    fn large_tensors_keep_only_their_edges() {
        assert_eq!(counting(&[1001], 80), "[0, 1, 2, ..., 998, 999, 1000]");
        assert_eq!(counting(&[100, 100], 80).lines().nth(3), Some(" ...,"));
        assert!(counting(&[2; 32], 200).lines().count() < 1000);
        assert_eq!(counting(&[1 << 40, 0], 80), "[]");
    }
}
