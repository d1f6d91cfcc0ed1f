"""A corpus to ids on disk, and ids back to programs."""

from tokenloom.datasets.dataset import Dataset
from tokenloom.datasets.formats import DATASET_FORMATS
from tokenloom.datasets.programs import Programs, Reject, decode_programs
from tokenloom.datasets.writing import encode_corpus

__all__ = ["DATASET_FORMATS", "Dataset", "Programs", "Reject", "decode_programs", "encode_corpus"]
