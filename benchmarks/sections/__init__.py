"""One module per section of the speed report. Each has a one-line docstring and `measure_section(rng)`."""
