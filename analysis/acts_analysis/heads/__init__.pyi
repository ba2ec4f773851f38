from .effects import head_effects as head_effects
from .induction import induction_curves as induction_curves, induction_scores as induction_scores
from .overlap import head_overlap as head_overlap
from .selection import select_heads as select_heads
from .trials import load_heads as load_heads
