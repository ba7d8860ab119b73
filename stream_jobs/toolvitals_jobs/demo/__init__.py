"""A simulated fleet. Only its models and tools are pretended: collector, guard and pipeline are real."""
