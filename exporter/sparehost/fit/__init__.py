"""Whether VMs fit on a host. No I/O and no clock.

The question is answered in three layers, and each builds on the one before it:

1. Would the host accept one VM of this kind, if it were empty? A scheduler says so in its `Answers`. That is Cortex,
   or else `builtin`, which applies the `rules`. `carry_over` keeps answers usable while the fleet changes.
2. Would it take all the VMs of another host, if it were empty? Then there is a link, and `links` finds them all.
3. Does it have room beside the VMs that it runs now? The `packer` places VMs one by one, and can undo that.
   `claims` uses it to check a spare onto which an evacuation has begun.

Two larger questions build on the packer:

- Where would the VMs of a failed host go? `recovery` says so. It counts with `plenty`, and places with `search`.
  Its answer is an `assessment`.
- How can the spares be emptied? `drains` says so. It chooses among `destinations`, and checks for `harm`.

All of these count what a VM takes with `Flavor.needs`, so they cannot disagree about its size.

Threads may share `Rules` and `Links`. Their only state after construction is a memo of pure results, so a race
at worst computes one twice. A `Packer` and its `PoolLimits` change with each placement, and belong to one thread.
"""
