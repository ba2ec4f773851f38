from .boundaries import boundary_spikes as boundary_spikes
from .exits import critic_gain as critic_gain, early_stops as early_stops, regret as regret
from .spikes import (
    accumulated_stops as accumulated_stops,
    own_traces as own_traces,
    separation as separation,
    spike_counts as spike_counts,
    spurious_stops as spurious_stops,
)
from .trees import load_trees as load_trees
