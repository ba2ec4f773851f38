from .decoding.cursor import Cursor as Cursor
from .decoding.outcome import Outcome as Outcome
from .decoding.traces import Trace as Trace, Traces as Traces
from .methods.check import check_method as check_method
from .methods.spec import Bound as Bound, method as method, needs_thinking as needs_thinking
from .runs.generate.call import generate as generate
from .runs.generate.replies import Generation as Generation
from .runs.run import run as run
from .support.errors import ActsError as ActsError, InputError as InputError
