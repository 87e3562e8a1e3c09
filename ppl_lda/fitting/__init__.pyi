from .importing import import_topics as import_topics
from .interruption import Interrupted as Interrupted
from .loop import fit as fit
from .progress import Progress as Progress
from .result import Result as Result
from .result import load as load
from .updating import update as update
