from .checks import (
    threshold_criteria as threshold_criteria,
    threshold_estimators as threshold_estimators,
    threshold_subgrids as threshold_subgrids,
)
from .choice import choose_demos as choose_demos
from .collapse import collapse_deviations as collapse_deviations, collapse_points as collapse_points
from .critical import demo_curves as demo_curves, thresholds as thresholds
from .models import model_shifts as model_shifts
from .proxies import proxy_checks as proxy_checks, proxy_curves as proxy_curves
from .scaling import scaling_fits as scaling_fits, scaling_points as scaling_points
from .shifts import threshold_shifts as threshold_shifts
from .variants import (
    ablations as ablations,
    audits as audits,
    phasepilot_gains as phasepilot_gains,
    transfers as transfers,
)
