"""The ways to run a model: PyTorch, which defines the result, CPU integers, and Triton."""
