"""Encoding a corpus as a dataset of ids on disk, and decoding sampled ids into programs."""

from tokenloom.datasets.encode import Dataset, encode_corpus
from tokenloom.datasets.formats import DATASET_FORMATS
from tokenloom.datasets.programs import Programs, Reject, decode_programs

__all__ = ["DATASET_FORMATS", "Dataset", "Programs", "Reject", "decode_programs", "encode_corpus"]
