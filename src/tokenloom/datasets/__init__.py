"""A corpus to ids on disk, and ids back to programs."""

from tokenloom.datasets.encode import DATASET_FORMATS, Dataset, encode_corpus
from tokenloom.datasets.programs import Programs, Reject, decode_programs

__all__ = ["DATASET_FORMATS", "Dataset", "Programs", "Reject", "decode_programs", "encode_corpus"]
