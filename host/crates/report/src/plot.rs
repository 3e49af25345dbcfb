//! Accuracy against cost or tokens, as SVG.
//!
//! It has no `style`, so it passes a strict content security policy. Its colours are attributes,
//! which a page's stylesheet overrides by class.

use maud::{Markup, html};
use proctor_core::text;

use super::format::{self, dollars, percent};

const WIDTH: f64 = 720.0;
const HEIGHT: f64 = 380.0;
const LEFT: f64 = 62.0;
const RIGHT: f64 = WIDTH - 40.0;
const TOP: f64 = 26.0;
const BOTTOM: f64 = HEIGHT - 52.0;
const LABEL_CHARACTERS: usize = 28;
const CAPTION_CHARACTERS: usize = 95;
const CHARACTER_WIDTH: f64 = 7.2;
const LINE_HEIGHT: f64 = 15.0;
const ACCENT: &str = "#2457d6";
const MUTED: &str = "#667085";

/// A plot counts the cost of an attempt in one of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Dollars,
    Tokens,
}

impl Resource {
    pub fn name(self) -> &'static str {
        match self {
            Self::Dollars => "cost",
            Self::Tokens => "tokens",
        }
    }

    fn amount(self, cost: f64) -> String {
        match self {
            Self::Dollars => dollars(Some(cost)),
            Self::Tokens => format::counted(cost.round() as usize, "token"),
        }
    }

    fn tick(self, cost: f64) -> String {
        let digits = format!("{cost:.7}");
        let digits = digits.trim_end_matches('0');
        match (self, digits.split_once('.')) {
            (Self::Tokens, Some((_, ""))) => format::count(cost.round() as u64),
            (Self::Tokens, _) => digits.to_owned(),
            (_, Some((whole, ""))) => format!("${whole}"),
            (_, Some((_, cents))) if cents.len() == 1 => format!("${digits}0"),
            _ => format!("${digits}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Point {
    pub label: String,
    /// The cost is for one attempt, in the plot's resource.
    pub cost_usd: f64,
    /// The accuracy is from 0 to 1.
    pub accuracy: f64,
    pub interval: Option<(f64, f64)>,
    pub link: Option<String>,
}

/// Returns the places of the points that no other beats on both counts, the cheapest first.
pub fn frontier(points: &[Point]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..points.len()).collect();
    order.sort_by(|&a, &b| {
        let (a, b) = (&points[a], &points[b]);
        (a.cost_usd.total_cmp(&b.cost_usd)).then(b.accuracy.total_cmp(&a.accuracy))
    });
    let mut best: Option<&Point> = None;
    order.retain(|&index| {
        let point = &points[index];
        let stands = best.is_none_or(|best| {
            point.accuracy > best.accuracy
                || (point.accuracy, point.cost_usd) == (best.accuracy, best.cost_usd)
        });
        best = stands.then_some(point).or(best);
        stands
    });
    order
}

pub fn svg(points: &[Point]) -> Markup {
    captioned(points, Resource::Dollars, &[])
}

/// Draws a plot with lines of text below it, so that it can stand alone.
pub fn captioned(points: &[Point], resource: Resource, caption: &[String]) -> Markup {
    let line = |number: usize| HEIGHT + number as f64 * LINE_HEIGHT;
    let height = line(caption.len()) + if caption.is_empty() { 0.0 } else { LINE_HEIGHT };
    let axis = CostAxis::fit(points);
    let frontier = frontier(points);
    let place = |point: &Point| (axis.x(point.cost_usd), y(point.accuracy));
    let mut steps = String::new();
    for (x, y) in frontier.iter().map(|&index| place(&points[index])) {
        steps += &match steps.is_empty() {
            true => format!("M{x} {y}"),
            false => format!("H{x}V{y}"),
        };
    }
    // The frontier has the first choice of room for labels, and is drawn last.
    let rest = (0..points.len()).filter(|index| !frontier.contains(index));
    let mut taken = Vec::from_iter(points.iter().map(|point| Area::around(place(point))));
    let mut marks = Vec::new();
    for index in frontier.iter().copied().chain(rest) {
        let point = &points[index];
        let label = label(point, place(point), &mut taken);
        marks.push(mark(
            point,
            resource,
            place(point),
            frontier.contains(&index),
            label,
        ));
    }
    html! {
        svg.plot xmlns="http://www.w3.org/2000/svg" viewBox={"0 0 " (WIDTH) " " (height)}
            font-family="system-ui, sans-serif" font-size="13" {
            title { "Accuracy against " (resource.name()) }
            rect.paper width=(WIDTH) height=(height) fill="#fff" {}
            (axis.draw(resource))
            @if !steps.is_empty() {
                path.frontier d={(steps) "H" (RIGHT)} fill="none" stroke=(ACCENT)
                    stroke-width="1.5" stroke-dasharray="5 4" {}
            }
            @for mark in marks.iter().rev() { (mark) }
            @for (number, words) in (1..).zip(caption) {
                text x=(LEFT) y=(line(number)) fill=(MUTED) { (xml_text(words, CAPTION_CHARACTERS)) }
            }
        }
    }
}

fn mark(
    point: &Point,
    resource: Resource,
    (x, at): (f64, f64),
    best: bool,
    label: Option<Markup>,
) -> Markup {
    let colour = if best { ACCENT } else { MUTED };
    let mark = html! {
        g.point.best[best] {
            title {
                (xml_text(&point.label, 100)) ": " (percent(point.accuracy))
                " at " (resource.amount(point.cost_usd))
            }
            @if let Some((low, high)) = point.interval {
                line x1=(x) x2=(x) y1=(y(low)) y2=(y(high)) stroke=(colour) stroke-width="2"
                    opacity="0.3" {}
            }
            circle cx=(x) cy=(at) r="5" fill=(colour) {}
            @if let Some(label) = label { (label) }
        }
    };
    html! { @if let Some(link) = &point.link { a href=(link) { (mark) } } @else { (mark) } }
}

/// Puts a label in the first free place around its point. One that finds none is left to the
/// point's tooltip.
fn label(point: &Point, (x, y): (f64, f64), taken: &mut Vec<Area>) -> Option<Markup> {
    let words = xml_text(&point.label, LABEL_CHARACTERS);
    let width = words.chars().count() as f64 * CHARACTER_WIDTH;
    let corners = [-19.0, 5.0, -35.0, 21.0].into_iter();
    let mut places = corners.flat_map(|down| {
        [(x + 8.0, "start"), (x - 8.0 - width, "end")].map(|(left, anchor)| {
            let (right, top, bottom) = (left + width, y + down, y + down + LINE_HEIGHT);
            (Area([left, top, right, bottom]), anchor)
        })
    });
    let (area, anchor) = places.find(|(area, _)| {
        let [left, top, right, bottom] = area.0;
        let inside = left >= LEFT && right <= WIDTH && top >= 0.0 && bottom <= BOTTOM;
        inside && !taken.iter().any(|other| area.meets(other))
    })?;
    let [left, _, right, bottom] = area.0;
    taken.push(area);
    let x = round(if anchor == "start" { left } else { right });
    Some(
        html! { text x=(x) y=(round(bottom - 3.0)) text-anchor=(anchor) fill="#1a2030" { (words) } },
    )
}

/// XML has no way to write a control, nor these two.
fn xml_text(label: &str, width: usize) -> String {
    text::one_line(label, width).replace(['\u{fffe}', '\u{ffff}'], "")
}

/// The sides are left, top, right and bottom.
struct Area([f64; 4]);

impl Area {
    fn around((x, y): (f64, f64)) -> Self {
        Self([x - 4.0, y - 4.0, x + 4.0, y + 4.0])
    }

    fn meets(&self, other: &Self) -> bool {
        let (a, b) = (self.0, other.0);
        a[0] < b[2] && b[0] < a[2] && a[1] < b[3] && b[1] < a[3]
    }
}

/// The axis is logarithmic where costs span orders of magnitude, and zero then has a place of its
/// own.
struct CostAxis {
    ticks: Vec<f64>,
    logarithmic: bool,
}

impl CostAxis {
    const LEAST: f64 = 1e-6;
    const MOST: f64 = 1e9;

    fn fit(points: &[Point]) -> Self {
        let costs = || points.iter().map(|point| point.cost_usd);
        let paid =
            || (costs().filter(|&cost| cost > 0.0)).map(|c| c.clamp(Self::LEAST, Self::MOST));
        let most = paid().reduce(f64::max).unwrap_or(1.0);
        let least = paid().fold(most, f64::min);
        let logarithmic = most / least > 30.0;
        let ticks = if logarithmic {
            let powers = least.log10().floor() as i32..=most.log10().ceil() as i32;
            let free = costs().any(|cost| cost <= 0.0).then_some(0.0);
            Vec::from_iter(
                free.into_iter()
                    .chain(powers.map(|power| 10f64.powi(power))),
            )
        } else {
            let unit = 10f64.powf((most / 5.0).log10().floor());
            let mut steps = [1.0, 2.0, 5.0].into_iter().map(|times| times * unit);
            let step = steps.find(|step| most / step < 5.5).unwrap_or(10.0 * unit);
            Vec::from_iter((0..=(most / step) as u32 + 1).map(|tick| f64::from(tick) * step))
        };
        Self { ticks, logarithmic }
    }

    fn x(&self, cost: f64) -> f64 {
        let (last, spaces) = (
            self.ticks[self.ticks.len() - 1],
            self.ticks.len() as f64 - 1.0,
        );
        let share = match self.logarithmic {
            true if cost > 0.0 => 1.0 - (last / cost).log10() / spaces,
            _ => cost / last,
        };
        round(LEFT + share.clamp(0.0, 1.0) * (RIGHT - LEFT))
    }

    fn draw(&self, resource: Resource) -> Markup {
        html! {
            g.axes fill=(MUTED) text-anchor="middle" {
                @for share in [0.0, 0.25, 0.5, 0.75, 1.0] {
                    line x1=(LEFT) x2=(RIGHT) y1=(y(share)) y2=(y(share)) stroke="#e3e6ec" {}
                    text x=(LEFT - 10.0) y=(y(share) + 4.0) text-anchor="end" { (share * 100.0) "%" }
                }
                @for &tick in &self.ticks {
                    @let x = self.x(tick);
                    line x1=(x) x2=(x) y1=(TOP) y2=(BOTTOM) stroke="#e3e6ec" {}
                    text x=(x) y=(BOTTOM + 20.0) { (resource.tick(tick)) }
                }
                text x=((LEFT + RIGHT) / 2.0) y=(HEIGHT - 10.0) {
                    "Mean " (resource.name()) " of an attempt" @if self.logarithmic { " (log scale)" }
                }
                text transform={"translate(13 " ((TOP + BOTTOM) / 2.0) ") rotate(-90)"} {
                    "Task accuracy"
                }
            }
        }
    }
}

fn y(accuracy: f64) -> f64 {
    round(BOTTOM - accuracy.clamp(0.0, 1.0) * (BOTTOM - TOP))
}

fn round(coordinate: f64) -> f64 {
    (coordinate * 10.0).round() / 10.0
}

#[cfg(test)]
mod tests {
    use super::*;

    fn points(places: &[(f64, f64)]) -> Vec<Point> {
        let point = |&(cost_usd, accuracy): &(f64, f64)| Point {
            label: "<b>\u{1b}\u{ffff}".to_owned(),
            cost_usd,
            accuracy,
            interval: None,
            link: None,
        };
        places.iter().map(point).collect()
    }

    #[test]
    fn the_frontier_keeps_ties_and_drops_what_costs_more_for_no_more() {
        let places = [
            (2.0, 0.6),
            (1.0, 0.4),
            (1.5, 0.4),
            (1.0, 0.3),
            (2.0, 0.6),
            (3.0, 0.5),
        ];
        assert_eq!(frontier(&points(&places)), [1, 0, 4]);
    }

    #[test]
    fn any_costs_give_a_plot_of_numbers_and_text() {
        for costs in [
            &[][..],
            &[0.0],
            &[0.0, 1e-300, 1e300],
            &[-1.0, 0.3],
            &[0.004, 4.0],
        ] {
            let svg = svg(&points(&Vec::from_iter(
                costs.iter().map(|&cost| (cost, 0.5)),
            )))
            .0;
            for wrong in ["NaN", "inf", "<b>", "\u{1b}", "\u{ffff}"] {
                assert!(!svg.contains(wrong), "{wrong} in {svg}");
            }
            assert_eq!(svg.matches("<circle").count(), costs.len());
        }
    }
}
