//! Changes the machines and the Nodes, and makes requests.

use lab::{Cluster, Csr, json};

use super::Dice;
use super::history::{Ask, FILE, Machine, Moment, Recorder, Request, SLOTS, Slot, ip, name, now};
use super::sources::Sources;

pub(super) struct World<'a> {
    cluster: &'a Cluster,
    sources: &'a Sources,
    recorder: &'a Recorder,
    dice: Dice,
    slots: [Slot; SLOTS],
    last_address: u16,
}

impl<'a> World<'a> {
    pub(super) fn new(
        cluster: &'a Cluster,
        sources: &'a Sources,
        recorder: &'a Recorder,
        dice: Dice,
    ) -> Self {
        let slots = [Slot::default(); SLOTS];
        recorder.history().moments.push(Moment {
            during: now()..f64::INFINITY,
            slots,
        });
        let mut world = Self {
            cluster,
            sources,
            recorder,
            dice,
            slots,
            last_address: 0,
        };
        (0..SLOTS)
            .step_by(2)
            .for_each(|slot| _ = world.give_address(slot));
        world
    }

    pub(super) fn step(&mut self) {
        let slot = self.dice.below(SLOTS);
        match self.dice.below(10) {
            0..4 => self.change_machine(slot),
            4 => {
                self.change(
                    slot,
                    Slot {
                        node: !self.slots[slot].node,
                        ..self.slots[slot]
                    },
                );
                self.bootstrap(slot);
            }
            5..7 => self.bootstrap(slot),
            7 => {
                let other = self.dice.below(SLOTS);
                self.serve(slot, self.slots[other].machine);
            }
            _ => self.serve(slot, self.slots[slot].machine),
        }
    }

    pub(super) fn change_everything(&mut self) {
        (0..SLOTS).for_each(|slot| self.change_machine(slot));
    }

    pub(super) fn ask_for_everything(&self) {
        (0..SLOTS).for_each(|slot| self.serve(slot, self.slots[slot].machine));
    }

    /// Requests follow at once for what the change gave and took, since stale evidence gets those wrong.
    fn change_machine(&mut self, slot: usize) {
        let old = self.slots[slot].machine;
        let mut loser = None;
        match (old, self.dice.below(3)) {
            (None, _)
            | (
                Some(Machine {
                    deleting: false, ..
                }),
                0,
            ) => loser = self.give_address(slot),
            (Some(old), 1) if !old.deleting && !FILE.contains(&slot) => {
                self.set_machine(
                    slot,
                    Some(Machine {
                        deleting: true,
                        ..old
                    }),
                );
            }
            _ => self.set_machine(slot, None),
        }
        let new = self.slots[slot].machine;
        [old, new]
            .into_iter()
            .filter(Option::is_some)
            .for_each(|machine| self.serve(slot, machine));
        loser.into_iter().for_each(|loser| self.serve(loser, new));
        if self.dice.one_in(3) {
            self.bootstrap(slot);
        }
    }

    /// Gives a live machine a new address, or that of the slot which it returns. A deleting machine still lists the
    /// address that it lost, but two live ones never have the same.
    fn give_address(&mut self, slot: usize) -> Option<usize> {
        let from_deleting = self.dice.one_in(2);
        let others = (0..SLOTS).filter(|other| *other != slot);
        let others: Vec<_> = others
            .filter_map(|other| Some((other, self.slots[other].machine?)))
            .collect();
        let donors: Vec<_> = others
            .iter()
            .filter(|(_, it)| it.deleting == from_deleting)
            .collect();
        let donor = self
            .dice
            .pick(&donors)
            .filter(|_| from_deleting || self.dice.one_in(3));
        let address = donor.map_or_else(|| self.new_address(), |(_, it)| it.address);
        for (holder, _) in others
            .iter()
            .filter(|(_, it)| it.address == address && !it.deleting)
        {
            let address = self.new_address();
            self.set_machine(
                *holder,
                Some(Machine {
                    address,
                    deleting: false,
                }),
            );
        }
        self.set_machine(
            slot,
            Some(Machine {
                address,
                deleting: false,
            }),
        );
        donor.map(|(donor, _)| *donor)
    }

    fn new_address(&mut self) -> u16 {
        self.last_address += 1;
        self.last_address
    }

    fn set_machine(&mut self, slot: usize, machine: Option<Machine>) {
        self.change(
            slot,
            Slot {
                machine,
                ..self.slots[slot]
            },
        );
    }

    fn change(&mut self, slot: usize, new: Slot) {
        let (began, old) = (now(), std::mem::replace(&mut self.slots[slot], new));
        match (old.node, new.node) {
            (false, true) => {
                _ = self
                    .cluster
                    .post("/api/v1/nodes", &json!({"metadata": {"name": name(slot)}}))
            }
            (true, false) => {
                _ = self
                    .cluster
                    .delete(&format!("/api/v1/nodes/{}", name(slot)))
            }
            _ => self
                .sources
                .publish(self.cluster, &self.slots, slot, old.machine),
        }
        let moments = &mut self.recorder.history().moments;
        moments.last_mut().unwrap().during.end = now();
        moments.push(Moment {
            during: began..f64::INFINITY,
            slots: self.slots,
        });
    }

    /// Asks for the address of `machine`, or for one that nobody has.
    fn serve(&self, slot: usize, machine: Option<Machine>) {
        let address = machine.map_or(0, |machine| machine.address);
        self.submit(
            slot,
            Ask::Serving { address },
            Csr::serving(&name(slot)).ip(&ip(address)),
        );
    }

    fn bootstrap(&mut self, slot: usize) {
        let second_name = self.dice.one_in(3);
        let node = name(slot) + if second_name { ".second" } else { "" };
        self.submit(slot, Ask::Bootstrap { second_name }, Csr::bootstrap(&node));
    }

    fn submit(&self, slot: usize, ask: Ask, csr: Csr) {
        let index = self.recorder.history().requests.len();
        self.recorder.history().requests.push(Request {
            at: now(),
            slot,
            ask,
        });
        self.cluster.submit(&csr.name(&index.to_string()));
    }
}
