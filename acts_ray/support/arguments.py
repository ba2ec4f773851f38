"""Checks the arguments of this package's public functions against their annotations."""

from acts_analysis.support.arguments import checker
from acts_ray.support.errors import InputError

checked = checker(InputError)
