"""A continuously batching engine over transformers' models, for CPU, CUDA and MPS."""
