//! A neighbour's neighbour is likely a neighbour (Dong, Charikar and Li, 2011). So the rows that link to
//! a row, or that it links to, meet each other, unless both links were there in the round before.

use rayon::prelude::*;

use super::lists::{Link, Lists};
use super::meetings::{Finder, Meeting, Meetings};
use crate::control::Result;
use crate::points::NONE;
use crate::tiles::{Referrers, zeros};

/// The links of a row that are followed, at the most.
const FOLLOWED: usize = 32;

pub(super) fn round(finder: &mut Finder, lists: &mut Lists) -> Result<()> {
    let rows = finder.rows;
    let width = lists.width.min(FOLLOWED);
    // Each row's links as they are now, the new ones first.
    let mut links: Vec<u32> = zeros(rows.len() * width);
    let copy = |(list, links): (&mut [Link], &mut [u32])| {
        let new = list[..width].iter().filter(|link| link.is_new()).count();
        let mut places = [new, 0];
        for link in &mut list[..width] {
            let place = &mut places[usize::from(link.is_new())];
            links[*place] = link.row();
            *place += 1;
            link.set_new(false);
        }
        new as u8
    };
    let news: Vec<u8> = lists.each().zip(links.par_chunks_mut(width)).map(copy).collect();
    let from = |row: usize| links[row * width..][..width].split_at(news[row].into());
    let new_to = Referrers::new(rows.len(), rows.len(), |row| from(row).0.iter().copied());
    let has_news = |row: usize| news[row] > 0 || !new_to.of(row).is_empty();
    let have_news: Vec<bool> = (0..rows.len()).into_par_iter().map(has_news).collect();
    let old_to = Referrers::new(rows.len(), rows.len(), |row| {
        from(row).1.iter().copied().filter(|&other| other != NONE && have_news[other as usize])
    });
    let fill = &|centre: usize, Meeting { members, asking, .. }: &mut Meeting| {
        if !have_news[centre] {
            return;
        }
        let own = &links[centre * width..][..width];
        let is_own = |row: u32| own.iter().fold(false, |any, &own| any | (own == row));
        // A hub takes some of the rows that link to it, at random.
        let add = |members: &mut Vec<u32>, referrers: &Referrers| {
            let start = members.len();
            members.extend(referrers.of(centre).iter().filter(|&&row| !is_own(row)));
            if members.len() > start + width {
                let draw = |&row: &u32| (row ^ centre as u32).wrapping_mul(0x9E37_79B9);
                members[start..].select_nth_unstable_by_key(width, draw);
                members.truncate(start + width);
            }
        };
        let (new, old) = from(centre);
        members.extend(new);
        add(members, &new_to);
        *asking = members.len();
        members.extend(old.iter().filter(|&&row| row != NONE));
        add(members, &old_to);
    };
    finder.hold(
        &Meetings { askers: rows, members: rows, is_mutual: true, count: rows.len(), fill },
        lists,
    )
}
