"""The cheapest way to make every VM safe. Nothing here changes a cloud.

The search has two levels, because a whole `evaluate` is too slow for each idea.

A `Scene` is one zone and cell after some actions. It knows each host's recovery, but runs no planner, and it refuses
any migration that would leave a host worse off. `holes`, `spares`, `pools` and `purchases` search through scenes, and
propose groups of actions.

A `Stage` is the whole fleet after the groups that were accepted. It evaluates each proposal, refuses one that gains
nothing or harms a host, and supplies every figure that the user sees.
"""
