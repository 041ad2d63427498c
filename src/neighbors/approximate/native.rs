//! Holds meetings on the CPU: the counterpart of `kernels/meet.cl`.

use std::sync::Mutex;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use fearless_simd::{dispatch, mask64x8, prelude::*, u64x8};
use rayon::prelude::*;

use super::lists::{Link, Lists, VECTOR};
use super::meetings::{Meeting, Meetings};
use super::panel::Panel;
use crate::control::{Control, lock};
use crate::points::NONE;
use crate::tiles::LEAF;

/// The rows whose lists share a lock.
const LOCKED: usize = 4;

pub(super) fn hold(meetings: &Meetings, lists: &mut Lists, control: &Control) {
    let width = lists.width;
    let bounds: Vec<_> = lists.each().map(|list| list[width - 1].square().into()).collect();
    let parts: Vec<_> = lists.links.par_chunks_mut(LOCKED * width).map(Mutex::new).collect();
    let lists = SharedLists { width, is_mutual: meetings.is_mutual, parts, bounds };
    let all = (0..meetings.count).into_par_iter();
    let pairs = all.map_init(Scratch::default, |scratch, at| {
        let is_held = !control.is_cancelled() && meetings.plan(at, &mut scratch.meeting);
        if is_held { scratch.hold(meetings, &lists) } else { 0 }
    });
    let pairs: u64 = pairs.sum();
    control.work().pairs += pairs;
}

/// One thread's working memory.
#[derive(Default)]
struct Scratch {
    meeting: Meeting,
    panel: Panel,
    squares: Vec<i32>,
    /// For each member, the greatest square that it takes from an asker.
    bounds: Vec<i32>,
    offers: Vec<Link>,
}

impl Scratch {
    /// Returns the number of pairs.
    fn hold(&mut self, meetings: &Meetings, lists: &SharedLists) -> u64 {
        let Self { meeting, panel, squares, bounds, offers } = self;
        let Meeting { members, asking, guests } = &*meeting;
        panel.load(meetings.members, members);
        bounds.clear();
        if lists.is_mutual {
            bounds.resize(*asking, -1);
            bounds.extend(members[*asking..].iter().map(|&member| lists.bound(member)));
        }
        bounds.resize(members.len().next_multiple_of(LEAF), -1);
        for askers in [&members[..*asking], guests] {
            panel.measure(meetings.askers, askers, squares, |asker, squares| {
                dispatch!(meetings.askers.simd, simd => {
                    offer_both_ways(simd, lists, (asker, squares), (members, bounds), offers);
                });
            });
        }
        meeting.pairs()
    }
}

struct SharedLists<'a> {
    width: usize,
    is_mutual: bool,
    parts: Vec<Mutex<&'a mut [Link]>>,
    /// The last square on each list. It only falls, so a stale value lets too much through, never too little.
    bounds: Vec<AtomicI32>,
}

impl SharedLists<'_> {
    fn bound(&self, row: u32) -> i32 {
        self.bounds[row as usize].load(Relaxed)
    }

    /// Returns the row's new bound.
    #[inline(always)]
    fn offer<S: Simd>(&self, simd: S, row: u32, offers: &[Link]) -> i32 {
        let mut part = lock(&self.parts[row as usize / LOCKED]);
        let list = &mut part[row as usize % LOCKED * self.width..][..self.width];
        let vectors = bytemuck::cast_slice_mut::<_, u64>(list).as_chunks_mut::<VECTOR>().0;
        let itself = if self.is_mutual { row } else { NONE };
        // Whether a link gets in cannot be predicted, so there is no branch on that.
        for offer in offers.iter().filter(|_| self.width > 1) {
            let mut is_known = mask64x8::splat(simd, offer.row() == itself);
            for links in &*vectors {
                is_known |= (u64x8::load_array_ref(simd, links) | 1).simd_eq(offer.0);
            }
            let offer = offer.0 | 0_u64.wrapping_sub(is_known.any_true().into());
            let mut before = u64x8::splat(simd, 0);
            for links in &mut *vectors {
                let own = u64x8::load_array_ref(simd, links);
                own.min(before.slide::<{ VECTOR - 1 }>(own).max(offer)).store_array(links);
                before = own;
            }
        }
        if let [only] = list {
            let others = offers.iter().filter(|offer| offer.row() != itself);
            only.0 = others.fold(only.0, |least, offer| least.min(offer.0));
        }
        let bound = list[self.width - 1].square();
        self.bounds[row as usize].store(bound, Relaxed);
        bound
    }
}

#[inline(always)]
fn offer_both_ways<S: Simd>(
    simd: S,
    lists: &SharedLists,
    (asker, squares): (u32, &[i32]),
    (members, bounds): (&[u32], &mut [i32]),
    offers: &mut Vec<Link>,
) {
    let lanes = S::i32s::LEN;
    let mut own = lists.bound(asker);
    offers.clear();
    let leaves = squares.as_chunks::<LEAF>().0.iter().zip(bounds.as_chunks_mut::<LEAF>().0);
    for ((squares, bounds), members) in leaves.zip(members.chunks(LEAF)) {
        let [mut wanted, mut wanting] = [0; 2];
        for first in (0..LEAF).step_by(lanes) {
            let squares = S::i32s::from_slice(simd, &squares[first..][..lanes]);
            let bounds = S::i32s::from_slice(simd, &bounds[first..][..lanes]);
            wanted |= squares.simd_le(own).to_bitmask() << first;
            wanting |= squares.simd_le(bounds).to_bitmask() << first;
        }
        offers.extend(set_bits(wanted).map(|lane| Link::new(squares[lane], members[lane])));
        if offers.len() >= LEAF {
            own = lists.offer(simd, asker, offers);
            offers.clear();
        }
        for lane in set_bits(wanting) {
            bounds[lane] = lists.offer(simd, members[lane], &[Link::new(squares[lane], asker)]);
        }
    }
    if !offers.is_empty() {
        lists.offer(simd, asker, offers);
    }
}

#[inline(always)]
fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    (0..bits.count_ones()).map(move |_| {
        let lowest = bits.trailing_zeros() as usize;
        bits &= bits - 1;
        lowest
    })
}
