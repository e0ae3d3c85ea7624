//! A bar for each side and input, all on one scale.

use crate::{Figure, Side};

const WIDTH: usize = 760;
const MARGIN: usize = 20;
const ROW: usize = 28;
const BARS_FROM: usize = 170;
const LONGEST_BAR: f64 = 370.0;

pub fn draw(panels: &[(String, Vec<Figure>)]) -> String {
    let all = panels.iter().flat_map(|(_, figures)| figures);
    let scale = LONGEST_BAR / all.map(|figure| figure.median).fold(0.0, f64::max);
    let mut y = 32;
    let mut shapes = vec![format!(
        r#"<text x="{MARGIN}" y="{y}" font-size="17" font-weight="bold">From wire bytes to events on one core, in µs a transaction</text>"#
    )];
    for (title, figures) in panels {
        y += ROW + 12;
        shapes.push(format!(r#"<text x="{MARGIN}" y="{y}" font-weight="bold">{title}</text>"#));
        for figure in figures {
            y += ROW;
            shapes.push(bar(figure, y, figure.median * scale));
        }
    }
    let (height, shapes) = (y + MARGIN, shapes.join("\n"));
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="14" fill="#1f2328">
<rect width="{WIDTH}" height="{height}" rx="6" fill="#fff"/>
{shapes}
</svg>
"##
    )
}

fn bar(figure: &Figure, baseline: usize, length: f64) -> String {
    let (colour, remark) = match figure.side {
        Side::Slotweir => ("#0969da", String::new()),
        Side::Floor => ("#d0d7de", " (only stepping over each field)".to_owned()),
        _ => ("#6e7781", format!(" ({:.1} times Slotweir)", figure.ratio)),
    };
    let (name, micros, top) = (figure.side.name(), figure.median, baseline - 15);
    let label_at = BARS_FROM as f64 + length + 8.0;
    format!(
        r#"<text x="{MARGIN}" y="{baseline}">{name}</text>
<rect x="{BARS_FROM}" y="{top}" width="{length:.1}" height="20" fill="{colour}"/>
<text x="{label_at:.1}" y="{baseline}">{micros:.1}{remark}</text>"#
    )
}
